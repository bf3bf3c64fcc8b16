"""PDFs, through pdfium: one document a page."""

import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress

import pypdfium2 as pdfium
from pypdfium2 import raw

from cortex.memory.ingest.formats.labels import Metadata, label_for
from cortex.memory.ingest.formats.reflow import Line, reflow
from cortex.memory.ingest.formats.source import Found, Source, UnreadableError
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Label, Unread

_PDFIUM = threading.RLock()  # It is not safe in two threads at once, even on different files.
# pdfium ends a line with CRLF or, where it took out a hyphen, with one of two markers.
_LINE = re.compile(r"([^\s\ufffe\x02](?:[^\r\n\ufffe\x02]*[^\s\ufffe\x02])?)([\ufffe\x02]?)")
_NOT_LETTERS = re.compile(r"[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_STREAM = re.compile(rb"stream(?<!endstream)\r?\n")
_DEFLATED = re.compile(rb"/Fl(?:ateDecode)?\b")
_NEVER_UNPACKED = re.compile(rb"/Subtype\s*/Image|/EmbeddedFile")
_CHUNK = 1 << 14  # unpacks to at most 17 MB
_WORD_BULLET = "\uf0b7"
_STAMP_CHARS = 60  # A scanner or a court may stamp a number or a short line on a page that is otherwise a picture.
_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(?:(Z)|([+-]\d\d)'?(\d\d)?)?)?")


def read(source: Source) -> Found:
    _refuse_if_expansive(source)
    with _PDFIUM:
        pdf = _open(source.data)
        pages, metadata = len(pdf), _metadata(pdf)
    label: Label | None = None
    try:
        if pages > LOCK.formats.pdf_pages:
            raise UnreadableError(f"has more than {LOCK.formats.pdf_pages:,} pages; split it")
        for number in range(1, pages + 1):
            with _PDFIUM:
                text, problem = _read_page(pdf, number)
            if text:
                label = label or label_for(source.name, text, metadata)
                yield Document(text, label._replace(page=number))
            if problem:
                yield Unread(problem, f"page {number}")
    finally:
        with _PDFIUM:
            pdf.close()


def _refuse_if_expansive(source: Source) -> None:
    """pdfium unpacks a stream whole, however large, so each is first measured without being kept."""
    data, done = source.data, 0
    while stream := _STREAM.search(data, done):
        description = data[max(done, stream.start() - 2000) : stream.start()].rpartition(b" obj")[2]
        done = end if (end := data.find(b"endstream", stream.end())) >= 0 else len(data)
        if _NEVER_UNPACKED.search(description):
            continue
        chunks: Iterator[bytes] = iter([data[stream.end() : done]])
        for _ in range(min(len(_DEFLATED.findall(description)), LOCK.formats.nesting)):
            chunks = _inflated(chunks)
        size = 0
        with suppress(zlib.error):  # It is encrypted, or packed in some other way.
            for chunk in chunks:
                if (size := size + len(chunk)) > source.allowance.largest_member:
                    break
        source.allowance.spend(size)


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    for chunk in chunks:
        for start in range(0, len(chunk), _CHUNK):
            yield inflater.decompress(chunk[start : start + _CHUNK])
            if inflater.eof:
                return


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableError("is encrypted; save a copy without a password") from None
        raise UnreadableError("is damaged or is not a PDF") from None


def _read_page(pdf: pdfium.PdfDocument, number: int) -> tuple[str, str | None]:
    """A page's text, and what is wrong with the page if anything is."""
    try:
        with closing(pdf[number - 1]) as page, closing(page.get_textpage()) as letters:
            found = letters.get_text_range()
            if len(_NOT_LETTERS.findall(found)) * 3 > len(found):
                return "", "has fonts that do not say which letters they draw; run OCR on it first"
            text = reflow(list(_lines(letters, found)), page.get_width())
            if len(text) < _STAMP_CHARS and _is_picture(page, has_text=bool(text)):
                return text, "is a scan or a picture without text; run OCR on it first"
            return text, None
    except pdfium.PdfiumError:
        return "", "is damaged"


def _lines(letters: pdfium.PdfTextPage, text: str) -> Iterator[Line]:
    def box(offset: int) -> raw.FS_RECTF:
        rectangle = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(letters, raw.FPDFText_GetCharIndexFromTextIndex(letters, offset), rectangle)
        return rectangle

    for line in _LINE.finditer(text):
        first, last = box(line.start(1)), box(line.end(1) - 1)
        size = min(first.top - first.bottom, last.top - last.bottom)
        if words := " ".join(_NOT_LETTERS.sub("", line[1].replace(_WORD_BULLET, "•")).split()):
            yield Line(words, first.left, last.right, first.bottom, size, hyphenated=bool(line[2]))


def _is_picture(page: pdfium.PdfPage, has_text: bool) -> bool:
    if not has_text:  # A blank page holds nothing to miss, though it may have a rule or a background.
        kinds = [item.type for item in page.get_objects()]
        return raw.FPDF_PAGEOBJ_IMAGE in kinds or kinds.count(raw.FPDF_PAGEOBJ_PATH) > 10
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > page.get_width() * page.get_height() / 2)


def _metadata(pdf: pdfium.PdfDocument) -> Metadata:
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
