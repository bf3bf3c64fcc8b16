"""Photographs, screenshots and scans: one document a page, by OCR."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from io import BytesIO

from PIL import Image, ImageOps, UnidentifiedImageError

from cortex.memory.ingest.formats import ocr
from cortex.memory.ingest.formats.blocks import Block, text_of
from cortex.memory.ingest.formats.isolation import isolated, processes
from cortex.memory.ingest.formats.labels import Metadata, label_for
from cortex.memory.ingest.formats.source import NO_TEXT, Found, Source, UnreadableError
from cortex.memory.lock import LOCK
from cortex.memory.tape import NOT_STORED, Document, Label, Unread
from cortex.parallel import in_threads

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF")  # Pillow has others that start Ghostscript
_SMALL_PIXELS = 2000  # a screenshot's letters are too small for Tesseract until they are doubled


def read(source: Source) -> Found:
    try:
        yield from _read_pages(source)
    except UnreadableError as error:  # or a folder of photographs would be copied whole whenever OCR is out of reach
        yield Unread(str(error).replace(";", f", {NOT_STORED};", 1) if ";" in str(error) else f"{error}, {NOT_STORED}")


def _read_pages(source: Source) -> Found:
    count = isolated("a picture", _pages_in, source.data, LOCK.ocr.least_pixels) if source.ocr.enabled else 0
    label: Label | None = None
    pages = in_threads(lambda page: ocr.recognised(source, _opened, source.data, page), iter(range(count)), processes())
    with closing(pages), ocr.Progress(source, count) as reading:
        if count > 1:
            reading.show()
        for number, text in enumerate(map(text_of, reading.counted(pages)), 1):
            if text:
                label = label or label_for(source.name, text, Metadata())._replace(ocr=True)
                yield Document(text, label._replace(page=number if count > 1 else None))
    if not label:
        yield Unread(NO_TEXT)


def read_embedded(source: Source, pictures: Iterable[bytes], label: Label, part: str | None = None) -> Found:
    """The text in a document's larger pictures."""

    def recognise(data: bytes) -> list[Block]:
        return ocr.recognised(source, _opened, data, 0, is_figure=True)

    try:
        with closing(in_threads(recognise, _large(pictures if source.ocr.enabled else ()), processes())) as found:
            yield from (Document(text_of(blocks), label._replace(ocr=True)) for blocks in found if blocks)
    except UnreadableError as error:
        yield Unread(f"has a picture that {error}", part)


def _large(pictures: Iterable[bytes]) -> Iterator[bytes]:
    for data in pictures:
        with suppress(UnreadableError):  # clip art in a vector format
            yield from [data] * bool(isolated("a picture", _pages_in, data, LOCK.ocr.least_embedded_pixels))


def _pages_in(data: bytes, least_pixels: list[int]) -> int:
    """By its header alone. 0 if it is too small to be read. An animation counts as its first frame."""
    try:
        with Image.open(BytesIO(data), formats=_FORMATS) as picture:
            if max(picture.size) < least_pixels[0] or min(picture.size) < least_pixels[1]:
                return 0
            return getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
    except Image.DecompressionBombError:
        raise UnreadableError(f"has more than {2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6} million pixels") from None
    except UnidentifiedImageError:
        raise UnreadableError("is damaged or is not a picture") from None


def _opened(data: bytes, page: int) -> Image.Image:
    """Upright, grey, and of the size that Tesseract reads best."""
    file = Image.open(BytesIO(data), formats=_FORMATS)
    file.seek(page)
    picture = ImageOps.exif_transpose(file)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    if picture.mode.startswith("I"):  # 16 bits would be clipped, and not scaled
        picture = picture.convert("I").point(lambda value: value / 256)
    longest = max(picture.size)
    scale = 2 if longest < _SMALL_PIXELS else min(LOCK.ocr.longest_pixels / sorted(picture.size)[0], 1)
    size = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
    return picture.convert("L").resize(size, Image.Resampling.LANCZOS)
