"""Web pages, through selectolax: the text that a reader sees, without the site's furniture."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from cortex.memory.ingest.formats.blocks import TICKED, UNTICKED, Table, paragraphs_of
from cortex.memory.ingest.formats.labels import Metadata, label_for
from cortex.memory.ingest.formats.source import TRASHED, Found, Source, UnreadableError, check_tags, decode
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Unread

_UNSEEN = (
    "script, style, template, noscript, iframe, object, svg, canvas, video, audio, select, button:not([aria-expanded]),"
    "del, rt, rp, annotation, dialog:not([open]), [hidden]:not([hidden=until-found]), [aria-hidden=true],"
    "[style*='display:none' i], [style*='display: none' i], [style*='visibility:hidden' i],"
    "[style*='visibility: hidden' i], .sr-only, .visually-hidden, a.headerlink,"
    "nav, [role=navigation], [role=search], [role=banner], [role=contentinfo],"
    ".navbar, .navheader, .navfooter, .breadcrumb, .breadcrumbs, .sphinxsidebar"
)
_TRASHED_IN_KEEP = "body > .note > .heading .trashed"
_CONTENT = "main, [role=main]"
_BLOCKS = (
    "address, article, aside, blockquote, caption, center, dd, details, div, dl, dt, fieldset, figcaption, "
    "figure, footer, form, h1, h2, h3, h4, h5, h6, header, hr, legend, li, main, ol, p, pre, section, "
    "summary, table, td, th, ul"
)
_DATES = ("article:published_time", "date", "dc.date", "dcterms.date", "dcterms.created", "datepublished")
_LAYOUT = "table, h1, h2, h3"
_WIDEST_SPAN = 50
_REPEATED = 1000  # characters of a cell that are repeated where it spans

# Noncharacters stand for the white space that must outlive the collapsing of the rest.
_PARAGRAPH, _LINE, _SPACE, _TAB = "\ufdd0\ufdd1\ufdd2\ufdd3"
_SELF_CLOSED = re.compile(r"<(title|script|style|a|div|span|iframe|textarea)(\s[^<>]*)?/>")
_NESTING = re.compile(
    r"<(/?)(?:div|section|blockquote|ul|ol|dl|table|span|center|article|font|h\d|pre|\w+-)\b", re.IGNORECASE
)


def read(source: Source) -> Found:
    page = parse(markup_of(source.data))
    if page.css_first(_TRASHED_IN_KEEP):
        yield Unread(TRASHED)
        return
    metadata = _metadata(page)
    text = text_of(page)
    yield Document(text, label_for(source.name, text, metadata))


def markup_of(data: bytes) -> str:
    declared = re.search(rb"""(?:charset|encoding)\s*=\s*["']?([\w-]+)""", data[:1024], re.IGNORECASE)
    return decode(data, declared[1].decode() if declared else None)


def parse(markup: str) -> LexborHTMLParser:
    check_tags(tags := markup.count("<"))
    if tags > LOCK.formats.html_depth:
        _refuse_if_deep(markup)
    # XHTML may close any element with "/>". Read as HTML, a <title/> would swallow the page.
    return LexborHTMLParser(_SELF_CLOSED.sub(r"<\1\2></\1>", markup))


def text_of(page: LexborHTMLParser) -> str:
    """Paragraphs apart, headings as in Markdown, and table rows with their column names. Uses the page up."""
    body = page.body
    if body is None:
        return ""
    for node in reversed(body.css(_UNSEEN)):
        # Pages hide their whole content while a dialog is open, or until a script has run.
        if node.tag != "body" and not node.css_first(_CONTENT):
            node.decompose()
    if body.css_first(_CONTENT):
        for node in reversed(body.css("body > header, body > footer, body > div > footer")):
            if not node.css_first("h1, main, [role=main]"):
                node.decompose()
    _mark_inline(body)
    for node in body.css(_BLOCKS):
        node.insert_before(_PARAGRAPH)
        node.insert_after(_PARAGRAPH)
    for table in [table for table in body.css("table") if _holds_data(table)]:
        table.replace_with(_PARAGRAPH.join(_table(table)))
    for node in reversed(body.css("h1, h2, h3, h4, h5, h6")):
        heading = _flat(node)
        node.replace_with(f"{'#' * int(str(node.tag)[1])} {heading}" if heading else "")
    for node in reversed(body.css("pre")):
        code = node.text().strip("\n").replace(_PARAGRAPH, "")
        node.replace_with(code.replace("\n", _LINE).replace(" ", _SPACE).replace("\t", _TAB))
    return _laid_out(body.text())


def _mark_inline(body: LexborNode) -> None:
    for node in body.css("br"):
        node.insert_before(_LINE)
    for node in body.css("sup"):
        if re.match(r"[-−]?\d", node.text()):  # Or 10<sup>6</sup> would read as 106.
            node.insert_before("^")
    for node in body.css("input[type=checkbox], input[type=radio]"):
        node.insert_before(f" {TICKED if 'checked' in node.attributes else UNTICKED} ")
    for node in body.css("s, strike, [style*='line-through' i]"):
        node.insert_before("~~")
        node.insert_after("~~")


def _laid_out(marked: str) -> str:
    text = " ".join(marked.replace("\xad", "").split()).replace(f" {_LINE}", _LINE).replace(f"{_LINE} ", _LINE)
    paragraphs = (paragraph.strip(f" {_LINE}") for paragraph in text.split(_PARAGRAPH))
    return "\n\n".join(filter(None, paragraphs)).replace(_LINE, "\n").replace(_SPACE, " ").replace(_TAB, "\t")


def _flat(node: LexborNode) -> str:
    return " ".join(node.text().replace(_PARAGRAPH, " ").replace(_LINE, " ").split())


def _holds_data(table: LexborNode) -> bool:
    """Mails and old pages also use tables to lay out ordinary text."""
    inside = (child.css_first(_LAYOUT) for child in table.iter())
    return table.attributes.get("role") != "presentation" and not any(inside) and bool(table.css_first("tr > * + *"))


def _table(table: LexborNode) -> Iterator[str]:
    rows = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in table.css("tr")]
    rows = list(filter(None, rows))
    header_rows = next((at for at, row in enumerate(rows) if not all(map(_is_heading, row))), 1)
    grid = list(_grid(rows, header_rows))
    names_on_left = all(len(row) == 2 and _is_heading(row[0]) for row in rows if len(row) > 1)
    is_marked = any(len(set(row)) > 1 for row in grid[:header_rows])
    caption = " ".join(map(_flat, table.css("caption")))
    return paragraphs_of(Table(grid, header_rows if is_marked else 0 if names_on_left else None, caption))


def _is_heading(cell: LexborNode) -> bool:
    if cell.tag == "th" or not (text := _flat(cell)):
        return True
    bold = cell.css_first("b, strong")
    return bold is not None and _flat(bold) == text


def _grid(rows: list[list[LexborNode]], header_rows: int) -> Iterator[list[str]]:
    """Cells in their true columns. One that spans rows is repeated in each; one that spans columns, in the header."""
    hanging: dict[int, tuple[str, int]] = {}  # By column: a text, and the last row that it reaches.
    for at, row in enumerate(rows):
        texts: list[str] = []
        for cell in [*row, None]:
            while (above := hanging.get(len(texts))) and above[1] >= at:
                texts.append(above[0])
            if cell is not None:
                text, last_row = _flat(cell), at + _span(cell, "rowspan") - 1
                for offset in range(_span(cell, "colspan")):
                    texts.append(text if offset == 0 else text[:_REPEATED] if at < header_rows else "")
                    hanging[len(texts) - 1] = texts[-1][:_REPEATED], last_row
        yield texts


def _span(cell: LexborNode, attribute: str) -> int:
    value = cell.attributes.get(attribute) or ""
    return min(max(int(value[:4]), 1), _WIDEST_SPAN) if value.isdecimal() else 1


def _metadata(page: LexborHTMLParser) -> Metadata:
    metas = {}
    for meta in page.css("meta[content]"):
        attributes = meta.attributes
        name = attributes.get("name") or attributes.get("property") or attributes.get("itemprop") or ""
        metas[name.lower()] = attributes["content"]
    title = page.css_first("head > title")
    time = next(filter(None, map(metas.get, _DATES)), None)
    return Metadata(title.text() if title else None, metas.get("author"), time)


def _refuse_if_deep(markup: str) -> None:
    depth = 0
    for tag in _NESTING.finditer(markup):
        depth = max(depth - 1, 0) if tag[1] else depth + 1
        if depth > LOCK.formats.html_depth:
            raise UnreadableError(f"has elements nested more than {LOCK.formats.html_depth:,} deep")
