"""Excel and OpenDocument spreadsheets, through calamine: one document a row."""

import re
from collections.abc import Iterator
from datetime import datetime, time
from io import BytesIO
from itertools import chain, pairwise
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum

from cortex.memory.ingest.formats.catalogue import OLE_MAGIC
from cortex.memory.ingest.formats.fields import spell
from cortex.memory.ingest.formats.package import open_package
from cortex.memory.ingest.formats.rows import Row, read_grid
from cortex.memory.ingest.formats.source import Found, Source, UnreadableError, guarded
from cortex.memory.lock import LOCK

# A cell with content. One that has only a style closes itself, and takes no room.
_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*?\s)?r=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")
_LONG_TEXT = 200
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_USE = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*(\d{1,9})""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*)>")
_ODS_REPEATS = re.compile(rb"""number-(?:rows|columns)-repeated\s*=\s*["']\+?(\d{1,18})""")


def read(source: Source) -> Found:
    if not source.data.startswith(OLE_MAGIC):
        _refuse_if_vast(source, open_package(source, is_streamed=True))
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(source.data))
    except PasswordError:
        raise UnreadableError("is password-protected; save a copy without a password") from None
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet:
            yield from guarded(_read_sheet(source.name, workbook, sheet.name), "a sheet", sheet.name)


def _read_sheet(file: str, workbook: CalamineWorkbook, name: str) -> Found:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.start is not None:
        yield from read_grid(file, lambda: _rows(sheet), part=name)


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [cell.strip() if isinstance(cell, str) else _shown(cell) for cell in cells]


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # Excel's own precision: 0.1 + 0.2 shows as 0.3, and 7.0 as 7.
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return spell(cell)


def _refuse_if_vast(source: Source, package: ZipFile) -> None:
    """calamine allocates a sheet's whole rectangle, with a copy of each text, and ends the process if it cannot."""
    names = [name for name in package.namelist() if name.endswith(".xml")]
    shared = b"".join(package.read(name) for name in names if name.lower().endswith("sharedstrings.xml"))
    starts = [*(tag.start() for tag in _SHARED_TEXT.finditer(shared)), len(shared)]
    lengths = {b"%d" % n: end - start for n, (start, end) in enumerate(pairwise(starts)) if end - start > _LONG_TEXT}
    for name in names:
        markup = package.read(name)
        cells, copied = _ods_extent(markup) if name == "content.xml" else (_xlsx_cells(markup), 0)
        if cells > LOCK.formats.sheet_cells:
            raise UnreadableError(
                f"has a sheet that spans more than {LOCK.formats.sheet_cells:,} cells; "
                "delete the cells far from its data, or save it as CSV"
            )
        if lengths:
            copied += sum(lengths.get(b"%d" % int(use[1]), 0) for use in _SHARED_USE.finditer(markup))
        source.allowance.spend(copied)


def _xlsx_cells(markup: bytes) -> int:
    columns, last_row = set(), 0
    for cell in _CELL.finditer(markup):
        columns.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    return max(map(_column_number, columns), default=0) * last_row


def _ods_extent(markup: bytes) -> tuple[int, int]:
    """The largest sheet's cells, and the bytes that repeated cells come to."""
    cells = copied = row = rows = column = width = 0
    for tag, following in pairwise(chain(_ODS_TAG.finditer(markup), [None])):
        assert tag is not None
        count = int(repeats[1]) if b"repeated" in tag[2] and (repeats := _ODS_REPEATS.search(tag[2])) else 1
        if tag[1] == b"table":
            row = width = 0
        elif tag[1] == b"table-row":
            row, rows, column = row + count, count, 0
        else:
            column += count
            if b"value" in tag[2]:
                cells = max(cells, row * (width := max(width, column)))
                copied += (rows * count - 1) * ((following.start() if following else len(markup)) - tag.end())
    return cells, copied


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters.upper()[:8])))
