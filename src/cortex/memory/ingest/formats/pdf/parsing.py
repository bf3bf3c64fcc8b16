"""The calls to liteparse and pdfium. Each runs in a worker process."""

from __future__ import annotations

import re
from contextlib import closing
from typing import TYPE_CHECKING, Any

from cortex.memory.ingest.formats.labels import Metadata
from cortex.memory.ingest.formats.pdf.page import Box, Page
from cortex.memory.ingest.formats.source import UnreadableError
from cortex.memory.lock import LOCK

if TYPE_CHECKING:
    from liteparse.types import ParsedPage
    from PIL.Image import Image

_RULES = 10  # a blank page may have this many shapes, as its frame or background
_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(?:(Z)|([+-]\d\d)'?(\d\d)?)?)?")


def summary(data: bytes) -> tuple[int, Metadata, list[str]]:
    """Its number of pages, what it says of itself, and the names of the files attached to it."""
    with closing(_open(data)) as pdf:
        attached = [pdf.get_attachment(number).get_name() for number in range(pdf.count_attachments())]
        return len(pdf), _metadata(pdf), attached


def pages(data: bytes, numbers: range) -> list[Page]:
    from cortex.memory.ingest.formats.pdf.layout import laid_out

    parsed = parse(
        data,
        ocr_enabled=False,
        target_pages=f"{numbers[0]}-{numbers[-1]}",
        extract_annotations=True,
        extract_form_fields=True,
        include_complexity=True,
    )
    found = {page.number: page for page in laid_out(parsed)}
    for raw in parsed:
        _find_pictures(data, raw, found[raw.page_num])
    return [found.get(number) or Page(number, problem="is damaged") for number in numbers]


def parse(data: bytes, **options: Any) -> list[ParsedPage]:
    from liteparse.parser import LiteParse

    parser = LiteParse(
        quiet=True,
        max_pages=LOCK.formats.pdf_pages,  # or it stops at 1,000 and says nothing
        continue_on_page_error=True,
        extract_blocks=True,
        extract_vector_graphics=True,
        keep_headers_footers=True,
        extract_links=False,
        image_mode="off",
        **options,
    )
    return parser.parse(data).pages


def rendered(data: bytes, number: int, box: Box | None = None) -> Image:
    with closing(_open(data)) as pdf:
        pdf.init_forms()
        width, height = (page := pdf[number - 1]).get_size()
        left, top, right, bottom = box or (0, 0, width, height)
        scale = min(
            (LOCK.ocr.figure_dpi if box else LOCK.ocr.dpi) / 72,
            LOCK.ocr.longest_pixels / max(right - left, bottom - top),
        )
        crop = left, height - bottom, width - right, top
        picture: Image = page.render(scale=scale, crop=crop, grayscale=True).to_pil().copy()
        return picture


def _find_pictures(data: bytes, raw: ParsedPage, page: Page) -> None:
    """Text that is only drawn: a scan, letters turned into outlines or in a font with no alphabet, or a figure."""
    facts = raw.complexity
    assert facts is not None
    if facts.text_length < LOCK.pdf.stamp_characters:
        shapes = len(raw.vector_graphics.shapes) if raw.vector_graphics else 0
        has_words = any(re.search(r"[^\W\d]{2}", item.text) for item in raw.text_items)
        is_drawn = not has_words and (facts.image_block_count or shapes > _RULES)
        page.is_scan = bool(facts.full_page_image or facts.image_coverage > 0.5 or is_drawn)
    if facts.is_garbled and _is_gibberish(" ".join(item.text for item in raw.text_items), facts.text_length):
        page.is_scan, page.blocks, page.body = True, [], range(0)
    if page.is_scan or facts.largest_image_coverage < LOCK.pdf.picture_share:
        return
    with closing(_open(data)) as pdf:
        import pypdfium2

        for image in pdf[page.number - 1].get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE], max_depth=1):
            left, bottom, right, top = image.get_bounds()
            box = Box(max(left, 0), max(raw.height - top, 0), min(right, raw.width), raw.height - max(bottom, 0))
            share = max(box.right - box.left, 0) * max(box.bottom - box.top, 0) / (raw.width * raw.height)
            is_background = any(box.holds(*Box.of(item).centre) for item in raw.text_items)
            page.pictures += [box] * (share >= LOCK.pdf.picture_share and not is_background)


def _is_gibberish(text: str, usable: int) -> bool:
    """liteparse calls a page garbled if one of its fonts lacks a map to Unicode, though the letters are often right."""
    from cortex.memory.ingest.formats.pdf.lines import english

    words = re.findall(r"[^\W\d_]{3,}", text.lower())
    return 4 * usable < len(text) and 4 * sum(word in english() for word in words) <= len(words)


def _open(data: bytes) -> Any:
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise UnreadableError("is encrypted; save a copy without a password") from None
        raise UnreadableError("is damaged or is not a PDF") from None


def _metadata(pdf: Any) -> Metadata:
    try:
        title, author, created = map(pdf.get_metadata_value, ("Title", "Author", "CreationDate"))
    except UnicodeDecodeError:
        return Metadata()
    time = None
    if match := _DATE.match(created):
        year, month, day, hour, minute, second, utc, zone_hours, zone_minutes = match.groups()
        zone = f"{zone_hours}:{zone_minutes or '00'}" if zone_hours else utc or ""
        time = f"{year}-{month}-{day}" + (f"T{hour}:{minute}:{second}{zone}" if hour else "")
    return Metadata(title, author, time)
