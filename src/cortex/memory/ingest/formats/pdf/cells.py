"""Reads the cells of a table that liteparse has found."""

from collections.abc import Container, Iterator

from liteparse.types import LayoutBlock, LayoutCell, ParsedPage, TextItem

from cortex.memory.ingest.formats.blocks import TICKED, UNTICKED, Table
from cortex.memory.ingest.formats.pdf.items import without_markdown
from cortex.memory.ingest.formats.pdf.lines import is_beside, joined, lines_of
from cortex.memory.ingest.formats.tables import kind_of


def table_of(page: ParsedPage, block: LayoutBlock, words: Container[str]) -> Table:
    cells = filter(None, [block.header, *(block.rows or ())])
    rows = [texts for at, row in enumerate(cells) for texts in _rows(page, row, not at, words) if any(texts)]
    if rows and all(cell.endswith(":") for cell in rows[0]):  # "Bill to:" beside "Ship to:"
        return Table(rows, 1)
    if rows and any(cell.startswith((TICKED, UNTICKED)) for cell in rows[0]):  # a form's questions
        return Table(rows, 0)
    # Two columns with nothing to mark a header are names and their values, as on an invoice.
    return Table(rows, 0 if not block.header and max(map(len, rows), default=0) == 2 else None)


def _rows(page: ParsedPage, row: list[LayoutCell], is_first: bool, words: Container[str]) -> Iterator[list[str]]:
    """liteparse takes a row with empty cells, as on a bank statement, for the wrapped rest of the one above it.

    So a further line that has a figure and anything else is a row of its own.
    """
    items = [[page.text_items[index] for index in cell.text_item_indices] for cell in row]
    if any(cell.text and not own for cell, own in zip(row, items, strict=True)):
        yield [_text(own, words) if own else without_markdown(cell.text) for cell, own in zip(row, items, strict=True)]
        return
    held: list[list[TextItem]] = [[] for _ in row]
    has_figure = False
    for line in _lines(items):
        texts = ["".join(item.text for item in cell).strip() for cell in line if cell]
        is_figures = any(kind_of(text) in ("number", "date") for text in texts)
        if is_figures and len(texts) > 1 and any(held) and (has_figure or (is_first and sum(map(bool, held)) > 1)):
            yield [_text(cell, words) for cell in held]
            held = [[] for _ in row]
        held, has_figure = [above + cell for above, cell in zip(held, line, strict=True)], has_figure or is_figures
    yield [_text(cell, words) for cell in held]


def _lines(cells: list[list[TextItem]]) -> Iterator[list[list[TextItem]]]:
    """The same cells, a printed line at a time."""
    placed = sorted(((item, at) for at, cell in enumerate(cells) for item in cell), key=lambda pair: pair[0].y)
    while placed:
        count = next(
            (at for at, (item, _) in enumerate(placed) if at and not is_beside(item, placed[0][0])), len(placed)
        )
        line, placed = placed[:count], placed[count:]
        yield [[item for item, at in line if at == column] for column in range(len(cells))]


def _text(items: list[TextItem], words: Container[str]) -> str:
    return joined([line.text for line in lines_of(items)], words).removesuffix(" ...")
