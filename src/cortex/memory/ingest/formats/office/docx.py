"""Word documents, as if all tracked changes were accepted, with their comments, page headers and footers."""

import re
from collections.abc import Iterator
from io import BytesIO
from zipfile import ZipFile

from lxml import etree

from cortex.memory.ingest.formats.blocks import comment, text_of
from cortex.memory.ingest.formats.isolation import isolated
from cortex.memory.ingest.formats.office.conversion import Converted, converted, documents, margins, repacked
from cortex.memory.ingest.formats.office.word_runs import NEEDS_REWRITING, rewrite, value_of
from cortex.memory.ingest.formats.package import office_metadata, open_package, tree_of
from cortex.memory.ingest.formats.source import Found, Source, UnreadableError
from cortex.memory.lock import LOCK

_BODY, _COMMENTS = "word/document.xml", "word/comments.xml"


def read(source: Source) -> Found:
    package = open_package(source)
    members = package.infolist()
    if sum(member.file_size for member in members if member.filename.endswith(".xml")) > LOCK.formats.docx_xml_bytes:
        raise UnreadableError(f"has over {LOCK.formats.docx_xml_bytes // 10**6} MB of markup; split it or save as PDF")
    yield from documents(source, isolated("a Word document", _converted, source.data), office_metadata(package))


def _converted(data: bytes) -> Converted:
    package = ZipFile(BytesIO(data))
    names = package.namelist()
    if _BODY in names and (_COMMENTS in names or NEEDS_REWRITING.search(package.read(_BODY))):
        rewrite(body := tree_of(package.read(_BODY)))
        if _COMMENTS in names:
            _insert_comments(body, tree_of(package.read(_COMMENTS)))
        data = repacked(package, {_BODY: etree.tostring(body)})
    found = converted(data, "docx")
    headers, footers = (margins(f"Page {kind}", _margin(package, kind)) for kind in ("header", "footer"))
    has_charts = any(name.startswith("word/charts/") for name in names)  # each has a workbook embedded
    return Converted([*headers, *found.blocks, *footers], found.pictures, () if has_charts else found.left_out)


def _insert_comments(body: etree._Element, comments: etree._Element) -> None:
    """Each after the paragraph that it is about. anydoc has none."""
    by_id = {value_of(each, "id"): each for each in comments.iter("{*}comment")}
    subjects: dict[str | None, str] = {}
    opened: set[str | None] = set()
    for element in body.iter("{*}commentRangeStart", "{*}commentRangeEnd", "{*}t"):
        if element.tag.endswith("}t"):
            subjects |= {key: subjects.get(key, "") + (element.text or "") for key in opened}
            opened = {key for key in opened if len(subjects[key]) < 100}
        elif element.tag.endswith("Start"):
            opened.add(value_of(element, "id"))
        else:
            opened.discard(value_of(element, "id"))
    for mark in reversed(list(body.iter("{*}commentReference"))):
        found, paragraph = by_id.get(key := value_of(mark, "id")), next(mark.iterancestors("{*}p"), None)
        if found is not None and paragraph is not None:
            paragraph.addnext(added := etree.Element(paragraph.tag))
            words = etree.SubElement(etree.SubElement(added, paragraph.tag[:-1] + "r"), paragraph.tag[:-1] + "t")
            said = " ".join(map(_words, found.iter("{*}p")))
            words.text = text_of([comment(said, value_of(found, "author"), subjects.get(key, ""))])


def _margin(package: ZipFile, kind: str) -> Iterator[str]:
    for name in sorted(name for name in package.namelist() if re.fullmatch(rf"word/{kind}\d*\.xml", name)):
        for paragraph in tree_of(package.read(name)).iter("{*}p"):
            if paragraph.find(".//{*}p") is None:  # or it holds a text box, whose paragraphs come next
                yield _words(paragraph)


def _words(paragraph: etree._Element) -> str:
    parts = paragraph.iter("{*}t", "{*}tab", "{*}ptab", "{*}br")
    return "".join(part.text or "" if part.tag.endswith("}t") else "\t" for part in parts)
