"""Measures what a PDF's streams unpack to."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

from cortex.memory.ingest.formats.source import Source
from cortex.memory.lock import LOCK

_STREAM = re.compile(rb"stream(?<!endstream)\r?\n")
_DEFLATED = re.compile(rb"/Fl(?:ateDecode)?\b")
_NEVER_UNPACKED = re.compile(rb"/Subtype\s*/Image|/EmbeddedFile")
_CHUNK = 1 << 14  # unpacks to at most 17 MB


def refuse_if_expansive(source: Source) -> None:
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
