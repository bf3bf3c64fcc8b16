"""Hands a file to its format's reader, and holds every reader to the same promises."""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from cortex.memory.ingest.formats.catalogue import format_of
from cortex.memory.ingest.formats.skip import HEAD_BYTES
from cortex.memory.ingest.formats.source import Allowance, Found, Source, encodable, guarded, too_expansive
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Label, Unread
from cortex.settings import OcrSettings


def read(name: str, data: bytes, ocr: OcrSettings | None = None) -> Found:
    """The documents in a file, given its base name ("stdin" for standard input) and its bytes.

    Bad content never raises: what cannot be read comes as an `Unread` with its cause, and the rest goes on.
    """
    allowance = Allowance(len(data))
    room = allowance.total + len(data)  # A name that is repeated in every row can expand a file as an archive does.
    label = None
    for found in _read(Source(name, data, allowance, _read, ocr or OcrSettings())):
        if isinstance(found, Unread):
            yield Unread(encodable(found.cause), found.part and encodable(found.part[: LOCK.formats.label_characters]))
        elif (room := room - len(found.text)) < 0:
            yield Unread(str(too_expansive(allowance.total)), f"from line {found.line} on" if found.line else None)
            return
        elif found.text and (not found.text.isspace() or (found.label is label and not label.extracted)):
            label = found.label  # A blank piece of a long file is still part of it.
            yield _made_storable(found)


def _read(source: Source) -> Found:
    if source.depth > LOCK.formats.nesting:
        yield Unread(f"is nested in more than {LOCK.formats.nesting} archives or mails; unpack it and add it")
    elif source.data:
        format = format_of(source.suffix, source.data[:HEAD_BYTES])
        yield from guarded(_reader(format.module)(source), format.kind)


@cache
def _reader(module: str) -> Callable[[Source], Found]:
    """Imported on first use, so that a folder of notes never pays for the PDF or Office libraries."""
    reader: Callable[[Source], Found] = import_module(f"{__package__}.{module}").read
    return reader


def _made_storable(document: Document) -> Document:
    """Without what UTF-8 cannot hold, and with a label that is short enough to repeat."""
    text, label, most = document.text, document.label, LOCK.formats.label_characters
    spelt = "".join([field for field in label if field and isinstance(field, str)])
    if len(spelt) > most or encodable(spelt) != spelt:
        label = Label._make(encodable(field[:most]) if isinstance(field, str) else field for field in label)
    if label.extracted and not text.isascii():  # A decoded file is encodable already.
        try:
            text.encode()
        except UnicodeEncodeError:
            text = encodable(text)
    return document if text is document.text and label is document.label else Document(text, label, document.line)
