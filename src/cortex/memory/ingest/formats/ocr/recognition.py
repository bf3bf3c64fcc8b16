"""Straightens a picture and recognises its text. This runs in a worker process."""

from __future__ import annotations

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from cortex.memory.ingest.formats.blocks import Block, Paragraph
from cortex.memory.ingest.formats.pdf.parsing import parse
from cortex.memory.lock import LOCK

if TYPE_CHECKING:
    from liteparse.types import ParsedPage
    from PIL.Image import Image

_TUNED = LOCK.ocr
_SKEW_PIXELS, _PAPER_PIXELS = 1200, 200  # the sizes at which the skew and the lighting are judged


def recognise(
    data: bytes,
    picture_in: Callable[..., Image],
    arguments: tuple[object, ...],
    is_figure: bool,
    folder: Path,
    languages: str,
) -> list[Block]:
    """A figure in a document is taken to be upright and straight."""
    from cortex.memory.ingest.formats.ocr.typesetting import typeset
    from cortex.memory.ingest.formats.pdf.layout import laid_out

    picture = _evenly_lit(_denoised(picture_in(data, *arguments)))
    picture = picture if is_figure else _straightened(picture)
    best = _read(picture, folder, languages)
    for degrees in () if is_figure else (90, 180, 270):
        found, sure = _letters(best, 0), _letters(best, _TUNED.sure)
        # Text on its side or upside down comes out as many unsure letters.
        if found < _TUNED.least_letters // 2 or (sure > _TUNED.upright * found and not _is_sideways(best)):
            break
        turned = _read(_straightened(picture.rotate(degrees, expand=True)), folder, languages)
        best = max(best, turned, key=lambda page: _letters(page, _TUNED.sure) * (not _is_sideways(page)))
    if _letters(best, _TUNED.sure) < max(_TUNED.least_letters, _letters(best, 0) / 4):
        return []
    [page] = laid_out(parse(typeset(best), ocr_enabled=False))
    return [*map(Paragraph, page.header), *page.blocks, *map(Paragraph, page.footer)]


def _read(picture: Image, folder: Path, languages: str) -> ParsedPage:
    """liteparse takes only a PDF from memory."""
    picture.save(pdf := BytesIO(), "PDF", resolution=_TUNED.dpi, quality=95)
    [page] = parse(
        pdf.getvalue(),
        ocr_enabled=True,
        ocr_backend="tesseract",
        ocr_language=languages,
        tessdata_path=str(folder),
        dpi=_TUNED.dpi,
        num_workers=1,
    )
    return page


def _letters(page: ParsedPage, least_confidence: float) -> int:
    """Short words do not count, since any specks will pass for one."""
    words = (
        word for item in page.text_items if (item.confidence or 0) >= least_confidence for word in item.text.split()
    )
    return sum(count for word in words if (count := sum(map(str.isalnum, word))) > 2 or not word.isascii())


def _is_sideways(page: ParsedPage) -> bool:
    """Tesseract can read lines that run down the page, but they are then laid out in the wrong order."""
    words = [item for item in page.text_items if len(item.text) > 4]
    return 2 * sum(item.height > item.width or item.rotation % 180 != 0 for item in words) > len(words)


def _denoised(picture: Image) -> Image:
    """Tesseract takes specks for accents, and drops whole lines. A clean picture would only lose by the blur."""
    from PIL import ImageChops, ImageFilter, ImageStat

    blurred = picture.filter(ImageFilter.GaussianBlur(_TUNED.blur_pixels))
    return blurred if ImageStat.Stat(ImageChops.difference(picture, blurred)).median[0] > 1 else picture


def _evenly_lit(picture: Image) -> Image:
    """Dark on white. Tesseract has one threshold for the page, and would lose what lies in a photograph's shadow."""
    import numpy as np
    from PIL import ImageFilter, ImageOps
    from PIL.Image import Resampling, fromarray

    small = picture.reduce(max(max(picture.size) // _PAPER_PIXELS, 1))
    low, middle, high = np.percentile(np.asarray(small), (2, 50, 98))
    if middle < 100 and high - middle > middle - low:  # light letters on a dark screen
        picture, small = ImageOps.invert(picture), ImageOps.invert(small)
    paper = (
        small.filter(ImageFilter.MaxFilter(9)).filter(ImageFilter.BoxBlur(4)).resize(picture.size, Resampling.BILINEAR)
    )
    return fromarray(
        np.minimum(np.asarray(picture, np.uint16) * 255 // np.maximum(np.asarray(paper), 60), 255).astype(np.uint8)
    )


def _straightened(picture: Image) -> Image:
    """Turned to the angle at which its ink falls most sharply into rows."""
    import numpy as np
    from PIL import ImageFilter
    from PIL.Image import Resampling

    small = picture.reduce(max(max(picture.size) // _SKEW_PIXELS, 1))
    paper = np.asarray(small.filter(ImageFilter.BoxBlur(12)), np.int16)
    rows, columns = np.nonzero(np.abs(paper - np.asarray(small)) > 40)
    if not len(rows):
        return picture

    def sharpness(degrees: float) -> float:
        heights = np.rint(rows - columns * np.tan(np.radians(degrees))).astype(int)
        return float(np.square(np.diff(np.bincount(heights - heights.min()))).sum())

    rough = max(np.arange(-_TUNED.most_skew, _TUNED.most_skew + 0.1, 0.5), key=sharpness)
    skew = float(max(rough + np.arange(-0.4, 0.45, 0.1), key=sharpness))
    if abs(skew) < 0.15:
        return picture
    return picture.rotate(skew, Resampling.BICUBIC, expand=True, fillcolor=int(np.median(paper)))
