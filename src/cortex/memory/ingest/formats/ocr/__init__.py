"""Reads scans and pictures of text, through the Tesseract that liteparse carries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeVar

from cortex import progress
from cortex.memory.ingest.formats.blocks import Block
from cortex.memory.ingest.formats.isolation import isolated
from cortex.memory.ingest.formats.ocr.language_data import data_folder
from cortex.memory.ingest.formats.ocr.recognition import recognise
from cortex.memory.ingest.formats.source import TRIED_AGAIN, Source, UnreadableError

if TYPE_CHECKING:
    from PIL.Image import Image

T = TypeVar("T")


def recognised(
    source: Source, picture_in: Callable[..., Image], data: bytes, *arguments: object, is_figure: bool = False
) -> list[Block]:
    """The text of `picture_in(data, *arguments)`, which is opened in a worker process. Empty if it has none."""
    if not source.ocr.enabled:
        raise UnreadableError(f"is a scan or a picture, and memory.ocr.enabled is off; {TRIED_AGAIN}")
    folder = data_folder(source.ocr)
    return isolated("a picture", recognise, data, picture_in, arguments, is_figure, folder, source.ocr.languages)


class Progress(ExitStack):
    """A bar over a file's pages, which appears only if one of them is a scan."""

    def __init__(self, source: Source, pages: int) -> None:
        super().__init__()
        self._description, self._pages, self._done = f"Reading {source.name} by OCR", pages, 0
        self._advance: progress.Advance | None = None

    def show(self) -> None:
        if not self._advance:
            self._advance = self.enter_context(progress.task(self._description, self._pages))
            self._advance(self._done)

    def counted(self, pages: Iterable[T]) -> Iterator[T]:
        for page in pages:
            self._done += 1
            if self._advance:
                self._advance(1)
            yield page
