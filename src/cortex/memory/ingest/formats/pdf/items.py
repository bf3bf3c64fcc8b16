"""Ties liteparse's blocks and cells to the items of text that they were read from, which it often leaves out."""

import re

from liteparse.types import AnnotationRect, LayoutCell, ParsedPage

from cortex.memory.ingest.formats.pdf.page import Box

Centres = dict[int, tuple[float, float]]
"""Of items, by their indices."""

_MARKDOWN = re.compile(r"\\([^\w\s]|_)|\*+|`|</?su[bp]>")


def link_items(page: ParsedPage) -> None:
    """An item that no block has belongs to the one in which it lies."""
    linked = {index for block in page.blocks or () for index in block.text_item_indices}
    centres = {index: Box.of(item).centre for index, item in enumerate(page.text_items)}
    free = {index: centre for index, centre in centres.items() if index not in linked}
    for block in (block for block in page.blocks or () if block.kind not in ("figure", "rule")):
        found = {index: free.pop(index) for index in _within(block.bbox, free)}
        block.text_item_indices = sorted([*block.text_item_indices, *found])
        for row in filter(None, [block.header, *(block.rows or ())]):
            _link_row(page, row, {index: centres[index] for index in block.text_item_indices})


def without_markdown(text: str) -> str:
    """liteparse's own text, for where the items cannot be used."""
    return _MARKDOWN.sub(r"\1", text)


def _link_row(page: ParsedPage, row: list[LayoutCell], centres: Centres) -> None:
    boxes = [Box.of(cell.bbox) for cell in row if cell.bbox]
    top, bottom = min((box.top for box in boxes), default=0), max((box.bottom for box in boxes), default=0)
    in_row = {index: centre for index, centre in centres.items() if top <= centre[1] <= bottom}
    for cell in row:
        found = _within(cell.bbox, in_row)
        theirs = "".join(page.text_items[index].text for index in found)
        is_whole = _letters(without_markdown(cell.text)) == _letters(theirs)  # or an item was cut between two cells
        cell.text_item_indices = found if is_whole else []


def _within(rect: AnnotationRect | None, centres: Centres) -> list[int]:
    box = Box.of(rect) if rect else None
    return [index for index, centre in centres.items() if box and box.holds(*centre)]


def _letters(text: str) -> list[str]:
    return sorted(filter(str.isalnum, text))
