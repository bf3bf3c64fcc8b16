"""Finds running headers and footers. liteparse's own search for them also takes the rows at the top of a table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from liteparse.types import ParsedPage

from cortex.memory.ingest.formats.blocks import without_page_number
from cortex.memory.ingest.formats.pdf.lines import Line, lines_of
from cortex.memory.ingest.formats.pdf.page import Box

_MARGIN = 0.12  # of a page's height
_MOST_LINES, _MOST_CELLS = 4, 3
_GAP = 0.8  # in lines' heights: what sets the last of them apart from the text
_BARE_NUMBER = re.compile(r"[-–— ]*(\d{1,5})(?: ?/ ?\d+)?[-–— ]*")
_AMOUNT = re.compile(r"[$€£¥]|\d[.,]\d\d(?![\d.])")  # each invoice of a batch may end with the same total


def take_margins(pages: Sequence[ParsedPage]) -> Iterator[tuple[list[str], list[str]]]:
    """Each page's header and footer, without its number. Their items are emptied."""
    ends = [(_outermost(page, is_top=True), _outermost(page, is_top=False)) for page in pages]
    repeats = Counter(
        key
        for page, (top, foot) in zip(pages, ends, strict=True)
        for key in {_key(page, cell) for line in (*top, *foot) for cell in line.cells}
    )
    for page, both in zip(pages, ends, strict=True):
        header, footer = ([line for line in lines if _is_running(page, line, repeats)] for lines in both)
        for item in page.text_items:
            if any(line.box.holds(*Box.of(item).centre) for line in (*header, *footer)):
                item.text = ""
        yield _words(page, header), _words(page, footer[::-1])


def _outermost(page: ParsedPage, is_top: bool) -> list[Line]:
    """The lines in a margin that stand apart from the rest, from the edge inwards."""

    def inset(box: Box) -> float:
        return box.top if is_top else page.height - box.bottom

    near = (item for item in page.text_items if inset(Box.of(item)) < 2 * _MARGIN * page.height)
    lines, count = lines_of(sorted(near, key=lambda item: inset(Box.of(item)))), 0
    for at, line in enumerate(lines[:_MOST_LINES]):
        if inset(line.box) > _MARGIN * page.height or len(line.cells) > _MOST_CELLS:
            break
        if at + 1 == len(lines):
            return lines
        gap = inset(lines[at + 1].box) - inset(line.box) - line.size
        is_row = len(lines[at + 1].cells) == len(line.cells) > 1
        count = at + 1 if gap > _GAP * line.size * (2 if is_row else 1) else count
    return lines[:count]


def _is_running(page: ParsedPage, line: Line, repeats: Counter[str | int]) -> bool:
    """It is the page's number, stands beside that, or is on other pages word for word."""
    keys = [_key(page, cell) for cell in line.cells]
    if keys == [0] or "" in keys or any(isinstance(key, int) and repeats[key] > 1 for key in keys):
        return not _AMOUNT.search(line.text)
    is_title = line.size > 1.15 * median(item.height for item in page.text_items)  # slides may share one
    is_repeated = all(repeats[key] > 1 for key in keys) or without_page_number(line.text) != line.text
    return is_repeated and not is_title and not _AMOUNT.search(line.text)


def _key(page: ParsedPage, cell: str) -> str | int:
    """What is the same from page to page: its words, or how far a bare number is behind the page's own."""
    number = _BARE_NUMBER.fullmatch(cell)
    return (
        page.page_num - int(number[1]) if number and int(number[1]) <= page.page_num + 1 else without_page_number(cell)
    )


def _words(page: ParsedPage, lines: list[Line]) -> list[str]:
    return [key for line in lines for cell in line.cells if isinstance(key := _key(page, cell), str) and key]
