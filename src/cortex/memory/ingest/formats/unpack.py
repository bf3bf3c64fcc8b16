"""All the text in a file's bytes, whether or not `add` reads it: hidden members, comments, headers and metadata."""

import bz2
import gzip
import html
import lzma
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from email import message_from_bytes
from email.header import decode_header
from io import BytesIO
from typing import IO, Any
from zipfile import ZipFile

import zstandard

from cortex.memory.ingest.formats.catalogue import GZIP_MAGIC, MAIL, ZIP_MAGIC, format_of
from cortex.memory.ingest.formats.mail import messages_in
from cortex.memory.ingest.formats.package import check_member
from cortex.memory.ingest.formats.skip import HEAD_BYTES
from cortex.memory.ingest.formats.source import Allowance, UnreadableError, decode, suffix_of
from cortex.memory.lock import LOCK

Members = Iterator[tuple[str, bytes | None]]
"""Each with its name. None stands for one that cannot be opened."""

_COMPRESSED: dict[bytes, Callable[[BytesIO], Any]] = {
    GZIP_MAGIC: gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    zstandard.FRAME_HEADER: zstandard.open,
}
_CLOSED = (b"7z\xbc\xaf", b"Rar!\x1a")
_PDF_STREAM = re.compile(rb"stream\r?\n(x.*?)endstream", re.DOTALL)
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[nrt]")
_TAG = re.compile(r"<[^<>]*>")


def is_container(name: str, head: bytes) -> bool:
    return _opener(name, head) is not None


def texts_in(name: str, data: bytes, allowance: Allowance | None = None, depth: int = 0) -> Iterator[str | None]:
    """A file's own spellings, then those of all that is packed in it. None stands for what cannot be opened."""
    step, allowance = LOCK.formats.piece_bytes, allowance or Allowance(len(data))
    for start in range(0, len(data), step):
        yield from spellings(data[start : start + step + HEAD_BYTES])
    if members := _opener(name, data[:HEAD_BYTES]):
        try:
            for inner, content in members(data, allowance):
                yield inner
                is_open = content is not None and depth < LOCK.formats.nesting
                yield from texts_in(inner, content or b"", allowance, depth + 1) if is_open else [None]
        except Exception:  # each library has its own errors for damage
            yield None


def spellings(data: bytes) -> Iterator[str]:
    """Bytes as text, and that without the escapes of JSON and HTML, and without the tags that may cut a word."""
    text = data.replace(b"\0", b"").decode(errors="replace")  # Without its zeros, Latin text in UTF-16 reads as UTF-8.
    texts = [text]
    if "\ufffd" in text[2:-2] or b"\0" in data:
        with suppress(UnreadableError):
            texts.append(decode(data))
    for text in texts:
        yield text
        if (plain := html.unescape(_ESCAPES.sub(_unescaped, text))) != text:
            yield plain
        if "</" in text:
            yield html.unescape(_TAG.sub("", text))


def _unescaped(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "replace") if "u" in escapes[0] else " "


def _opener(name: str, head: bytes) -> Callable[[bytes, Allowance], Members] | None:
    if head.startswith(ZIP_MAGIC):
        return _zip
    if head.startswith(tuple(_COMPRESSED)):
        return _compressed
    if head.startswith(_CLOSED):
        return lambda data, allowance: iter([("", None)])
    if head[257:262] == b"ustar":
        return _tar
    if head.startswith(b"%PDF-"):
        return _pdf
    return _mail if MAIL in (format_of(suffix_of(name), head), format_of("", head)) else None


def _bounded(stream: IO[bytes], allowance: Allowance) -> bytes:
    with stream:
        pieces = []
        while piece := stream.read(LOCK.formats.piece_bytes):
            allowance.spend(len(piece))
            pieces.append(piece)
    return b"".join(pieces)


def _zip(data: bytes, allowance: Allowance) -> Members:
    with ZipFile(BytesIO(data)) as archive:
        for member in archive.infolist():
            content = None
            with suppress(Exception):  # one that is encrypted or damaged must not hide those after it
                check_member(member)
                content = _bounded(archive.open(member), allowance)
            yield member.filename, content


def _tar(data: bytes, allowance: Allowance) -> Members:
    with tarfile.open(fileobj=BytesIO(data), mode="r:") as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield member.name, _bounded(stream, allowance)


def _compressed(data: bytes, allowance: Allowance) -> Members:
    opened = next(opener for magic, opener in _COMPRESSED.items() if data.startswith(magic))
    yield "", _bounded(opened(BytesIO(data)), allowance)


def _pdf(data: bytes, allowance: Allowance) -> Members:
    for stream in _PDF_STREAM.finditer(data):
        with suppress(zlib.error):  # it is not deflated, and so was searched as it stands
            allowance.spend(len(content := zlib.decompressobj().decompress(stream[1], allowance.largest_member + 1)))
            yield "", content


def _mail(data: bytes, allowance: Allowance) -> Members:
    for _, message in messages_in(data):
        for part in message_from_bytes(message).walk():
            for value in (value for value in part.values() if "=?" in str(value)):
                words = (
                    decode(word, charset) if isinstance(word, bytes) else word for word, charset in decode_header(value)
                )
                yield "".join(words), b""
            if isinstance(content := part.get_payload(decode=True), bytes):
                yield part.get_filename() or "", content
