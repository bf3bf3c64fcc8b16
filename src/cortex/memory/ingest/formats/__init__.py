"""Turns a file's bytes into documents. Each format has a module, imported only when such a file is met."""

from cortex.memory.ingest.formats.dispatch import read
from cortex.memory.ingest.formats.skip import HEAD_BYTES, skip_reason

__all__ = ["HEAD_BYTES", "read", "skip_reason"]
