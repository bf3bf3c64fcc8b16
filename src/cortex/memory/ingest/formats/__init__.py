"""Turns a file's bytes into documents. Each format has a module, imported only when such a file is met."""

from cortex.memory.ingest.formats.catalogue import is_picture, is_respelt, is_slow
from cortex.memory.ingest.formats.dispatch import read
from cortex.memory.ingest.formats.isolation import close_idle, processes
from cortex.memory.ingest.formats.skip import HEAD_BYTES, is_backup, skip_reason
from cortex.memory.ingest.formats.source import NO_TEXT, TRASHED, TRIED_AGAIN

__all__ = [
    "HEAD_BYTES",
    "NO_TEXT",
    "TRASHED",
    "TRIED_AGAIN",
    "close_idle",
    "is_backup",
    "is_picture",
    "is_respelt",
    "is_slow",
    "processes",
    "read",
    "skip_reason",
]
