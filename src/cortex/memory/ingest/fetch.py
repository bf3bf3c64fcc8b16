"""Opens files a little before their turn, so that the disk reads them while earlier ones are being worked on."""

import os
import time
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import suppress
from io import FileIO
from typing import NamedTuple

from cortex.memory.lock import LOCK

_COARSEST_FILE_CLOCK_NS = 2 * 10**9  # FAT's
READERS = " readers 3"
"""Ends every stamp. Raise it when a format is read differently, and the next `add` looks at each file again."""


class Opened(NamedTuple):
    stream: FileIO
    size: int
    stamp: str


def fetch(files: Iterable[tuple[str, str | None]]) -> Generator[Opened | OSError | None, None, None]:
    """Given each file with its last stamp: the open file, the reason why it is not, or None if its stamp is the same.

    A file stays open until the next is asked for.
    """
    ahead: deque[Opened | OSError | None] = deque()

    def drop_first() -> None:
        if isinstance(first := ahead.popleft(), Opened):
            first.stream.close()

    try:
        for file, stamp in files:
            ahead.append(_open(file, stamp))
            if len(ahead) > LOCK.batches.files_ahead:
                yield ahead[0]
                drop_first()
        while ahead:
            yield ahead[0]
            drop_first()
    finally:
        while ahead:
            drop_first()


def file_stamp(status: os.stat_result) -> str:
    """Empty for a file written just now: it could change again within one tick of its clock, and keep its stamp."""
    is_settled = time.time_ns() - status.st_mtime_ns > _COARSEST_FILE_CLOCK_NS
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}" * is_settled


def _open(file: str, last_stamp: str | None) -> Opened | OSError | None:
    try:
        status = os.stat(file)  # noqa: PTH116  # pathlib would take longer than the system does
        if (stamp := file_stamp(status)) and stamp + READERS == last_stamp:
            return None
        stream = FileIO(file)
    except OSError as error:
        return error
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):
            os.posix_fadvise(stream.fileno(), 0, LOCK.batches.bytes_ahead, os.POSIX_FADV_WILLNEED)
    return Opened(stream, status.st_size, stamp + READERS)
