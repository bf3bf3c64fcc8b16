"""Reads a document through anydoc, which knows Word's, PowerPoint's and OpenDocument's formats, old and new."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import groupby
from typing import NamedTuple
from zipfile import ZipFile

import anydoc

from cortex.memory.ingest.formats.blocks import (
    TICKED,
    UNTICKED,
    Block,
    Field,
    Heading,
    Item,
    Paragraph,
    Table,
    flat,
    struck,
    text_of,
    without_page_number,
)
from cortex.memory.ingest.formats.labels import Metadata, label_for
from cortex.memory.ingest.formats.source import LOCKED, Found, Source, UnreadableError
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Unread

_BARE_NUMBER = re.compile(r"[-–— ]*(?:\d{1,3}(?: ?/ ?\d+)?|(?i:page))?[-–— ]*")
_NUMERALS = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_NUMERALS |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


class Converted(NamedTuple):
    blocks: list[Block]
    pictures: list[bytes]
    left_out: tuple[str, ...] = ()
    """Kinds of content, such as "charts"."""


def converted(data: bytes, format: anydoc.Format) -> Converted:
    """To be called in a worker process."""
    try:
        document = anydoc.to_document(data, format)
    except anydoc.EncryptedError:
        raise UnreadableError(LOCKED) from None
    except anydoc.ResourceLimitError as error:
        raise UnreadableError(f"is too large or too deeply nested ({error}); split it, or save it as PDF") from None
    walker = _Walker({note.id: number for number, note in enumerate(document.notes, 1)})
    notes = (Paragraph(f"[{number}] {walker.flat(note.blocks)}") for number, note in enumerate(document.notes, 1))
    pictures = [asset.data for asset in document.assets if asset.media_type.startswith("image/")]
    has_objects = len(pictures) < len(document.assets)
    return Converted([*walker.blocks(document.blocks), *notes], pictures, ("embedded objects",) * has_objects)


def documents(source: Source, found: Converted, metadata: Metadata) -> Found:
    """The text, then the text in its pictures, then what was left out."""
    from cortex.memory.ingest.formats.picture import read_embedded

    label = label_for(source.name, text := text_of(found.blocks), metadata)
    yield Document(text, label)
    in_pictures = list(read_embedded(source, found.pictures, label))
    yield from in_pictures
    if found.pictures and not text and not in_pictures:
        yield Unread("has only pictures, in which no text was read")
    yield from (Unread("cannot be read in this format; save the file as PDF", part) for part in found.left_out)


def repacked(package: ZipFile, changed: dict[str, bytes]) -> bytes:
    with ZipFile(buffer := BytesIO(), "w") as copy:
        for name in dict.fromkeys(package.namelist()):
            copy.writestr(name, changed[name] if name in changed else package.read(name))
    return buffer.getvalue()


class _Walker:
    def __init__(self, note_numbers: dict[str, int]) -> None:
        self._note_numbers = note_numbers

    def blocks(self, blocks: Iterable[anydoc.Block] | None, depth: int = 0) -> Iterator[Block]:
        for block in blocks or ():
            if block.kind == "heading":
                yield Heading(self._inline(block.content), block.level or 1)
            elif block.list:
                yield from self._list(block.list, depth)
            elif block.table:
                yield from self._table(block.table)
            elif block.kind == "block_quote":
                yield from self.blocks(block.blocks, depth)
            else:
                yield Paragraph(block.text or self._inline(block.content).strip())

    def flat(self, blocks: Iterable[anydoc.Block]) -> str:
        return flat(
            text_of(Paragraph(each.text) if isinstance(each, Heading) else each for each in self.blocks(blocks))
        )

    def _list(self, entries: anydoc.List, depth: int) -> Iterator[Block]:
        for number, entry in enumerate(entries.items, entries.start):
            marker = (
                "-" if entries.marker == "bullet" else entry.marker_label or f"{_numbered(number, entries.marker)}."
            )
            first, *rest = [*self.blocks(entry.blocks, depth + 1)] or [Paragraph("")]
            yield Item(first.text, marker, depth) if isinstance(first, Paragraph) else first
            yield from rest

    def _table(self, table: anydoc.Table) -> Iterator[Block]:
        grid = table.grid
        if table.kind == "layout" or all(len(row) < 2 for row in grid):
            yield from (block for row in grid for slot in row if slot.cell for block in self.blocks(slot.cell.blocks))
            return
        rows = [[self.flat(slot.cell.blocks) if slot.cell else "" for slot in row] for row in grid]
        for at, row in enumerate(grid):  # a cell that spans rows is repeated in each
            for column, slot in enumerate(row):
                if slot.origin_row is not None and slot.origin_col == column:
                    rows[at][column] = rows[slot.origin_row][column][: LOCK.formats.label_characters]
        if all(len(row) == 2 for row in grid) and _is_bold(grid[-1][0]) and not _is_bold(grid[0][1]):
            yield Table(rows, 0)  # names on the left, and their values
            return
        # anydoc guesses one header row wherever the file marks none, and the cells are the better guide.
        yield Table(rows, table.header_rows if table.header_rows > 1 else None)

    def _inline(self, content: Iterable[anydoc.Inline] | None) -> str:
        runs = groupby(content or (), lambda inline: bool(inline.style and inline.style.strike))
        texts = ((is_struck, "".join(map(self._text, inlines))) for is_struck, inlines in runs)
        return "".join(struck(text) if is_struck else text for is_struck, text in texts)

    def _text(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link":
                return self._inline(inline.content)
            case "note_ref":
                return f"[{self._note_numbers.get(inline.note_id or '', '')}]"
            case "checkbox":
                return TICKED if inline.checked else UNTICKED
            case "line_break":
                return "\n"
        return inline.text or ""


def _is_bold(slot: anydoc.CellSlot) -> bool:
    inlines = [inline for block in (slot.cell.blocks if slot.cell else ()) for inline in block.content or ()]
    return bool(inlines) and all(inline.style and inline.style.bold for inline in inlines)


def _numbered(number: int, style: str) -> str:
    if style == "decimal" or not 0 < number < 4000:
        return str(number)
    text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    if style.endswith("roman"):
        text = ""
        for numeral, value in _NUMERALS.items():
            count, number = divmod(number, value)
            text += numeral * count
    return text.upper() if style.startswith("upper") else text


def margins(name: str, paragraphs: Iterable[str]) -> list[Block]:
    """Each page header or footer once, without the page's number. Tabs set its parts apart."""
    parts = ([without_page_number(flat(part)) for part in paragraph.split("\t")] for paragraph in paragraphs)
    texts = ("; ".join(part for part in each if not _BARE_NUMBER.fullmatch(part)) for each in parts)
    return [Field(name, text) for text in dict.fromkeys(texts) if text]
