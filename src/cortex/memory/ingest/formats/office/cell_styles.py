"""What calamine does not tell of a sheet's cells: how their numbers are shown, which are struck out, and comments."""

import html
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import chain, pairwise
from typing import Any, NamedTuple
from zipfile import ZipFile

from cortex.memory.ingest.formats.blocks import struck
from cortex.memory.ingest.formats.office.number_formats import BUILT_IN
from cortex.memory.ingest.formats.package import tree_of

ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*)>")

_STYLED_CELL = re.compile(rb"""[<:]c\s(?=[^<>]*?\br=["']([A-Za-z]+)(\d+))[^<>]*?\bs=["'](\d+)["'][^<>/]*>""")
_ODS_COMMENT = re.compile(rb"<office:annotation[ >].*?</office:annotation>", re.DOTALL)
_ODS_PARAGRAPH = re.compile(rb"<text:p[^<>]*>(.*?)</text:p>", re.DOTALL)
_ODS_STYLE = re.compile(rb'<style:style style:name="([^"]*)"[^<>]*>((?:\s*<style:(?!style )[^<>]*>)*)')
_ODS_STRUCK = re.compile(rb'text-line-through-style="(?!none)')
_ODS_NUMBER = re.compile(rb'office:value-type="(?:float|percentage|currency)"')


class Style(NamedTuple):
    code: str | None = None
    is_struck: bool = False
    text: str | None = None
    """OpenDocument saves a number as it was shown."""


class Sheet(NamedTuple):
    """Rows and columns count from 0."""

    styles: dict[int, dict[int, Style]]
    comments: list[tuple[int, int, str]]
    merged: list[tuple[tuple[int, int], tuple[int, int]]]
    respelt: dict[str, str] | None = None


def of_xlsx(package: ZipFile, name: str) -> Sheet:
    sheet = Sheet({}, [], [])
    with suppress(KeyError, StopIteration):  # xlsb has none of these parts
        sheets = tree_of(package.read("xl/workbook.xml")).iter("{*}sheet")
        attributes = next(each.items() for each in sheets if each.get("name") == name)
        key = next(str(value) for attribute, value in attributes if str(attribute).endswith("}id"))
        path = _related(package, "xl/workbook.xml")[key]
        for part in (part for part in _related(package, path).values() if re.search(r"/comments?\d*\.xml$", part)):
            for note in tree_of(package.read(part)).iter("{*}comment"):
                if place := re.fullmatch(r"([A-Z]+)(\d+)", note.get("ref", "")):
                    said = "".join(words.text or "" for words in note.iter("{*}t"))
                    sheet.comments.append((int(place[2]) - 1, column_number(place[1].encode()) - 1, said))
        sheet = sheet._replace(respelt=_partly_struck(package))
        if styles := _xlsx_styles(package.read("xl/styles.xml")):
            for letters, row, number in map(re.Match.groups, _STYLED_CELL.finditer(package.read(path))):
                if style := styles.get(int(number)):
                    sheet.styles.setdefault(int(row) - 1, {})[column_number(letters) - 1] = style
    return sheet


def _partly_struck(package: ZipFile) -> dict[str, str]:
    """The texts of an xlsx file that have struck words, each as it should read."""
    name = "xl/sharedStrings.xml"
    if name not in package.namelist() or b"strike" not in (markup := package.read(name)):
        return {}
    found = {}
    for item in re.findall(rb"<si><r>.*?</si>", markup, re.DOTALL):
        runs = [(run.findtext("t") or "", _is_on(run.find("rPr/strike"))) for run in tree_of(item).iter("r")]
        found["".join(text for text, _ in runs)] = "".join(struck(text) if is_on else text for text, is_on in runs)
    return found


def _is_on(switch: Any) -> bool:
    return switch is not None and switch.get("val") not in ("0", "false")


def of_xls(data: bytes) -> dict[str, Sheet]:
    """To be called in a worker process."""
    import xlrd

    book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=StringIO())
    codes = {key: each.format_str for key, each in book.format_map.items()}
    styles = [
        Style(codes.get(each.format_key), bool(book.font_list[each.font_index].struck_out)) for each in book.xf_list
    ]
    return {
        sheet.name: Sheet(
            {row: dict(enumerate(styles[cell.xf_index] for cell in sheet.row(row))) for row in range(sheet.nrows)},
            [(*place, note.text) for place, note in sheet.cell_note_map.items()],
            [],
        )
        for sheet in book.sheets()
    }


def of_ods(markup: bytes) -> dict[str, Sheet]:
    sheets, sheet = dict[str, Sheet](), Sheet({}, [], [])
    crossed = {found[1] for found in _ODS_STYLE.finditer(markup) if _ODS_STRUCK.search(found[2] or b"")}
    for tag, rows, columns, inside in ods_cells(markup):
        if tag[1] == b"table":
            sheets[html.unescape(_attribute(tag, b"table:name").decode())] = sheet = Sheet({}, [], [])
            continue
        if comment := _ODS_COMMENT.search(inside):
            sheet.comments.append((rows[0], columns[0], _ods_text(comment[0])))
        if b"spanned" in tag[2]:
            down, across = (int(_attribute(tag, b"number-%s-spanned" % way) or 1) for way in (b"rows", b"columns"))
            sheet.merged.append(((rows[0], columns[0]), (rows[0] + down - 1, columns[0] + across - 1)))
        text = _ods_text(_ODS_COMMENT.sub(b"", inside)) if _ODS_NUMBER.search(tag[2]) else ""
        is_struck = bool(crossed) and b"value" in tag[2] and _attribute(tag, b"style-name") in crossed
        if (style := Style(None, is_struck, text if any(map(str.isdigit, text)) else None)) != Style():
            for row in rows:
                sheet.styles.setdefault(row, {}).update(dict.fromkeys(columns, style))
    return sheets


def ods_cells(markup: bytes) -> Iterator[tuple[re.Match[bytes], range, range, bytes]]:
    """Each sheet's and cell's tag, with the rows and columns that it stands for and what is inside it."""
    rows = columns = range(0)
    for tag, following in pairwise(chain(ODS_TAG.finditer(markup), [None])):
        assert tag is not None
        count = max(int(_attribute(tag, b"-repeated")[:18] or 1), 1) if b"repeated" in tag[2] else 1
        if tag[1] == b"table-row":
            rows, columns = range(rows.stop, rows.stop + count), range(0)
            continue
        rows, columns = (
            (range(0), range(0)) if tag[1] == b"table" else (rows, range(columns.stop, columns.stop + count))
        )
        yield tag, rows, columns, markup[tag.end() : following.start() if following else None]


def column_number(letters: bytes) -> int:
    """From 1."""
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters.upper()[:8])))


def _xlsx_styles(markup: bytes) -> dict[int, Style]:
    """Those that change what a cell shows."""
    tree = tree_of(markup)
    codes = BUILT_IN | {int(each.get("numFmtId", 0)): each.get("formatCode") for each in tree.iterfind("{*}numFmts/*")}
    fonts = {at for at, font in enumerate(tree.iterfind("{*}fonts/*")) if _is_on(font.find("{*}strike"))}
    styles = (
        Style(codes.get(int(each.get("numFmtId", 0))), int(each.get("fontId", 0)) in fonts)
        for each in tree.iterfind("{*}cellXfs/*")
    )
    return {
        number: style for number, style in enumerate(styles) if style.is_struck or style.code not in (None, "General")
    }


def _related(package: ZipFile, part: str) -> dict[str, str]:
    folder, name = posixpath.split(part)
    if (path := f"{folder}/_rels/{name}.rels") not in package.namelist():
        return {}
    targets = {
        each.get("Id", ""): each.get("Target", "") for each in tree_of(package.read(path)).iter("{*}Relationship")
    }
    return {key: posixpath.normpath(posixpath.join(folder, target)).lstrip("/") for key, target in targets.items()}


def _attribute(tag: re.Match[bytes], name: bytes) -> bytes:
    found = re.search(name + rb"""\s*=\s*(["'])\+?(.*?)\1""", tag[2])
    return found[2] if found else b""


def _ods_text(markup: bytes) -> str:
    return html.unescape(re.sub(rb"<[^<>]*>", b"", b" ".join(_ODS_PARAGRAPH.findall(markup))).decode()).strip()
