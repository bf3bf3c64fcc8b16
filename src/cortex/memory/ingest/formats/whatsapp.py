"""A chat exported from WhatsApp: one document a message, with its author and time."""

import re
from collections.abc import Iterator
from hashlib import sha256

from cortex.memory.ingest.formats import plain
from cortex.memory.ingest.formats.catalogue import WHATSAPP_LINE
from cortex.memory.ingest.formats.fields import Fields
from cortex.memory.ingest.formats.rows import Rows
from cortex.memory.ingest.formats.skip import holds_private_key
from cortex.memory.ingest.formats.source import Found, Source

_MESSAGE = re.compile(rf"^{WHATSAPP_LINE}(?:([^:\n]{{1,60}}): )?", re.MULTILINE)


def read(source: Source) -> Found:
    text = source.text.replace("\r\n", "\n")
    starts = list(_MESSAGE.finditer(text))
    # A log has times too, but no authors, or levels in capitals. In a chat only notices lack one.
    if (
        2 * sum(bool(start[3]) and not start[3].isupper() for start in starts) < len(starts)
        or not starts
        or holds_private_key(source.utf8)
    ):
        yield from plain.read(source)
        return
    thread = sha256(starts[0][0].encode()).hexdigest()[:16]

    def messages() -> Iterator[tuple[Fields, int]]:
        line, counted = 1, 0
        for start, following in zip(starts, [*starts[1:], None], strict=True):
            line, counted = line + text.count("\n", counted, start.start()), start.start()
            said = text[start.end() : following.start() if following else None].replace("\u200e", "").strip()
            day, _, clock = (start[1] or start[2]).replace(",", "").partition(" ")
            when = f"{day} {re.sub(r'(?<=[0-9])[.](?=[0-9])', ':', clock)}"
            yield {"text": said, "author": start[3] or "", "time": when, "thread": thread}, line

    rows = Rows(source.name, lambda: (fields for fields, _ in messages()))
    yield from (rows.document(fields, line) for fields, line in messages() if fields["text"])
