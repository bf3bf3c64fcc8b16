"""Ties liteparse's blocks and cells to the items of text that they were read from, which it often leaves out."""

import re
from itertools import pairwise

from liteparse.types import AnnotationRect, LayoutBlock, LayoutCell, ParsedPage, TextItem

from cortex.memory.ingest.formats.pdf.page import Box

_MARKDOWN = re.compile(r"\\([^\w\s]|_)|\*+|`|</?su[bp]>")
_OPENING = 40  # letters that are compared, to see that an order is liteparse's own


def link_items(page: ParsedPage) -> None:
    """An item that no block has belongs to the one in which it lies."""
    linked = {index for block in page.blocks or () for index in block.text_item_indices}
    centres = {index: Box.of(item).centre for index, item in enumerate(page.text_items)}
    free = {index: centre for index, centre in centres.items() if index not in linked}
    for block in (block for block in page.blocks or () if block.kind not in ("figure", "rule")):
        box = block.bbox and Box.of(block.bbox)
        found = {index: free.pop(index) for index, centre in list(free.items()) if box and box.holds(*centre)}
        block.text_item_indices = sorted([*block.text_item_indices, *found])
        rows = [row for row in [block.header, *(block.rows or ())] if row and any(cell.bbox for cell in row)]
        tops = [min(cell.bbox.y for cell in row if cell.bbox) for row in rows]
        for row, (top, bottom) in zip(rows, pairwise([*tops, page.height]), strict=False):
            indices = [index for index in block.text_item_indices if top <= centres[index][1] < bottom]
            _link_row(page, row, indices)
            if len(indices) == 1 and sum(bool(cell.text) for cell in row) > 2 and row is block.header:
                block.header = None  # it is the last line of a paragraph, cut up to fit the columns
                block.text_item_indices.remove(indices[0])


def in_reading_order(page: ParsedPage, block: LayoutBlock) -> list[TextItem]:
    """Its indices run down the page, even if it goes on in the next column."""
    items = [page.text_items[index] for index in block.text_item_indices]
    wide = [Box.of(item) for item in items if item.width > page.width / 5]
    starts = [box.left - 1 for box in wide if not any(other.left < box.left < other.right for other in wide)]
    if block.text and starts and max(starts) - min(starts) > page.width / 5:
        by_column = sorted(items, key=lambda item: sum(start <= item.x for start in starts))
        own, theirs = (
            "".join(filter(str.isalpha, text))
            for text in ("".join(item.text for item in by_column), without_markdown(block.text))
        )
        if (
            own[:_OPENING] == theirs[:_OPENING]
            and own[-_OPENING:] == theirs[-_OPENING:]
            and (own == theirs or len(wide) > 4)
        ):
            return by_column
    return items


def without_markdown(text: str) -> str:
    """liteparse's own text, for where the items cannot be used."""
    return _MARKDOWN.sub(r"\1", text)


def _link_row(page: ParsedPage, row: list[LayoutCell], indices: list[int]) -> None:
    """A cell's box may cover only its first line, so each item goes to the nearest cell that has its words."""
    found: list[list[int]] = [[] for _ in row]
    texts = ["".join(filter(str.isalnum, cell.text)) for cell in row]
    for index in indices:
        item = page.text_items[index]
        words, middle = "".join(filter(str.isalnum, item.text)), item.x + item.width / 2
        having = [at for at, text in enumerate(texts) if words in text] or range(len(row))
        found[min(having, key=lambda at: _distance(row[at].bbox, middle, page.width))].append(index)
    for cell, own in zip(row, found, strict=True):
        theirs = "".join(page.text_items[index].text for index in own)
        is_whole = _letters(without_markdown(cell.text)) == _letters(theirs)  # or an item was cut between two cells
        cell.text_item_indices = own if is_whole else []


def _distance(rect: AnnotationRect | None, x: float, far: float) -> float:
    return max(rect.x - x, x - rect.x - rect.width, 0) if rect else far


def _letters(text: str) -> list[str]:
    return sorted(filter(str.isalnum, text))
