"""What is marked on a page and not written in its text: ticked boxes, struck words, a form's entries, and comments."""

from collections.abc import Iterator

from liteparse.types import LayoutCell, ParsedPage, TextItem

from cortex.memory.ingest.formats.blocks import TICKED, UNTICKED, Block, Field, comment, flat, struck
from cortex.memory.ingest.formats.pdf.page import Box

_Neighbour = tuple[float, TextItem | None]  # with the gap to it
_BOX_SIDES = 5, 18  # in points
_MOST_SHAPES = 2000  # a page with more is a drawing
_NO_COMMENTS = ("link", "widget", "popup")


def apply(page: ParsedPage) -> None:
    """Write each box and each strike into the text beside it."""
    for box in _struck_boxes(page):
        for item in page.text_items:
            start, end = _covered(item, box)
            item.text = item.text[:start] + struck(item.text[start:end]) + item.text[end:] if start < end else item.text
    rows: dict[int, list[tuple[Box, str]]] = {}
    for box, is_ticked in sorted(_widgets(page) or _drawn_boxes(page)):
        height = next((known for known in rows if abs(known - box.centre[1]) < 4), round(box.centre[1]))
        rows.setdefault(height, []).append((box, TICKED if is_ticked else UNTICKED))
    for height, boxes in rows.items():
        _place(page, height, boxes)


def entries(page: ParsedPage) -> list[Block]:
    """The values of a form that are not printed on the page."""
    filled = [field for field in page.form_fields or () if field.type in ("text", "combobox", "listbox")]
    printed = "".join("".join(item.text for item in page.text_items).split()) if filled else ""
    values = ((field, ", ".join(field.selected_options) or field.value or "") for field in filled)
    return [
        Field(flat(field.alternate_name or field.name or "Entry"), value)
        for field, value in values
        if "".join(value.split()) not in printed
    ]


def comments(page: ParsedPage) -> list[Block]:
    return [
        comment(note.contents, note.title, " ".join(_words_in(page, Box.of(rect)) for rect in note.quadpoint_rects))
        for note in page.annotations or ()
        if note.contents and note.subtype.lower() not in _NO_COMMENTS
    ]


def _widgets(page: ParsedPage) -> list[tuple[Box, bool]]:
    fields = (field for field in page.form_fields or () if field.type in ("checkbox", "radiobutton", "radio"))
    return [(Box.of(field.rect), bool(field.checked)) for field in fields if field.rect]


def _drawn_boxes(page: ParsedPage) -> list[tuple[Box, bool]]:
    """Small empty squares. One is ticked if a stroke or an X is centred in it. If none is, they are bullets."""
    shapes = page.vector_graphics.shapes if page.vector_graphics else []
    small = [
        (Box(x, y, x + width, y + height), shape)
        for shape in shapes[: _MOST_SHAPES * (len(shapes) <= _MOST_SHAPES)]
        for x, y, width, height in [shape.bbox]
        if min(width, height) > 2 and max(width, height) < _BOX_SIDES[1] * 1.5
    ]
    corners = (
        {(round(line.x1), round(line.y1)) for line in page.vector_graphics.lines}
        if small and page.vector_graphics
        else ()
    )
    boxes: list[tuple[Box, bool]] = []
    for box, shape in small:
        width, height = shape.bbox[2:]
        is_square = _BOX_SIDES[0] <= width <= _BOX_SIDES[1] and abs(width - height) < 1 and shape.stroke
        is_square = is_square and not shape.has_curve and any(box.holds(*corner) for corner in corners)
        if is_square and not any(known.holds(*box.centre) for known, _ in boxes):
            crosses = [
                item for item in page.text_items if len(item.text.strip()) == 1 and box.holds(*Box.of(item).centre)
            ]
            if all(item.text.strip() in "xX✓✔✗✘×" for item in crosses):
                strokes = [other for other, _ in small if other != box and box.holds(*other.centre)]
                boxes.append((box, bool(crosses or strokes)))
    return boxes if any(is_ticked for _, is_ticked in boxes) else []


def _place(page: ParsedPage, y: float, boxes: list[tuple[Box, str]]) -> None:
    """One line's boxes: each in the table's cell where it stands alone, or else before its words."""
    indices = {index for index, item in enumerate(page.text_items) if item.y - 2 <= y <= item.y + item.height + 2}
    beside = sorted((page.text_items[index] for index in indices), key=lambda item: item.x)
    for item in beside:  # an X that was typed in a box
        item.text = (
            ""
            if len(item.text.strip()) == 1 and any(box.holds(*Box.of(item).centre) for box, _ in boxes)
            else item.text
        )
    sides = [_sides([item for item in beside if item.text], box, page.width) for box, _ in boxes]
    # All of a line's labels are on the same side of their boxes.
    labels_follow = sum(after[0] for _, after in sides) <= sum(before[0] for before, _ in sides)
    for (box, sign), (before, after) in zip(boxes, sides, strict=True):
        if min(before[0], after[0]) > _BOX_SIDES[1] and (cell := _empty_cell_at(page, *box.centre)):
            cell.text = sign
        elif label := (after[1] or before[1] if labels_follow else before[1] or after[1]):
            label.text = f"{sign} {label.text}"
    # liteparse may take a form's Yes and No for columns of text. Out of their blocks, they are read across the page.
    for block in (block for block in page.blocks or () if block.kind != "table"):
        block.text_item_indices = [index for index in block.text_item_indices if index not in indices]


def _sides(items: list[TextItem], box: Box, far: float) -> tuple[_Neighbour, _Neighbour]:
    before = [(box.left - item.x - item.width, item) for item in items if item.x < box.centre[0]]
    after = [(item.x - box.right, item) for item in items if item.x >= box.centre[0]]
    return before[-1] if before else (far, None), after[0] if after else (far, None)


def _empty_cell_at(page: ParsedPage, x: float, y: float) -> LayoutCell | None:
    for table in (block for block in page.blocks or () if block.rows and block.bbox and Box.of(block.bbox).holds(x, y)):
        header = table.header or (table.rows or [[]])[0]
        columns = {abs(Box.of(cell.bbox).centre[0] - x): at for at, cell in enumerate(header) if cell.bbox}
        for row in table.rows or ():
            if columns and any(cell.bbox and cell.bbox.y <= y <= cell.bbox.y + cell.bbox.height for cell in row):
                return next((cell for cell in row[columns[min(columns)] :][:1] if not cell.text), None)
    return None


def _struck_boxes(page: ParsedPage) -> Iterator[Box]:
    """Of a reviewer's strike-outs, and of lines that are drawn through the middle of words and no further."""
    for note in page.annotations or ():
        if note.subtype.lower() == "strikeout":
            yield from map(Box.of, note.quadpoint_rects)
    drawn = page.vector_graphics.lines if page.vector_graphics else []
    for line in (line for line in drawn[:_MOST_SHAPES] if abs(line.y1 - line.y2) < 0.5):
        left, right = sorted((line.x1, line.x2))
        crossed = [
            item
            for item in page.text_items
            if 0.42 * item.height < line.y1 - item.y < 0.68 * item.height
            and left < item.x + item.width
            and item.x < right
        ]
        if (
            crossed
            and sum(min(right, item.x + item.width) - max(left, item.x) for item in crossed) > 0.9 * (right - left) > 8
        ):
            yield Box(left, line.y1 - crossed[0].height / 3, right, line.y1 + crossed[0].height / 3)


def _words_in(page: ParsedPage, box: Box) -> str:
    return " ".join(item.text[slice(*_covered(item, box))] for item in page.text_items)


def _covered(item: TextItem, box: Box) -> tuple[int, int]:
    """The characters of the whole words that lie in a box, as if all letters were equally wide."""
    if not (box.top <= item.y + item.height / 2 <= box.bottom and item.text):
        return 0, 0
    spans, at, step = [], 0, item.width / len(item.text)
    for word in item.text.split(" "):
        if word and box.left <= item.x + step * (at + len(word) / 2) <= box.right:
            spans.append((at, at + len(word)))
        at += len(word) + 1
    return (spans[0][0], spans[-1][1]) if spans else (0, 0)
