"""Documents that Cortex cannot read: they are named, with the way out, rather than passed over as binaries."""

from cortex.memory.ingest.formats.catalogue import UNREAD_ARCHIVES, WAYS_OUT
from cortex.memory.ingest.formats.source import Found, Source
from cortex.memory.tape import NOT_STORED, Unread


def read(source: Source) -> Found:
    # An archive may hold a key, and photographs would fill the disk.
    unstored = f", {NOT_STORED}" * (source.suffix in (*UNREAD_ARCHIVES.split(), "heic", "heif"))
    yield Unread(f"is a .{source.suffix} file, which Cortex cannot read{unstored}; {WAYS_OUT[source.suffix]}")
