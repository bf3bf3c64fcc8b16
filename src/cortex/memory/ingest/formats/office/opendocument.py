"""OpenDocument's texts and slides, with their comments, charts, page headers and footers."""

from collections.abc import Iterator
from copy import deepcopy
from io import BytesIO
from zipfile import ZipFile

from lxml import etree

from cortex.memory.ingest.formats.blocks import Block, Paragraph, comment, text_of
from cortex.memory.ingest.formats.isolation import isolated
from cortex.memory.ingest.formats.labels import Metadata, label_for
from cortex.memory.ingest.formats.office.conversion import Converted, converted, documents, margins, repacked
from cortex.memory.ingest.formats.package import open_package, tree_of
from cortex.memory.ingest.formats.picture import read_embedded
from cortex.memory.ingest.formats.source import Found, Source
from cortex.memory.tape import Document

_TEXT, _DRAW, _STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("text", "drawing", "style")
)
_LINK = "{http://www.w3.org/1999/xlink}href"
_NEXT_SLIDE = Paragraph("\ufdd0")


def read(source: Source) -> Found:
    package = open_package(source)
    found = isolated("an OpenDocument file", _converted, source.data)
    if _NEXT_SLIDE not in found.blocks:
        yield from documents(source, found, _metadata(package))
        return
    slides: list[list[Block]] = [[]]
    for block in found.blocks:
        slides.append([]) if block == _NEXT_SLIDE else slides[-1].append(block)
    label = label_for(source.name, text_of(slides[0]), _metadata(package))
    yield from (Document(text_of(blocks), label._replace(page=number)) for number, blocks in enumerate(slides, 1))
    yield from read_embedded(source, found.pictures, label)


def _converted(data: bytes) -> Converted:
    package = ZipFile(BytesIO(data))
    if b"encryption-data" in package.read("META-INF/manifest.xml"):
        return converted(data, "odt")  # which names the cause
    content = tree_of(package.read("content.xml"))
    slides = list(content.iter(f"{_DRAW}page"))
    _move_comments(content)
    _insert_charts(package, content)
    etree.strip_elements(content, f"{_TEXT}page-number", with_tail=False)
    _mark_raised(content)
    for slide in slides:  # anydoc runs all slides together
        slide.addnext(divider := etree.Element(slide.tag))
        _text_box(divider).append(_paragraph(_NEXT_SLIDE.text))
    found = converted(repacked(package, {"content.xml": etree.tostring(content)}), "odp" if slides else "odt")
    if slides or "styles.xml" not in package.namelist():
        return found
    styles = tree_of(package.read("styles.xml"))
    headers, footers = (margins(f"Page {kind}", _margin(styles, kind)) for kind in ("header", "footer"))
    return found._replace(blocks=[*headers, *found.blocks, *footers])


def _move_comments(content: etree._Element) -> None:
    """Each after its paragraph or onto its slide. anydoc would run it into the sentence, with its author and date."""
    for note in reversed(list(content.iter("{*}annotation"))):
        said = _paragraph(
            text_of([comment(" ".join(map(_words, note.iter(f"{_TEXT}p"))), note.findtext("{*}creator"))])
        )
        if (paragraph := next(note.iterancestors(f"{_TEXT}p", f"{_TEXT}h"), None)) is not None:
            paragraph.addnext(said)
        elif (slide := next(note.iterancestors(f"{_DRAW}page"), None)) is not None:
            _text_box(slide).append(said)
    etree.strip_elements(content, "{*}annotation", with_tail=False)


def _insert_charts(package: ZipFile, content: etree._Element) -> None:
    """A chart or a sheet is a document of its own in the package, with its data in a table."""
    names = set(package.namelist())
    for chart in list(content.iter(f"{_DRAW}object")):
        name = f"{chart.get(_LINK, '').removeprefix('./').rstrip('/')}/content.xml"
        if name in names and (frame := chart.getparent()) is not None:
            names.remove(name)
            inner = tree_of(package.read(name))
            if tables := inner.findall(".//{*}table"):
                frame[:] = [box := etree.Element(f"{_DRAW}text-box")]
                box.extend([*(_paragraph(_words(title)) for title in inner.iter("{*}title")), *map(deepcopy, tables)])
                etree.strip_elements(box, f"{_DRAW}g")  # the ranges that its data came from


def _mark_raised(content: etree._Element) -> None:
    """Or 10⁶ would read as 106."""
    positions = ((style, style.find("{*}text-properties")) for style in content.iter(f"{_STYLE}style"))
    raised = {
        style.get(f"{_STYLE}name")
        for style, properties in positions
        if properties is not None and properties.get(f"{_STYLE}text-position", "0")[0] in "s123456789"
        if not properties.get(f"{_STYLE}text-position", "").startswith("sub")
    }
    for span in content.iter(f"{_TEXT}span"):
        if span.get(f"{_TEXT}style-name") in raised and (span.text or " ")[0].isdigit():
            span.text = f"^{span.text}"


def _margin(styles: etree._Element, kind: str) -> Iterator[str]:
    places = styles.iter(f"{{*}}{kind}", f"{{*}}{kind}-first", f"{{*}}{kind}-left")
    return (_words(paragraph) for place in places for paragraph in place.iter(f"{_TEXT}p"))


def _words(element: etree._Element) -> str:
    for space in element.iter(f"{_TEXT}tab", f"{_TEXT}s", f"{_TEXT}line-break"):
        space.text = "\t" if space.tag.endswith("tab") else " "
    return "".join(map(str, element.itertext()))


def _paragraph(text: str) -> etree._Element:
    paragraph = etree.Element(f"{_TEXT}p")
    paragraph.text = text
    return paragraph


def _text_box(slide: etree._Element) -> etree._Element:
    return etree.SubElement(etree.SubElement(slide, f"{_DRAW}frame"), f"{_DRAW}text-box")


def _metadata(package: ZipFile) -> Metadata:
    if "meta.xml" not in package.namelist():
        return Metadata()
    meta = tree_of(package.read("meta.xml"))
    return Metadata(*(meta.findtext(f".//{{*}}{name}") for name in ("title", "initial-creator", "creation-date")))
