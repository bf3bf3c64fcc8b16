"""Turns a file's bytes into documents. Each format has a module, imported only when such a file is met."""

from cortex.memory.ingest.formats.dispatch import read
from cortex.memory.ingest.formats.skip import HEAD_BYTES, is_backup, skip_reason
from cortex.memory.ingest.formats.source import TRASHED

__all__ = ["HEAD_BYTES", "TRASHED", "is_backup", "read", "skip_reason"]
