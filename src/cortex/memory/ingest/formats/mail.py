"""Mail, single or in an mbox: one document a message, followed by those of its attachments."""

import csv
import hashlib
import mimetypes
import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, cast

from cortex.memory.ingest.formats.archive import read_member
from cortex.memory.ingest.formats.catalogue import MBOX_SEPARATOR, is_packed_document
from cortex.memory.ingest.formats.dates import certain
from cortex.memory.ingest.formats.labels import one_line
from cortex.memory.ingest.formats.source import (
    TRASHED,
    Found,
    Source,
    UnreadableError,
    decode,
    guarded,
    looks_wide,
    suffix_of,
    within,
)
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Label, Unread

# The standard library's mailbox reads only from a path, and takes any line that starts with "From " for a new mail.
_SEPARATOR = re.compile(
    rb"From (?<![^\n]From )(?:" + MBOX_SEPARATOR.removeprefix(b"From ") + rb"|[^\n]*\n(?=[\w-]+: ))"
)
_ESCAPED_FROM = re.compile(rb"\n>(>*From )")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_PARTS_OPEN_OR_CLOSE = re.compile(rb"\n(?:((?i:content-type:\s*multipart/))|--[^\n]+--[ \t]*\r?(?=\n))")
_HEADER_CHARS = 10_000
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")

# Gmail's labels and mail programs' folders are named in the account's language.
_SPAM_OR_TRASH = frozenset(
    "spam,junk,trash,bin,papierkorb,corbeille,papelera,cestino,prullenbak,lixeira,lixo,kosz,papperskorgen,papirkurv,"
    "спам,корзина,迷惑メール,ゴミ箱,垃圾邮件,已删除邮件,스팸함,휴지통".split(",")
)
_MAILDIR_TRASHED = re.compile(r":2,[A-Z]*T[A-Za-z]*$")
_MOZILLA_EXPUNGED = re.compile(r"[0-9a-f]{3}[89a-f]", re.IGNORECASE)


class _Policy(policy.EmailPolicy):
    """The standard library parses a header anew at each look, in time that grows with the square of its length."""

    def header_fetch_parse(self, name: str, value: str) -> Any:
        return _parsed(name, value[:_HEADER_CHARS])


_parsed = lru_cache(maxsize=256)(policy.default.header_fetch_parse)
_POLICY = _Policy(refold_source="none")


def read(source: Source) -> Found:
    data = source.text.encode() if looks_wide(source.data) else source.data.removeprefix(b"\xef\xbb\xbf")
    if not re.match(rb"\s*From ", data):
        yield from read_message(source, data.lstrip(), line=None)
        return
    for line, message in messages_in(data):
        yield from guarded(read_message(source, message, line), "mail", f"line {line}")


def messages_in(mbox: bytes) -> Iterator[tuple[int, bytes]]:
    starts = [separator.start() for separator in _SEPARATOR.finditer(mbox)] or [0]
    line = 1 + mbox.count(b"\n", 0, starts[0])
    for start, end in zip(starts, [*starts[1:], len(mbox)], strict=True):
        yield line, _ESCAPED_FROM.sub(rb"\n\1", mbox[start:end])
        line += mbox.count(b"\n", start, end)


def _parse(data: bytes) -> EmailMessage:
    """The parser takes a body line by line, which only one that has parts needs."""
    if blank := _BLANK_LINE.search(data):
        message = cast(EmailMessage, message_from_bytes(data[: blank.end()], policy=_POLICY))
        if message.get_content_maintype() not in ("multipart", "message") and not message.get_payload():
            message.set_payload(data[blank.end() :].decode("ascii", "surrogateescape"))
            return message
    depth = 0
    for mark in _PARTS_OPEN_OR_CLOSE.finditer(data):
        if (depth := depth + 1 if mark[1] else max(depth - 1, 0)) > LOCK.formats.mail_depth:
            raise UnreadableError(f"has parts nested more than {LOCK.formats.mail_depth} deep")
    return cast(EmailMessage, message_from_bytes(data, policy=_POLICY))


def read_message(source: Source, data: bytes, line: int | None) -> Found:
    message = _parse(data)
    if _is_trashed(source.name, message):
        yield Unread(TRASHED)
        return
    if message.get_content_type() in _ENCRYPTED and message.get_param("smime-type") != "certs-only":
        raise UnreadableError("is encrypted or sealed; save it from your mail program as plain mail")
    body, attachments = [], []
    for part in _parts(message):
        if part.get_content_type() in ("text/plain", "text/html") and not (part.get_filename() or part.is_attachment()):
            body.append(_text(part))
        else:
            attachments.append(part)
    people = {name: _header(message, name) for name in ("From", "To", "Cc")}
    subject = _header(message, "Subject")
    envelope = "; ".join(f"{name}: {value}" for name, value in people.items() if value)
    text = "\n\n".join(filter(None, [subject and f"# {subject}", envelope, *body]))
    label = _label(message, text)._replace(title=one_line(subject), author=one_line(people["From"]))
    yield Document(text, label, line)
    for attachment in attachments:
        yield from _read_attachment(source, attachment, label, line)


def _is_trashed(file: str, message: EmailMessage) -> bool:
    """By Gmail's labels, the name of its mailbox, or a flag that says that it was deleted."""
    labels = next(csv.reader([_header(message, "X-Gmail-Labels")], skipinitialspace=True), [])
    return (
        not _SPAM_OR_TRASH.isdisjoint(each.lower() for each in [*labels, file.removesuffix(".mbox")])
        or "D" in _raw(message, "X-Status")
        or bool(_MAILDIR_TRASHED.search(file) or _MOZILLA_EXPUNGED.fullmatch(_raw(message, "X-Mozilla-Status")))
    )


def _parts(part: EmailMessage) -> Iterator[EmailMessage]:
    """The leaves of a message, with one of each set of alternatives. A forwarded mail is a leaf."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        if part.get_content_type() not in _SIGNATURES:
            yield part
        return
    children: list[EmailMessage] = list(part.iter_parts())  # type: ignore[arg-type]
    if part.get_content_subtype() == "alternative":
        # The plain version, unless it only points to the other or the other carries attachments.
        plain = [child for child in children if child.get_content_type() == "text/plain"]
        rich = [child for child in children if child.get_content_type() == "text/html" or child.is_multipart()]
        carries_files = any(leaf.get_filename() for child in rich for leaf in child.walk())
        if rich and (carries_files or not plain or _is_stub(_text(plain[0]))):
            children = rich[-1:]
        else:
            children = plain[:1] or children
    for child in children:
        yield from _parts(child)


def _is_stub(text: str) -> bool:
    return not text or (len(text) < 300 and re.search(r"\b(html|browser)\b", text, re.IGNORECASE) is not None)


def _text(part: EmailMessage) -> str:
    text = decode(_bytes(part), part.get_content_charset())
    if part.get_content_subtype() == "html":
        from cortex.memory.ingest.formats import html

        return html.text_of(html.parse(text))
    text = text.replace("\r\n", "\n")
    if str(part.get_param("format")).lower() == "flowed":  # A space ends each line that the sender's program wrapped.
        text = re.sub(r"(?<!\n--) \n(?=[^\n>])", "" if str(part.get_param("delsp")).lower() == "yes" else " ", text)
    return text.strip()


def _bytes(part: EmailMessage) -> bytes:
    payload = part.get_payload(decode=True)
    if isinstance(payload, bytes):
        return payload
    return b"".join(inner.as_bytes() for inner in part.get_payload())  # type: ignore[union-attr]


def _read_attachment(source: Source, part: EmailMessage, mail: Label, line: int | None) -> Found:
    name = part.get_filename() or "attachment"
    if part.get_content_type() == "message/rfc822":
        name = name.removesuffix(".eml") + ".eml"
    elif "." not in name:
        name += mimetypes.MimeTypes().guess_extension(part.get_content_type()) or ""
    for found in guarded(_read_file(source, name, part), "a file"):
        if isinstance(found, Unread):
            place = within(name, found.part)
            yield Unread(found.cause, within(f"line {line}", place) if line else place)
            continue
        label = found.label._replace(part=within(name, found.label.part))
        if label.time is None:
            label = label._replace(time=mail.time, time_origin=mail.time_origin)
        label = label._replace(id=label.id or mail.id, title=label.title or mail.title)
        yield Document(found.text, label._replace(thread=label.thread or mail.thread), line)


def _read_file(source: Source, name: str, part: EmailMessage) -> Found:
    data, charset = _bytes(part), part.get_content_charset()
    if charset and part.get_content_maintype() == "text" and not is_packed_document(suffix_of(name), data[:16]):
        data = decode(data, charset).encode()
    yield from read_member(source, name, data)


def _label(message: EmailMessage, text: str) -> Label:
    sent = _raw(message, "Date")
    try:
        time: str | None = parsedate_to_datetime(sent).isoformat()
    except (ValueError, OverflowError):
        time = certain(sent)
    own = _first_id(_raw(message, "Message-ID"))
    own = own or hashlib.sha256(f"{sent}\n{text}".encode(errors="replace")).hexdigest()[:16]
    thread = _first_id(_raw(message, "References")) or _first_id(_raw(message, "In-Reply-To")) or own
    return Label(id=own, time=time, time_origin="mail header" if time else None, thread=thread, extracted=True)


def _first_id(header: str) -> str | None:
    match = re.search(r"<([^<>\s]+)>", header) or re.fullmatch(r"(\S+)", header)
    return match[1] if match else None


def _header(message: EmailMessage, name: str) -> str:
    """Decoded as free text: the parser of addresses is slow, and raises on some that real mail has."""
    raw = _raw(message, name)
    return " ".join(str(_parsed("Subject", raw[:_HEADER_CHARS])).split()) if "=?" in raw else raw


def _raw(message: EmailMessage, name: str) -> str:
    value = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    if not value.isascii():  # Unencoded, against the standard, and most likely in the body's character set.
        value = decode(value.encode("utf-8", "surrogateescape"), message.get_content_charset("cp1252"))
    return " ".join(value.split())
