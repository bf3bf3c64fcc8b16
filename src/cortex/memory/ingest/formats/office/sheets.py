"""Excel and OpenDocument spreadsheets, through calamine: one document a row, with its values as they are shown."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import partial
from io import BytesIO
from itertools import pairwise
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum

from cortex.memory.ingest.formats.blocks import comment, struck, text_of
from cortex.memory.ingest.formats.catalogue import OLE_MAGIC
from cortex.memory.ingest.formats.fields import spell
from cortex.memory.ingest.formats.grids import Row, read_grid
from cortex.memory.ingest.formats.isolation import isolated
from cortex.memory.ingest.formats.office import cell_styles
from cortex.memory.ingest.formats.office.cell_styles import Sheet, Style, column_number
from cortex.memory.ingest.formats.office.number_formats import shown
from cortex.memory.ingest.formats.package import is_locked, open_package, open_zip, tree_of
from cortex.memory.ingest.formats.source import LOCKED, Found, Source, UnreadableError, guarded
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Label, Unread

# A cell with content. One that has only a style closes itself, and takes no room.
_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*?\s)?r=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")
_LONG_TEXT = 200
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_USE = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*(\d{1,9})""")
_PLAIN = Style()


def read(source: Source) -> Found:
    is_packed = not source.data.startswith(OLE_MAGIC) or is_locked(source.data)
    package = open_package(source, is_streamed=True) if is_packed else None
    if package:
        _refuse_if_vast(source, package)
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(source.data))
    except PasswordError:
        raise UnreadableError(LOCKED) from None
    details = _details(source, package)
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet:
            yield from guarded(_read_sheet(source, workbook, sheet.name, details), "a sheet", sheet.name)
    if package:
        yield from _beside_cells(source, package)


def _is_ods(source: Source) -> bool:
    return not source.data.startswith(OLE_MAGIC) and "content.xml" in open_zip(source).namelist()


def _details(source: Source, package: ZipFile | None) -> Callable[[str], Sheet]:
    sheets = {}
    if package and "content.xml" not in package.namelist():
        return partial(cell_styles.of_xlsx, package)
    if package:
        sheets = cell_styles.of_ods(package.read("content.xml"))
    else:
        with suppress(UnreadableError):  # calamine opens some files that xlrd does not
            sheets = isolated("a spreadsheet", cell_styles.of_xls, source.data)
    return lambda name: sheets.get(name) or Sheet({}, [], [])


def _read_sheet(source: Source, workbook: CalamineWorkbook, name: str, details_of: Callable[[str], Sheet]) -> Found:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=not _is_ods(source))
    if sheet.start is None:
        return
    details = details_of(name)
    details.merged.extend(() if _is_ods(source) else sheet.merged_cell_ranges or ())
    yield from read_grid(source.name, lambda: _rows(sheet, details), part=name)
    if commented := {row + 1 for row, _, _ in details.comments}:
        firsts = {line: next(filter(None, cells), "") for line, cells in _rows(sheet, details) if line in commented}
        for row, _, said in details.comments:
            yield Document(
                text_of([comment(said, None, firsts.get(row + 1, ""))]), Label(part=name, extracted=True), row + 1
            )


def _rows(sheet: CalamineSheet, details: Sheet) -> Iterator[Row]:
    """A cell that is merged downwards is repeated in each of its rows."""
    assert sheet.start is not None
    left, filled = sheet.start[1], dict[int, tuple[str, int]]()  # by column: a text, and its last row
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in details.merged:
        merged.setdefault(top, []).append((column - left, bottom))
    for row, values in enumerate(sheet.iter_rows()):
        values = (
            [details.respelt.get(each, each) if isinstance(each, str) else each for each in values]
            if details.respelt
            else values
        )
        if styles := details.styles.get(row):
            cells = [_shown(value, styles.get(column, _PLAIN)) for column, value in enumerate(values, left)]
        else:
            cells = [value.strip() if isinstance(value, str) else _shown(value, _PLAIN) for value in values]
        if filled := filled and {column: cell for column, cell in filled.items() if cell[1] >= row}:
            cells = (
                [filled[column][0] if column in filled else cell for column, cell in enumerate(cells)]
                if any(cells)
                else cells
            )
        for column, bottom in merged.get(row, ()):
            if 0 <= column < len(cells):
                filled[column] = cells[column][: LOCK.formats.label_characters], bottom
        yield row + 1, cells


def _shown(value: object, style: Style) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        text = style.text or shown(value, style.code)
    elif isinstance(value, datetime) and value.time() == time():
        text = value.date().isoformat()
    else:
        text = spell(value)
    return struck(text) if style.is_struck else text


def _beside_cells(source: Source, package: ZipFile) -> Found:
    """Text boxes and pictures. A chart shows only what the cells hold."""
    label, names = Label(extracted=True), package.namelist()
    for name in (name for name in names if re.fullmatch(r"xl/drawings/drawing\d+\.xml", name)):
        paragraphs = tree_of(package.read(name)).iter("{*}p")
        yield Document("\n\n".join("".join(run.text or "" for run in each.iter("{*}t")) for each in paragraphs), label)
    if pictures := [name for name in names if name.startswith(("xl/media/", "Pictures/"))]:
        from cortex.memory.ingest.formats.picture import read_embedded

        yield from read_embedded(source, map(package.read, pictures), label)
    if any(name.startswith("xl/embeddings/") for name in names):
        yield Unread("cannot be read in this format; save the file as PDF", "embedded objects")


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
    return max(map(column_number, columns), default=0) * last_row


def _ods_extent(markup: bytes) -> tuple[int, int]:
    """The largest sheet's cells, and the bytes that repeated cells come to."""
    cells = copied = width = 0
    for tag, rows, columns, inside in cell_styles.ods_cells(markup):
        if tag[1] == b"table":
            width = 0
        elif b"value" in tag[2]:
            cells = max(cells, rows.stop * (width := max(width, columns.stop)))
            copied += ((rows.stop - rows.start) * (columns.stop - columns.start) - 1) * len(inside)
    return cells, copied
