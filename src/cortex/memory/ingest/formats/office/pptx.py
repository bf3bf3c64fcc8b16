"""PowerPoint files, through python-pptx: one document a slide, with its charts' data, notes and comments."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import accumulate
from typing import Any

from pptx import Presentation
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes.group import GroupShape
from pptx.slide import Slide

from cortex.memory.ingest.formats.blocks import Block, Field, Heading, Paragraph, Table, comment, flat, struck, text_of
from cortex.memory.ingest.formats.labels import label_for
from cortex.memory.ingest.formats.office.number_formats import shown
from cortex.memory.ingest.formats.package import office_metadata, open_package, tree_of
from cortex.memory.ingest.formats.picture import read_embedded
from cortex.memory.ingest.formats.source import Found, Source, guarded
from cortex.memory.tape import Document, Label, Unread

_COUNTERS = (PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.DATE)
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def read(source: Source) -> Found:
    metadata = office_metadata(open_package(source))
    label: Label | None = None
    seen: set[object] = set()  # footers and pictures, which many slides repeat

    def read_slide(slide: Slide, number: int) -> Found:
        nonlocal label
        text = text_of(_blocks(slide, seen))
        label = label or (label_for(source.name, text, metadata) if text else None)
        on_slide = (label or label_for(source.name, "", metadata))._replace(page=number)
        yield Document(text, on_slide)
        pictures = [part for part in _related(slide, "image") if part not in seen]
        seen.update(pictures)
        in_pictures = list(read_embedded(source, (part.blob for part in pictures), on_slide, f"slide {number}"))
        yield from in_pictures
        if pictures and not text and not in_pictures:
            yield Unread("has only pictures, in which no text was read", f"slide {number}")
        if _related(slide, "oleObject") or _related(slide, "package") or _related(slide, "chartEx"):
            yield Unread("has an embedded object; save the file as PDF", f"slide {number}")

    for number, slide in enumerate(Presentation(BytesIO(source.data)).slides, 1):
        yield from guarded(read_slide(slide, number), "a slide", f"slide {number}")


def _blocks(slide: Slide, seen: set[object]) -> Iterator[Block]:
    title = slide.shapes.title
    if title is not None:
        yield Heading(" ".join(_paragraphs(title._element)))
    yield from _in_shapes((shape for shape in slide.shapes if shape != title), seen)
    # python-pptx passes over a shape that holds an equation, and over SmartArt.
    for choice in slide._element.iterfind(".//{*}AlternateContent/{*}Choice"):
        yield from map(Paragraph, _paragraphs(choice))
    for part in _related(slide, "diagramData"):
        yield from map(Paragraph, _paragraphs(tree_of(part.blob)))
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_placeholder) is not None:
        yield from map(Paragraph, _paragraphs(notes._element))
    for tree in (tree_of(part.blob) for part in _related(slide, "comments")):
        yield from map(comment, [*(each.text or "" for each in tree.iter("{*}text")), *_paragraphs(tree)])


def _in_shapes(shapes: Iterable[Any], seen: set[object]) -> Iterator[Block]:
    for shape in shapes:
        role = shape.placeholder_format.type if shape.is_placeholder else None
        if isinstance(shape, GroupShape):
            yield from _in_shapes(shape.shapes, seen)
        elif role == PP_PLACEHOLDER.FOOTER:
            if (text := " ".join(_paragraphs(shape._element))) not in seen:
                seen.add(text)
                yield Field("Page footer", text)
        elif getattr(shape, "has_table", False):
            yield _table(shape.table)
        elif getattr(shape, "has_chart", False):
            yield _chart(shape.chart._chartSpace)
        elif shape.has_text_frame and role not in _COUNTERS:
            yield from map(Paragraph, _paragraphs(shape._element))


def _table(table: Any) -> Table:
    rows: list[list[str]] = []
    for row in table.rows:  # a cell that spans rows is repeated in each
        cells = enumerate(cell._tc for cell in row.cells)
        rows.append([rows[-1][at] if cell.vMerge and rows else " ".join(_paragraphs(cell)) for at, cell in cells])
    return Table(rows)


def _chart(chart: Any) -> Table:
    """From the values that it saved. python-pptx's own view lacks some kinds of chart."""
    all_series = list(chart.iter("{*}ser"))
    rows: dict[tuple[int, str], list[str]] = {}  # on a scatter chart, each series has its own x
    for column, series in enumerate(all_series):
        names = _points(series, "cat", "xVal") or _points(all_series[0], "cat", "xVal")
        for at, value in _points(series, "val", "yVal").items():
            rows.setdefault((at, names.get(at, "")), [""] * len(all_series))[column] = value
    header = ["", *(series.findtext("{*}tx//{*}v") or "Value" for series in all_series)]
    caption = " ".join(text for title in chart.iter("{*}title") for text in _paragraphs(title))
    return Table([header, *([name, *values] for (_, name), values in sorted(rows.items()))], 1, caption)


def _points(series: Any, *names: str) -> dict[int, str]:
    for data in (found for name in names for found in series.iterfind(f"{{*}}{name}")):
        points, *groups = (
            {int(point.get("idx")): point.findtext("{*}v", "") for point in level.iter("{*}pt")}
            for level in data.findall(".//{*}lvl") or [data]
        )
        if code := data.findtext(".//{*}formatCode"):
            return {at: shown(float(value), code) for at, value in points.items() if value}
        for group in groups:  # a year is given only at its first quarter
            outer: Iterable[str] = accumulate((group.get(at, "") for at in points), lambda left, name: name or left)
            points = {at: f"{name} {points[at]}" for at, name in zip(points, outer, strict=True)}
        return points
    return {}


def _paragraphs(element: Any) -> Iterator[str]:
    for paragraph in element.iter(f"{_DRAWING}p"):
        yield flat("".join(map(_run, paragraph.iter("{*}t", f"{_DRAWING}br"))).replace("~~~~", ""))


def _run(element: Any) -> str:
    text, style = element.text or " ", element.getparent().find(f"{_DRAWING}rPr")
    if style is None:
        return text
    text = "^" * (text[0].isdigit() and not style.get("baseline", "0").startswith(("0", "-"))) + text
    return text if style.get("strike", "noStrike") == "noStrike" else struck(text)


def _related(slide: Slide, kind: str) -> list[Any]:
    related = slide.part.rels.values()
    return [each.target_part for each in related if each.reltype.endswith(f"/{kind}") and not each.is_external]
