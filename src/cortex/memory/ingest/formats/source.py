"""What every format's reader is given, and how it says that it cannot go on."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from io import StringIO
from itertools import chain
from typing import NamedTuple

from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Unread
from cortex.settings import OcrSettings

Found = Iterator[Document | Unread]

TOO_DEEP = "is nested too deeply"
TRASHED = "is in spam or trash"
"""The cause of what its owner threw away. It is counted as skipped, and is no gap in what was read."""
LOCKED = "is password-protected; save a copy without a password"
NO_TEXT = "is a picture with no text"
"""The cause of a photograph or a drawing, which is counted as skipped too."""
TRIED_AGAIN = "the next `add` tries again"
"""Ends a cause that lies with the machine, and not with the file."""

_LINE_END = re.compile(rb"\r\n?|\n")
_FENCE = re.compile(r"\s*```\w*")
_NON_LATIN_WORD = re.compile(rb"[\x80-\xff]{3}|\x1b\$|\0")
_LATIN = ("cp1252", "cp1250", "cp1254", "cp1257", "iso8859-2", "mac-roman", "cp850", "cp852")
_SURROGATE = re.compile("[\ud800-\udfff]")


class UnreadableError(Exception):
    """Ends the reading of a file or of a part. Its message is the cause that the user sees."""


class Allowance:
    """How many more bytes may be unpacked from one file, counting everything nested in it."""

    def __init__(self, file_size: int) -> None:
        limits = LOCK.formats
        in_proportion = max(file_size * limits.expansion_ratio, limits.expansion_floor_bytes)
        self.total: int = min(in_proportion, limits.expansion_ceiling_bytes)
        self.left = self.total

    @property
    def largest_member(self) -> int:
        return int(min(self.left, LOCK.formats.member_bytes))

    def spend(self, size: int) -> None:
        if size > self.largest_member:
            raise too_expansive(self.total if size > self.left else LOCK.formats.member_bytes)
        self.left -= size


def check_tags(count: int) -> None:
    if count > LOCK.formats.tags:
        raise UnreadableError(f"has more than {LOCK.formats.tags:,} tags; split it, or save it as text or PDF")


def too_expansive(limit: int) -> UnreadableError:
    return UnreadableError(f"expands past the limit of {limit // 10**6:,} MB; unpack it and add what you need")


class Place(NamedTuple):
    """Where a file lies in an archive."""

    path: str
    read_other: Callable[[str], bytes | None]


@dataclass
class Source:
    """A file, or a file inside one."""

    name: str
    data: bytes
    allowance: Allowance
    read: Callable[["Source"], Found]
    """Reads any format, so that an archive or a mail can hand over what it holds."""
    ocr: OcrSettings
    depth: int = 0
    place: Place | None = None

    @cached_property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @property
    def text(self) -> str:
        return decode(self.data)

    @cached_property
    def utf8(self) -> bytes:
        """The text in UTF-8. As a rule that is `data` itself, which is checked without being copied."""
        if not looks_wide(self.data):
            with suppress(UnicodeDecodeError):
                check, step = codecs.getincrementaldecoder("utf-8")().decode, LOCK.formats.piece_bytes
                for start in range(0, 0 if self.data.isascii() else len(self.data), step):
                    check(self.data[start : start + step], start + step >= len(self.data))
                return self.data
        return self.text.encode()

    def pieces(self, whole_lines: bool) -> Iterator[str]:
        """The text, a few megabytes at a time. Each piece ends a paragraph, or else a line, or else a word."""
        if len(self.data) <= (step := LOCK.formats.piece_bytes):
            yield self.utf8.decode("utf-8-sig")
            return
        data = self.utf8
        start = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
        while start < len(data):
            end = len(data) if start + step >= len(data) else _end_of_piece(data, start, start + step, whole_lines)
            yield str(memoryview(data)[start:end], "utf-8")
            start = end

    def opening(self) -> str:
        """The first piece of some data, or all of it without the Markdown fence that it was pasted in."""
        first = next(self.pieces(whole_lines=True), "")
        return unwrapped(self.text) if _FENCE.match(first) else first

    def lines_after(self, opening: str) -> Iterator[str]:
        """Every line of the data, with `opening` standing in for its own."""
        later = self.pieces(whole_lines=True)
        return chain.from_iterable(map(lines, chain([opening], () if _FENCE.match(next(later, "")) else later)))

    def read_inner(self, name: str, data: bytes, place: Place | None = None) -> Found:
        return self.read(replace(self, name=name, data=data, depth=self.depth + 1, place=place))


def _end_of_piece(data: bytes, start: int, end: int, whole_lines: bool) -> int:
    for ending in (b"\n\n", b"\r\n\r\n", b"\n", *(() if whole_lines else (b". ", b" "))):
        if (found := data.rfind(ending, (start + end) // 2, end)) >= 0:
            return found + len(ending)
    if whole_lines:
        return match.end() if (match := _LINE_END.search(data, end)) else len(data)
    while data[end] & 0xC0 == 0x80:  # inside a character
        end -= 1
    return end


def suffix_of(name: str) -> str:
    """The last extension, in lower case and without its dot."""
    _, dot, suffix = name.rpartition(".")
    return suffix.lower() if dot else ""


def decode(data: bytes, declared: str | None = None) -> str:
    """Bytes as text. Valid UTF-8 is taken as it is, because detection is far slower and sees only a sample."""
    if not looks_wide(data):
        with suppress(UnicodeDecodeError):
            if not (declared and b"\x1b$" in data):  # Japanese mail is 7-bit, with escapes.
                return data.decode("utf-8-sig")
    if declared and looks_wide(data) == declared.lower().startswith(("utf-16", "utf-32")):
        with suppress(ValueError, LookupError):
            # As browsers do: what is called Latin-1 nearly always has Windows' quotes and dashes.
            return data.decode("cp1252" if codecs.lookup(declared).name == "iso8859-1" else declared)
    # One damaged byte must not turn a whole UTF-8 file into some other encoding. Others rarely decode by chance.
    patched = data.decode("utf-8-sig", "replace")
    if 0 < patched.count("\ufffd") * 5 <= len(patched) - len(patched.encode("ascii", "ignore")) and not looks_wide(
        data
    ):
        return patched
    import chardet

    # A few stray bytes fit any alphabet, but only the Latin one leaves them alone among ASCII letters.
    among = None if looks_wide(data) or _NON_LATIN_WORD.search(data) else _LATIN
    detected = chardet.detect(
        data, max_bytes=len(data), prefer_superset=True, compat_names=False, include_encodings=among
    )["encoding"]
    if detected is None:
        raise UnreadableError("is not text")
    return encodable(data.decode(detected, "replace").removeprefix("\ufeff"))


def looks_wide(data: bytes) -> bool:
    """Whether this may be UTF-16 or UTF-32, whose Latin letters are valid UTF-8 too, with zeros between them."""
    return data.count(0, 0, 1024) * 10 > min(len(data), 1024)


def encodable(text: str) -> str:
    """Without the lone surrogates that JSON escapes and broken mail headers can leave."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def lines(text: str) -> Iterator[str]:
    """Lines with their ends, one at a time. Unlike `str.splitlines`, this breaks only where an editor does."""
    return StringIO(text, newline="")


def unwrapped(text: str) -> str:
    """Data without the Markdown fence that it was pasted in, on the same lines."""
    fence = _FENCE.match(text)
    return re.sub(r"[^\r\n]", "", fence[0]) + text[fence.end() :].rstrip().removesuffix("```") if fence else text


def guarded(found: Found, kind: str, part: str | None = None) -> Found:
    """Pass on what a reader finds and, if it fails, the cause."""
    try:
        yield from found
    except UnreadableError as error:
        yield Unread(str(error), part)
    except ImportError:
        raise  # The installation is at fault, and the file must not be recorded as unreadable.
    except BaseException as error:  # Parsers raise all kinds of errors, and a panic in Rust is not an Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        yield Unread(cause_of(error, kind), part)


def cause_of(error: BaseException, kind: str) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, MemoryError):
        return "does not fit in memory"
    return f"is damaged or is not {kind} ({' '.join(str(error).split())[:120] or type(error).__name__})"


def within(outer: str, inner: str | None) -> str:
    """The name of a place inside a part: "report.zip > summary.pdf > page 3"."""
    return f"{outer} > {inner}" if inner else outer
