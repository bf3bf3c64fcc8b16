"""Parses PDFs, Office files and pictures before their turn, so that a folder of short ones uses every core."""

import os
from collections.abc import Generator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cortex.memory.ingest import formats
from cortex.memory.ingest.fetch import READERS, file_stamp
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Unread
from cortex.parallel import in_threads
from cortex.settings import OcrSettings


class Upcoming(NamedTuple):
    file: str
    last_stamp: str | None
    last_digest: str | None


class Parsed(NamedTuple):
    digest: str
    """Of the bytes that were parsed. The file may have changed again by its turn."""
    contents: list[Document | Unread]


def read_ahead(files: Sequence[Upcoming], most_bytes: int, ocr: OcrSettings) -> Generator[Parsed | None, None, None]:
    """None for a file that is large, has not changed or cannot be opened, which is left to its turn."""

    def parse(upcoming: Upcoming) -> Parsed | None:
        with suppress(OSError):
            status = (file := Path(upcoming.file)).stat()
            if file_stamp(status) + READERS == upcoming.last_stamp or status.st_size > min(
                most_bytes, LOCK.parsers.ahead_bytes
            ):
                return None
            digest, name = sha256(content := file.read_bytes()).hexdigest(), upcoming.file.rpartition(os.sep)[2]
            is_known = digest == upcoming.last_digest and (upcoming.last_stamp or "").endswith(READERS)
            if not (is_known or formats.skip_reason(name, content)):
                return Parsed(digest, list(formats.read(name, content, ocr)))
        return None

    return in_threads(parse, iter(files), formats.processes())
