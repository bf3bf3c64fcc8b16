"""Finds running headers and footers. liteparse's own search for them also takes the rows at the top of a table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from liteparse.types import ParsedPage

from cortex.memory.ingest.formats.pdf.lines import Line, lines_of
from cortex.memory.ingest.formats.pdf.page import without_counters

_MARGIN = 0.12  # of a page's height
_MOST_LINES, _MOST_CELLS = 4, 3
_GAP = 0.8  # in lines' heights: what sets the last of them apart from the text


def take_margins(pages: Sequence[ParsedPage]) -> Iterator[tuple[list[str], list[str]]]:
    """Each page's header and footer, whose items are emptied."""
    ends = [(_outermost(page, is_top=True), _outermost(page, is_top=False)) for page in pages]
    repeats = Counter(
        key for top, foot in ends for key in {_key(cell) for line in (*top, *foot) for cell in line.cells}
    )
    for page, both in zip(pages, ends, strict=True):
        header, footer = ([line for line in lines if _is_running(page, line, repeats)] for lines in both)
        for item in page.text_items:
            if any(line.box.holds(item.x + item.width / 2, item.y + item.height / 2) for line in (*header, *footer)):
                item.text = ""
        yield [cell for line in header for cell in line.cells], [cell for line in footer[::-1] for cell in line.cells]


def _outermost(page: ParsedPage, is_top: bool) -> list[Line]:
    """The lines in a margin that stand apart from the rest, from the edge inwards."""

    def inset(top: float, bottom: float) -> float:
        return top if is_top else page.height - bottom

    near = (item for item in page.text_items if inset(item.y, item.y + item.height) < 2 * _MARGIN * page.height)
    lines = lines_of(sorted(near, key=lambda item: inset(item.y, item.y + item.height)))
    count = 0
    for at, line in enumerate(lines[:_MOST_LINES]):
        if inset(line.box.top, line.box.bottom) > _MARGIN * page.height or len(line.cells) > _MOST_CELLS:
            break
        gaps = (
            max(other.box.top - line.box.bottom, line.box.top - other.box.bottom) for other in lines[at + 1 : at + 2]
        )
        is_row = any(len(other.cells) == len(line.cells) > 1 for other in lines[at + 1 : at + 2])
        count = at + 1 if all(gap > _GAP * line.size * (2 if is_row else 1) for gap in gaps) else count
    return lines[:count]


def _is_running(page: ParsedPage, line: Line, repeats: Counter[str]) -> bool:
    is_numbered = any(_is_counter(without_counters(cell, page.page_num)) for cell in (line.cells[0], line.cells[-1]))
    is_title = line.size > 1.15 * median(item.height for item in page.text_items)  # slides may share one
    return is_numbered or (not is_title and all(repeats[_key(cell)] > 1 for cell in line.cells))


def _is_counter(text: str) -> bool:
    """A number alone, or as in "Page 3 of 9". One that is not joined to a second may be a chapter's."""
    return re.fullmatch(r"\W*#\W*|\D{0,8}# ?(?:/|\w{1,3}) ?[#\d]+", text) is not None


def _key(text: str) -> str:
    return re.sub(r"\d+", "#", text)
