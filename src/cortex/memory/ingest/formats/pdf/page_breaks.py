"""Mends what a page break cuts, a sentence or a table, and drops the repeats of running headers and footers."""

from collections import deque
from collections.abc import Iterable, Iterator

from cortex.memory.ingest.formats import tables
from cortex.memory.ingest.formats.blocks import Field, Item, Paragraph, Table
from cortex.memory.ingest.formats.pdf.lines import SENTENCE_END, joined
from cortex.memory.ingest.formats.pdf.page import Page
from cortex.memory.text.sentences import sentence_spans

_PROSE_CHARACTERS = 60


def across_pages(pages: Iterable[Page]) -> Iterator[Page]:
    seen, above = deque[list[str]](maxlen=2), None  # left and right pages may differ
    for page in pages:
        if above:
            if above.body and page.body and above.is_ocr == page.is_ocr:
                _mend(above, page)
            yield _with_margins(above, seen)
        above = page
    if above:
        yield _with_margins(above, seen)


def _mend(above: Page, page: Page) -> None:
    last, first = above.blocks[above.body[-1]], page.blocks[0]
    if isinstance(last, Table) and isinstance(first, Table):
        page.blocks[0] = _continued(last, first)
    elif isinstance(last, Paragraph | Item) and isinstance(first, Paragraph) and _runs_on(last.text, first.text):
        end = sentence_spans(first.text)[0][1]
        above.blocks[above.body[-1]] = last._replace(text=joined([last.text, first.text[:end]]))
        page.blocks[0] = Paragraph(first.text[end:].lstrip())


def _runs_on(text: str, following: str) -> bool:
    if len(text) < _PROSE_CHARACTERS or not following or SENTENCE_END.search(text[-2:]) or "\n" in text + following:
        return False
    return following[0].islower() or (text.rpartition(" ")[2].islower() and "." in following)


def _continued(above: Table, table: Table) -> Table:
    """With the header of the last page's table, if it has as many columns and none of its own."""
    rows = [row for row in above.rows if any(row)]
    header = tables.header_of(rows, above.header_rows)
    if not (header and table.rows) or len(rows[-1]) != len(table.rows[0]) or table.rows[0] == rows[header.start]:
        return table
    if table.rows[1:] and tables.heads_figures(table.rows[0], table.rows[1]):
        return table
    return Table([*rows[header.start : header.stop], *table.rows], len(header))


def _with_margins(page: Page, seen: deque[list[str]]) -> Page:
    header, footer = (
        "; ".join(text for text in texts if not any(text in earlier for earlier in seen))
        for texts in (page.header, page.footer)
    )
    seen.append([*page.header, *page.footer])
    page.blocks = [Field("Page header", header), *page.blocks, Field("Page footer", footer)]
    return page
