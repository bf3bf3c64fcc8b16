"""Word's and PowerPoint's files from before 2007, and RTF."""

import re
import struct
from collections.abc import Iterator
from io import BytesIO
from itertools import accumulate

import olefile

from cortex.memory.ingest.formats.blocks import Block, Item, Paragraph, comment
from cortex.memory.ingest.formats.catalogue import RTF_MAGIC
from cortex.memory.ingest.formats.isolation import isolated
from cortex.memory.ingest.formats.labels import Metadata
from cortex.memory.ingest.formats.office.conversion import Converted, converted, documents, margins
from cortex.memory.ingest.formats.package import is_locked
from cortex.memory.ingest.formats.source import LOCKED, Found, Source, UnreadableError

_RTF_ASIDE = re.compile(rb"\{\\(?:(header|footer)[lrf]?|\*\\annotation)(?![a-z])")
_RTF_BRACE = re.compile(rb"\\[\\{}]|[{}]")
_RTF_RAISED = re.compile(rb"\\super(?![a-z])(?:\s|\\[a-z]+-?\d*+)*+(?=\d)")  # or 10⁶ would read as 106
_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*(?:\x14|\x15)")
_ONE_BYTE_EACH = 1 << 30
_NUMBER_PLACEHOLDER = "*"


def read(source: Source) -> Found:
    if is_locked(source.data):
        raise UnreadableError(LOCKED)
    yield from documents(source, isolated("an Office document", _converted, source.data), Metadata())


def _converted(data: bytes) -> Converted:
    if data.lstrip().startswith(RTF_MAGIC):
        return _rtf(data)
    with olefile.OleFileIO(BytesIO(data)) as file:
        if not file.exists("WordDocument"):
            found = converted(data, "ppt")
            kept = [
                block
                for block in found.blocks
                if not (isinstance(block, Paragraph | Item) and block.text == _NUMBER_PLACEHOLDER)
            ]
            return found._replace(blocks=kept)
        found = converted(data, "doc")
        in_margins, comments = _stories(file)
        has_objects = any(path[0] == "ObjectPool" for path in file.listdir())
    blocks = [*found.blocks, *margins("Page header or footer", in_margins), *map(comment, comments)]
    return Converted(blocks, found.pictures, ("embedded objects",) * has_objects)


def _rtf(data: bytes) -> Converted:
    """anydoc passes over headers, footers and comments, so they are copied to the end as ordinary paragraphs."""
    data, asides, done = _RTF_RAISED.sub(rb"\g<0>^", data), [], 0
    while aside := _RTF_ASIDE.search(data, done):
        depths = accumulate({b"{": 1, b"}": -1}.get(mark[0], 0) for mark in _RTF_BRACE.finditer(data, aside.start()))
        marks = zip(_RTF_BRACE.finditer(data, aside.start()), depths, strict=True)
        done = next((mark.end() for mark, depth in marks if not depth), len(data))
        asides.append(
            b"\\par\\pard\\plain{%s: %s" % (b"Page " + aside[1] if aside[1] else b"Comment", data[aside.end() : done])
        )
    found = converted(data[: data.rfind(b"}")] + b"".join(dict.fromkeys(asides)) + b"}", "rtf")
    return found._replace(blocks=[kept for block in found.blocks for kept in _as_margin(block)])


def _as_margin(block: Block) -> list[Block]:
    found = isinstance(block, Paragraph) and re.fullmatch(r"(Page header|Page footer):(.*)", block.text)
    return margins(found[1], [found[2]]) if found else [block]


def _stories(file: olefile.OleFileIO) -> tuple[list[str], list[str]]:
    """The paragraphs of the page headers and footers, and of the comments, which follow the footnotes. [MS-DOC] 2.3."""
    main = file.openstream("WordDocument").read()
    body, footnotes, in_margins, _, comments = struct.unpack_from("<5I", main, 0x4C)
    text = "".join(_pieces(file, main))[body + footnotes :]

    def paragraphs(story: str) -> list[str]:
        return [re.sub(r"[\0-\x08\x0a-\x1f]", " ", _FIELD_CODE.sub("", each)) for each in story.split("\r")]

    return paragraphs(text[:in_margins]), paragraphs(text[in_margins : in_margins + comments])


def _pieces(file: olefile.OleFileIO, main: bytes) -> Iterator[str]:
    """The document's characters, by its piece table. [MS-DOC] 2.4.1."""
    table = file.openstream("1Table" if main[0x0B] & 2 else "0Table").read()
    [at] = struct.unpack_from("<I", main, 0x1A2)
    while table[at] == 1:  # formatting comes first
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    starts = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    for number in range(count):
        [place] = struct.unpack_from("<I", table, at + 5 + 4 * (count + 1) + 8 * number + 2)
        length = starts[number + 1] - starts[number]
        if place & _ONE_BYTE_EACH:
            yield main[(start := (place - _ONE_BYTE_EACH) // 2) : start + length].decode("cp1252", "replace")
        else:
            yield main[place : place + 2 * length].decode("utf-16-le", "replace")
