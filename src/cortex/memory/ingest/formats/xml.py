"""XML, RSS and Atom, through lxml. An element of data is a row of named values, and prose is paragraphs."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import cast

from lxml import etree
from lxml.etree import _Element

from cortex.memory.ingest.formats import plain
from cortex.memory.ingest.formats.blocks import Block, Field, Heading, Paragraph, flat, text_of
from cortex.memory.ingest.formats.fields import Fields, flatten, sentence, shortened
from cortex.memory.ingest.formats.labels import Metadata, label_for, one_line
from cortex.memory.ingest.formats.package import tree_of
from cortex.memory.ingest.formats.rows import Rows
from cortex.memory.ingest.formats.skip import holds_private_key
from cortex.memory.ingest.formats.source import Found, Source
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document

_FEEDS = ("rss", "feed", "RDF")
_BODIES = ("encoded", "content", "description", "summary")  # of a feed's entry, the fullest first
_NAMING = ("name", "title", "id")
_HTML = re.compile(r"</(?:p|a|div|b|li|span|strong|em)>|<br\b")


def read(source: Source) -> Found:
    root = _parsed(source)
    if root is None:
        yield from plain.read(source)
    elif _is_mostly_prose(root):
        text = text_of(_prose(root, 0))
        yield Document(text, label_for(source.name, text, Metadata()))
    else:
        is_feed = _name(root) in _FEEDS
        rows = Rows(source.name, lambda: (fields for _, fields, _ in _records(root, None)))
        for element, fields, within in _records(root, None):
            yield rows.document(_as_entry(fields) if is_feed else fields, cast(int, element.sourceline), caption=within)


def _parsed(source: Source) -> _Element | None:
    """None for what is better read as plain text: a file that is broken or vast, or that may not be stored."""
    if source.data.count(b"<") > LOCK.formats.tags or holds_private_key(source.utf8):
        return None
    try:
        return tree_of(re.sub(rb"\A(?:\xef\xbb\xbf)?\s*(?:<\?xml[^<>]*>)?", b"", source.utf8, count=1))
    except etree.XMLSyntaxError:
        return None


def _records(element: _Element, within: str | None) -> Iterator[tuple[_Element, Fields, str | None]]:
    """Children that repeat and have fields of their own are records. Each is captioned by what it stands in."""
    repeated = list(_repeated(element))
    if fields := flatten(_values(element, set(repeated))):
        yield element, fields, within
    name = next(filter(None, map(fields.get, _NAMING)), None)
    for child in repeated:
        yield from _records(child, one_line(" › ".join(filter(None, [name or within, _name(child)]))))


def _repeated(element: _Element) -> Iterator[_Element]:
    counts = Counter(child.tag for child in element)
    for child in element.iterchildren("*"):
        is_record = counts[child.tag] > 1 and (len(child) or len(child.attrib) > 1) and not _is_mixed(child)
        yield from [child] if is_record or (_name(child) in ("item", "entry") and len(child)) else _repeated(child)


def _values(element: _Element, leaving: set[_Element]) -> dict[str, object]:
    values: dict[str, list[object]] = {etree.QName(name).localname: [value] for name, value in element.items()}
    for child in () if _is_mixed(element) else (child for child in element if child not in leaving):
        inner = _values(child, leaving) if isinstance(child.tag, str) else {"": child.text}
        values.setdefault(_name(child), []).append(inner[""] if list(inner) == [""] else inner)
    if _is_mixed(element) or not len(element):
        values[""] = [_text(element)]
    return {shortened(name): each[0] if len(each) == 1 else each for name, each in values.items()}


def _as_entry(fields: Fields) -> Fields:
    fields = {name.removesuffix("."): value for name, value in fields.items() if not name.endswith(".type")}
    body = next((name for name in _BODIES if name in fields), None)
    renamed = {
        body: "text",
        "creator": "author",
        "guid": "id",
        "updated": "updated" if "published" in fields else "date",
    }
    return {renamed.get(name, name): value for name, value in fields.items()}


def _prose(element: _Element, depth: int) -> Iterator[Block]:
    """As in DocBook or TEI: an element with words of its own is a paragraph, and one called a title is a heading."""
    yield Field(_name(element), sentence((etree.QName(name).localname, str(value)) for name, value in element.items()))
    if _is_mixed(element) or not len(element):
        is_title = _name(element) in ("title", "head")
        yield Heading(_text(element), max(depth, 1)) if is_title else Paragraph(_text(element))
    else:
        yield from (block for child in element.iterchildren("*") for block in _prose(child, depth + 1))


def _is_mostly_prose(root: _Element) -> bool:
    """In data, words only ever fill an element. In prose they also run on after one."""
    between = sum(len((element.tail or "").strip()) for element in root.iter("*"))
    texts = chain(root.itertext(), (value for element in root.iter("*") for value in element.values()))
    return _name(root) not in _FEEDS and 10 * between > sum(len(str(text).strip()) for text in texts)


def _is_mixed(element: _Element) -> bool:
    return len(element) > 0 and any((text or "").strip() for text in (element.text, *(child.tail for child in element)))


def _text(element: _Element) -> str:
    text = "".join(map(str, element.itertext()))
    if not _HTML.search(text):
        return flat(text)
    from cortex.memory.ingest.formats import html

    return html.text_of(html.parse(text))


def _name(element: _Element) -> str:
    return etree.QName(element).localname if isinstance(element.tag, str) else "comment"
