"""Says when a text was written, as far as that can be trusted, and which of two is plainly the later."""

from datetime import UTC, datetime

from cortex.memory.chronicle.store.sections import DAY, seconds_of, sections_of
from cortex.memory.ingest import Span


def time_of(span: Span) -> str | None:
    """By its journal entry's heading, or its label. A file's metadata holds the date of a template or an export."""
    record = span.passage.record
    if record.label.time_origin == "document metadata":
        return None
    return next((part.time for part in sections_of(record) if part.start < span.end and span.start < part.end), None)


def time_order(time: str | None) -> float:
    """A key to sort by, which puts undated text first."""
    return seconds_of(time) if time else 0


def is_later(one: str | None, other: str | None) -> bool:
    """A date in the future is a slip, and settles nothing."""
    if not one or not other or one.startswith(other):  # "2026-02" may be before or after "2026-02-11"
        return False
    # When only one time has a zone, the other could be in any.
    zoned = [len(time) > 10 and time[-6] in "+-" for time in (one, other)]
    unknown = 14 * 3600 * (zoned[0] != zoned[1] and min(len(one), len(other)) > 10)
    return seconds_of(other) + unknown < seconds_of(one) <= seconds_of(datetime.now(UTC).date().isoformat()) + 2 * DAY
