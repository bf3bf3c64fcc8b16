"""Turns liteparse's blocks into Cortex's. It decides their order and their kinds, and the words come from its items."""

import re
from collections.abc import Container, Iterator, Sequence
from statistics import median

from liteparse.types import ParsedPage

from cortex.memory.ingest.formats.blocks import TICKED, UNTICKED, Block, Field, Heading, Item, Paragraph
from cortex.memory.ingest.formats.pdf import marks
from cortex.memory.ingest.formats.pdf.cells import table_of
from cortex.memory.ingest.formats.pdf.grouping import Run, regrouped
from cortex.memory.ingest.formats.pdf.items import in_reading_order, link_items, without_markdown
from cortex.memory.ingest.formats.pdf.lines import SENTENCE_END, Line, joined, lines_of, words_in, wraps
from cortex.memory.ingest.formats.pdf.margins import take_margins
from cortex.memory.ingest.formats.pdf.page import Page

_RAISED = re.compile(r"([^\s*>]{1,8})\**<sup>([-−]?\d+)</sup>")


def laid_out(pages: Sequence[ParsedPage]) -> Iterator[Page]:
    words = words_in(" ".join(item.text for page in pages for item in page.text_items))
    for page in pages:
        link_items(page)
    for page, (header, footer) in zip(pages, take_margins(pages), strict=True):
        marks.apply(page)
        runs = regrouped(_with_unclaimed(page, list(_runs(page, words))))
        comments = marks.comments(page)
        blocks = [*(_block(run, words) for run in runs), *marks.entries(page), *comments]
        yield Page(page.page_num, blocks, range(_without_footnotes(runs)), header, footer, comments)


def _runs(page: ParsedPage, words: Container[str]) -> Iterator[Run]:
    run: Run | None = None
    for block in page.blocks or ():
        items = in_reading_order(page, block)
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
            run = Run(block.kind, [lines.pop(0)], block.level or 0, block.marker or "")
        if block.kind == "table":
            run.lines, run.table = [*run.lines, *lines], table_of(page, block, words)
        elif any(item.rotation for item in items) and block.text:
            run.lines = [run.lines[0]._replace(cells=[without_markdown(block.text)])]
        else:
            for line in lines:
                if run.kind in ("heading", "code") or wraps(run.lines[-1], line, column, is_prose):
                    run.lines.append(line)
                else:
                    yield run
                    run = Run("paragraph", [line])
    yield from filter(None, [run])


def _goes_on(run: Run, line: Line, column: float) -> bool:
    """liteparse ends a block in mid-sentence where the typeface changes, and at the foot of a column."""
    last = run.lines[-1]
    column = max(column, *(other.width for other in run.lines))
    is_next = line.box.top - last.box.bottom < 0.8 * last.size and 0.75 < line.size / max(last.size, 1) < 1.33
    is_full = last.width > 0.9 * column and last.text.count(" ") > 6
    is_open = (line.text[0].islower() or is_full) and not SENTENCE_END.search(last.text[-2:])
    is_text = run.kind in ("paragraph", "list_item") or (run.kind == "code" and is_full and not run.lines[1:])
    return is_text and is_next and is_open and wraps(last, line, column, True)


def _block(run: Run, words: Container[str]) -> Block:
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


def _without_footnotes(runs: list[Run]) -> int:
    """How many runs come before those in smaller type at the foot of the page."""
    usual = median([line.size for run in runs for line in run.lines] or [0])
    small = (at for at in range(len(runs), 0, -1) if runs[at - 1].table or runs[at - 1].lines[0].size > 0.93 * usual)
    return next(small, 0)


def _with_unclaimed(page: ParsedPage, runs: list[Run]) -> list[Run]:
    """Text that liteparse put in no block, each line where it stands."""
    used = {index for block in page.blocks or () for index in block.text_item_indices}
    free = (item for index, item in enumerate(page.text_items) if index not in used)
    for line in lines_of(sorted(free, key=lambda item: item.y)):
        place = next((at for at, run in enumerate(runs) if run.lines[0].box.top > line.box.top), len(runs))
        runs.insert(place, Run("paragraph", [line]))
    return runs
