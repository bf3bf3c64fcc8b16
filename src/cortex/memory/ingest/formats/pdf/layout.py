"""Turns liteparse's blocks into Cortex's. It decides their order and their kinds, and the words come from its items."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from liteparse.types import AnnotationRect, LayoutBlock, LayoutCell, ParsedPage

from cortex.memory.ingest.formats.blocks import TICKED, UNTICKED, Block, Field, Heading, Item, Paragraph, Table
from cortex.memory.ingest.formats.pdf import marks
from cortex.memory.ingest.formats.pdf.lines import SENTENCE_END, Line, joined, lines_of, words_in, wraps
from cortex.memory.ingest.formats.pdf.margins import take_margins
from cortex.memory.ingest.formats.pdf.page import Box, Page

_FIGURE = re.compile(r"[-+−(]?(?:[A-Z]{3} ?|[A-Z]{0,2}[$€£¥₹] ?)?[-−]?\d[\d.,]* ?[%€+x×)]?(?: ?(?:[a-z]+|[KMB]n?))?")
_AMOUNT = re.compile(r"\d[.,]\d\d$|^\W*\d")
_CAPTION = re.compile(r"Tab\w*\.? [A-Z]?\d[\d.-]*[.:]? +[^a-z]")
_RAISED = re.compile(r"([^\s*>]{1,8})\**<sup>([-−]?\d+)</sup>")
_MARKDOWN = re.compile(r"\\([^\w\s]|_)|\*+|`|</?su[bp]>")


@dataclass
class _Run:
    """Lines that read as one: a heading, a paragraph, an item of a list, or else a table."""

    kind: str
    lines: list[Line]
    level: int = 0
    marker: str = ""
    table: Table | None = None
    figures: list[str] = field(default_factory=list)


def laid_out(pages: Sequence[ParsedPage]) -> Iterator[Page]:
    words = words_in(" ".join(item.text for page in pages for item in page.text_items))
    for page in pages:
        _claim_items(page)
    for page, (header, footer) in zip(pages, take_margins(pages), strict=True):
        marks.apply(page)
        runs = _with_captions(_with_figures_named(_with_stray_rows(_with_unclaimed(page, list(_runs(page, words))))))
        comments = marks.comments(page)
        blocks = [*(_block(run, words) for run in runs), *marks.entries(page), *comments]
        yield Page(page.page_num, blocks, range(_without_footnotes(runs)), header, footer, comments)


def _claim_items(page: ParsedPage) -> None:
    """liteparse often leaves out which items a block or a cell was read from. They are those that lie in it."""
    claimed = {index for block in page.blocks or () for index in block.text_item_indices}
    free = {index: Box.of(item).centre for index, item in enumerate(page.text_items) if index not in claimed}
    for block in (block for block in page.blocks or () if block.kind not in ("figure", "rule")):
        found = {index: free.pop(index) for index in _within(block.bbox, free)}
        block.text_item_indices = sorted([*block.text_item_indices, *found])
        centres = {index: Box.of(page.text_items[index]).centre for index in block.text_item_indices if block.rows}
        for row in filter(None, [block.header, *(block.rows or ())]):
            boxes = [Box.of(cell.bbox) for cell in row if cell.bbox]
            top, bottom = min((box.top for box in boxes), default=0), max((box.bottom for box in boxes), default=0)
            in_row = {index: centre for index, centre in centres.items() if top <= centre[1] <= bottom}
            for cell in row:
                found = _within(cell.bbox, in_row)
                is_same = _letters(_MARKDOWN.sub(r"\1", cell.text)) == _letters(
                    *(page.text_items[at].text for at in found)
                )
                cell.text_item_indices = found * is_same  # or an item was cut between two cells


def _within(rect: AnnotationRect | None, centres: dict[int, tuple[float, float]]) -> list[int]:
    return [
        index for box in map(Box.of, filter(None, [rect])) for index, centre in centres.items() if box.holds(*centre)
    ]


def _letters(*texts: str) -> list[str]:
    return sorted(filter(str.isalnum, "".join(texts)))


def _runs(page: ParsedPage, words: Container[str]) -> Iterator[_Run]:
    run: _Run | None = None
    for block in page.blocks or ():
        items = [page.text_items[index] for index in block.text_item_indices]
        for before, raised in _RAISED.findall(block.text or ""):  # or 10⁶ would read as 106
            for item in items:
                item.text = item.text.replace(before + raised, f"{before}^{raised}", 1)
        if not (lines := lines_of(items)):
            continue
        is_prose = any(line.text[0].islower() or not line.text[0].isascii() for line in lines[1:])
        column = max(page.width / 4, *(line.width for line in lines))
        if run and block.kind in ("paragraph", "code") and _goes_on(run, lines[0], column):
            run.lines.append(lines.pop(0))
            run.kind = "paragraph" if run.kind == "code" else run.kind
        else:
            yield from filter(None, [run])
            run = _Run(block.kind, [lines.pop(0)], block.level or 0, block.marker or "")
        if block.kind == "table":
            run.lines, run.table = [*run.lines, *lines], _table(page, block, words)
        elif any(item.rotation for item in items) and block.text:
            run.lines = [run.lines[0]._replace(cells=[_MARKDOWN.sub(r"\1", block.text)])]
        else:
            for line in lines:
                if run.kind in ("heading", "code") or wraps(run.lines[-1], line, column, is_prose):
                    run.lines.append(line)
                else:
                    yield run
                    run = _Run("paragraph", [line])
    yield from filter(None, [run])


def _goes_on(run: _Run, line: Line, column: float) -> bool:
    """liteparse ends a block in mid-sentence where the typeface changes, and at the foot of a column."""
    last = run.lines[-1]
    column = max(column, *(other.width for other in run.lines))
    is_next = line.box.top - last.box.bottom < 0.8 * last.size and 0.75 < line.size / max(last.size, 1) < 1.33
    is_full = last.width > 0.9 * column and last.text.count(" ") > 6
    is_open = (line.text[0].islower() or is_full) and not SENTENCE_END.search(last.text[-2:])
    is_text = run.kind in ("paragraph", "list_item") or (run.kind == "code" and is_full and not run.lines[1:])
    return is_text and is_next and is_open and wraps(last, line, column, True)


def _table(page: ParsedPage, block: LayoutBlock, words: Container[str]) -> Table:
    cells = [row for row in [block.header, *(block.rows or ())] if row]

    def text_in(cell: LayoutCell) -> str:
        if not cell.text_item_indices:
            return _MARKDOWN.sub(r"\1", cell.text)
        lines = lines_of(page.text_items[index] for index in cell.text_item_indices)
        return joined([line.text for line in lines], words).removesuffix(" ...")

    rows = [texts for row in cells if any(texts := [text_in(cell) for cell in row])]
    # Two columns with nothing to mark a header are names and their values, as on an invoice.
    return Table(rows, 0 if not block.header and max(map(len, rows), default=0) == 2 else None)


def _with_stray_rows(runs: list[_Run]) -> list[_Run]:
    """A header or a total that stands apart from its table, with a cell for each column, is a row of it."""
    kept: list[_Run] = []
    for run in runs:
        above = kept[-1] if kept else None
        if above:
            upper, lower = _rows(above), _rows(run)
            is_near = run.lines[0].box.top - above.lines[-1].box.bottom < 1.5 * run.lines[0].size
            if is_near and upper and lower and len(upper[-1]) == len(lower[0]) > 2 and not (above.table and run.table):
                above.kind, above.table, above.lines = "table", Table(upper + lower), above.lines + run.lines
                continue
        kept.append(run)
    return kept


def _rows(run: _Run) -> list[list[str]]:
    return run.table.rows if run.table else [run.lines[0].cells] * (len(run.lines) == 1)


def _with_figures_named(runs: list[_Run]) -> list[_Run]:
    """A figure on a line of its own, large or on a receipt, belongs to the nearer of the short lines around it."""
    kept = []
    for at, run in enumerate(runs):
        if run.table or run.lines[1:] or not _FIGURE.fullmatch((line := run.lines[0]).text) or line.text.isdecimal():
            kept.append(run)
            continue
        # In even spacing, the line above is the nearer.
        above = [(line.box.top - other.lines[-1].box.bottom, other) for other in runs[at - 1 : at] if at]
        below = [(other.lines[0].box.top - line.box.bottom + line.size / 4, other) for other in runs[at + 1 : at + 2]]
        gap, nearest = min(above + below, key=lambda pair: abs(pair[0]), default=(0, run))
        if abs(gap) < 1.5 * line.size and nearest is not run and _is_label(nearest):
            nearest.figures.append(line.text)
        else:
            kept.append(_Run("paragraph", run.lines))
    return kept


def _is_label(run: _Run) -> bool:
    text = run.lines[0].text
    is_short = len(run.lines) == len(run.lines[0].cells) == 1 and len(text) < 60 and not text.endswith(".")
    return is_short and not (run.table or run.figures or _AMOUNT.search(text)) and any(map(str.isalpha, text))


def _block(run: _Run, words: Container[str]) -> Block:
    if run.table:
        return run.table
    if run.kind == "code" and run.lines[1:]:
        return Paragraph("\n".join(["```", *(line.text for line in run.lines), "```"]))
    text = joined([line.text for line in run.lines], words)
    if run.figures:
        return Field(text, run.figures[0])
    if run.kind == "heading" and not text.endswith((".", ",", ";")):
        return Heading(text, run.level or 1)
    if run.kind == "list_item" and text.startswith(run.marker) and run.marker not in (TICKED, UNTICKED, ""):
        return Item(text.removeprefix(run.marker), run.marker if any(map(str.isalnum, run.marker)) else "-", run.level)
    return Paragraph(text if run.lines[1:] else _apart(run.lines[0].cells))


def _apart(cells: list[str]) -> str:
    """A wide gap sets a value apart from its name, or one entry from the next."""
    text = cells[0]
    for cell in cells[1:]:
        is_name = len(cells) == 2 and ":" not in text + cell and any(map(str.isdigit, cell))
        text += (" " if text[-1] in ":." or not any(map(str.isalpha, text)) else ": " if is_name else "; ") + cell
    return text


def _without_footnotes(runs: list[_Run]) -> int:
    """How many runs come before those in smaller type at the foot of the page."""
    usual = median([line.size for run in runs for line in run.lines] or [0])
    small = (at for at in range(len(runs), 0, -1) if runs[at - 1].table or runs[at - 1].lines[0].size > 0.93 * usual)
    return next(small, 0)


def _with_unclaimed(page: ParsedPage, runs: list[_Run]) -> list[_Run]:
    """Text that liteparse put in no block, each line where it stands."""
    used = {index for block in page.blocks or () for index in block.text_item_indices}
    for line in lines_of(item for index, item in enumerate(page.text_items) if index not in used):
        place = next((at for at, run in enumerate(runs) if run.lines[0].box.top > line.box.top), len(runs))
        runs.insert(place, _Run("paragraph", [line]))
    return runs


def _with_captions(runs: list[_Run]) -> list[_Run]:
    """A line such as "Table 2.1: Prices", above a table or else below it, is its caption."""
    for at, run in enumerate(runs):
        beside = (other for other in runs[max(at - 1, 0) : at + 2] if other.kind in ("paragraph", "heading"))
        captions = (other for other in beside if len(other.lines) < 3 and _CAPTION.match(other.lines[0].text))
        if run.table and (caption := next(captions, None)):
            run.table, caption.kind = (
                run.table._replace(caption=joined([line.text for line in caption.lines])),
                "caption",
            )
    return [run for run in runs if run.kind != "caption"]
