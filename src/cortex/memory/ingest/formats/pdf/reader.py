"""PDFs: one document a page. Batches of pages are parsed on every core, and scans are read by OCR."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from cortex.memory.ingest.formats import ocr
from cortex.memory.ingest.formats.blocks import Block, paragraphs_of, text_of
from cortex.memory.ingest.formats.isolation import isolated, processes
from cortex.memory.ingest.formats.labels import label_for
from cortex.memory.ingest.formats.pdf import parsing
from cortex.memory.ingest.formats.pdf.page import Page
from cortex.memory.ingest.formats.pdf.page_breaks import across_pages
from cortex.memory.ingest.formats.pdf.streams import refuse_if_expansive
from cortex.memory.ingest.formats.source import Found, Source, UnreadableError
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Label, Unread
from cortex.parallel import in_threads

_KIND = "a PDF"


def read(source: Source) -> Found:
    refuse_if_expansive(source)
    count, metadata, attachments = isolated(_KIND, parsing.summary, source.data)
    if count > LOCK.formats.pdf_pages:
        raise UnreadableError(f"has more than {LOCK.formats.pdf_pages:,} pages; split it")
    label: Label | None = None
    for page in across_pages(_pages(source, count)):
        for text, is_ocr in ((text_of(page.blocks), page.is_ocr), (text_of(page.in_pictures), True)):
            if text:
                label = label or label_for(source.name, text, metadata)
                yield Document(text, label._replace(page=page.number, ocr=is_ocr))
        if page.problem:
            yield Unread(page.problem, f"page {page.number}")
    yield from (Unread("is attached to the PDF; save it and add it", name) for name in attachments)


def _pages(source: Source, count: int) -> Iterator[Page]:
    def parse(numbers: range) -> list[Page]:
        try:
            return isolated(_KIND, parsing.pages, source.data, numbers)
        except UnreadableError as error:
            return [Page(number, problem=str(error)) for number in numbers]

    def recognise(page: Page) -> Page:
        try:
            if page.is_scan:
                _take_scan(page, ocr.recognised(source, parsing.rendered, source.data, page.number))
            for box in page.pictures if source.ocr.enabled else ():
                page.in_pictures += ocr.recognised(
                    source, parsing.rendered, source.data, page.number, box, is_figure=True
                )
        except UnreadableError as error:
            page.problem = str(error)
        return page

    batches = max(round(count / LOCK.pdf.batch_pages), 1)
    ranges = (range(1 + count * n // batches, 1 + count * (n + 1) // batches) for n in range(batches))
    with (
        closing(in_threads(parse, filter(None, ranges), processes())) as parsed,
        ocr.Progress(source, count) as reading,
    ):
        for pages in parsed:
            if any(page.is_scan or page.pictures for page in pages):
                reading.show()
                with closing(in_threads(recognise, iter(pages), processes())) as recognised:
                    yield from reading.counted(recognised)
            else:
                yield from reading.counted(pages)


def _take_scan(page: Page, recognised: list[Block]) -> None:
    """A slide on a photograph looks like a scan too, and then its own text is the better."""
    own = list(chain.from_iterable(map(paragraphs_of, page.blocks)))
    if len(text_of(recognised)) >= sum(map(len, own)) * 1.1 + LOCK.ocr.least_letters:
        page.blocks, page.body, page.is_ocr = [*recognised, *page.comments], range(len(recognised)), True
        page.header = page.footer = []
    elif not own and not recognised:
        page.problem = "is a picture in which OCR found no text"
