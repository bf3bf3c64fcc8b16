"""Word documents, as if all tracked changes were accepted, with their comments, page headers and footers."""

import re
from collections.abc import Iterator
from io import BytesIO
from zipfile import ZipFile

from lxml import etree

from cortex.memory.ingest.formats.blocks import comment, text_of
from cortex.memory.ingest.formats.isolation import isolated
from cortex.memory.ingest.formats.office.conversion import Converted, converted, documents, margins, repacked
from cortex.memory.ingest.formats.package import office_metadata, open_package, tree_of
from cortex.memory.ingest.formats.source import Found, Source, UnreadableError
from cortex.memory.lock import LOCK

_BODY, _COMMENTS = "word/document.xml", "word/comments.xml"
_NEEDS_EDITING = re.compile(rb"[<:](?:commentReference|vanish|vertAlign)\b")
_PAGE_NUMBER = re.compile(r"\b(?:NUM|SECTION)?PAGES?\b")


def read(source: Source) -> Found:
    package = open_package(source)
    members = package.infolist()
    if sum(member.file_size for member in members if member.filename.endswith(".xml")) > LOCK.formats.docx_xml_bytes:
        raise UnreadableError(f"has over {LOCK.formats.docx_xml_bytes // 10**6} MB of markup; split it or save as PDF")
    yield from documents(source, isolated("a Word document", _converted, source.data), office_metadata(package))


def _converted(data: bytes) -> Converted:
    package = ZipFile(BytesIO(data))
    if _BODY in package.namelist() and _NEEDS_EDITING.search(package.read(_BODY)):
        data = repacked(package, {_BODY: _edited(package)})
    found = converted(data, "docx")
    headers, footers = margins(_margin(package, "header"), _margin(package, "footer"))
    has_charts = any(name.startswith("word/charts/") for name in package.namelist())  # each has a workbook embedded
    return Converted([*headers, *found.blocks, *footers], found.pictures, () if has_charts else found.left_out)


def _edited(package: ZipFile) -> bytes:
    """anydoc has no comments, shows hidden text, and would read 10⁶ as 106."""
    body = tree_of(package.read(_BODY))
    for run in list(body.iter("{*}r")):
        hidden, raised, text = run.find("{*}rPr/{*}vanish"), run.find("{*}rPr/{*}vertAlign"), run.find("{*}t")
        if hidden is not None and _value(hidden) not in ("0", "false", "off"):
            for words in run.iter("{*}t"):
                words.text = ""
        elif raised is not None and text is not None and _value(raised) == "superscript":
            text.text = re.sub(r"^(?=[-−]?\d)", "^", text.text or "")
    if _COMMENTS in package.namelist():
        _insert_comments(body, tree_of(package.read(_COMMENTS)))
    return etree.tostring(body)


def _insert_comments(body: etree._Element, comments: etree._Element) -> None:
    """Each after the paragraph that it is about."""
    by_id = {_value(each, "id"): each for each in comments.iter("{*}comment")}
    subjects: dict[str | None, str] = {}
    opened: set[str | None] = set()
    for element in body.iter("{*}commentRangeStart", "{*}commentRangeEnd", "{*}t"):
        if element.tag.endswith("}t"):
            subjects |= {key: subjects.get(key, "") + (element.text or "") for key in opened}
            opened = {key for key in opened if len(subjects[key]) < 100}
        elif element.tag.endswith("Start"):
            opened.add(_value(element, "id"))
        else:
            opened.discard(_value(element, "id"))
    for mark in reversed(list(body.iter("{*}commentReference"))):
        found, paragraph = by_id.get(key := _value(mark, "id")), next(mark.iterancestors("{*}p"), None)
        if found is not None and paragraph is not None:
            paragraph.addnext(added := etree.Element(paragraph.tag))
            words = etree.SubElement(etree.SubElement(added, paragraph.tag[:-1] + "r"), paragraph.tag[:-1] + "t")
            said = " ".join(map(_words, found.iter("{*}p")))
            words.text = text_of([comment(said, _value(found, "author"), subjects.get(key, ""))])


def _margin(package: ZipFile, kind: str) -> Iterator[str]:
    for name in sorted(name for name in package.namelist() if re.fullmatch(rf"word/{kind}\d*\.xml", name)):
        for paragraph in tree_of(package.read(name)).iter("{*}p"):
            if paragraph.find(".//{*}p") is None:  # or it holds a text box, whose paragraphs come next
                yield "; ".join(filter(None, (part for part in _words(paragraph).split("\t") if not _is_counter(part))))


def _words(paragraph: etree._Element) -> str:
    """With a null where a page's number is filled in."""
    parts = []
    for element in paragraph.iter("{*}t", "{*}tab", "{*}ptab", "{*}br", "{*}instrText", "{*}fldSimple"):
        if (tag := etree.QName(element).localname) in ("instrText", "fldSimple"):
            parts.append("\0" * bool(_PAGE_NUMBER.search(element.text or _value(element, "instr") or "")))
        else:
            parts.append(element.text or "" if tag == "t" else " " if tag == "br" else "\t")
    return re.sub(r"\0\d*", "#", "".join(parts))


def _is_counter(text: str) -> bool:
    return "#" in text and sum(map(str.isalnum, text)) < 10


def _value(element: etree._Element, name: str = "val") -> str | None:
    """Strict and transitional files differ in their namespaces."""
    return element.get(f"{{{etree.QName(element).namespace}}}{name}")
