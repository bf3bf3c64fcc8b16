"""Says when a text was written, as far as that can be trusted, and which of two is plainly the later."""

from datetime import UTC, datetime, timedelta

from cortex.memory.chronicle.store.sections import sections_of
from cortex.memory.ingest import Span


def time_of(span: Span) -> str | None:
    """By its journal entry's heading, or its label. A file's metadata holds the date of a template or an export."""
    record = span.passage.record
    if record.label.time_origin == "document metadata":
        return None
    return next((part.time for part in sections_of(record) if part.start < span.end and span.start < part.end), None)


def moment_of(time: str | None) -> datetime:
    """For ordering. A time without a zone is taken as UTC, and no time as the oldest."""
    time = time or "0001"
    moment = datetime.fromisoformat(time + "0000-01-01"[len(time) :])
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def is_later(one: str | None, other: str | None) -> bool:
    """A date in the future is a slip, and settles nothing."""
    if not one or not other or one.startswith(other):  # "2026-02" may be before or after "2026-02-11"
        return False
    # When only one time has a zone, the other could be in any.
    zoned = [len(time) > 10 and time[-6] in "+-" for time in (one, other)]
    unknown = timedelta(hours=14 * (zoned[0] != zoned[1] and min(len(one), len(other)) > 10))
    return moment_of(other) + unknown < moment_of(one) <= datetime.now(UTC) + timedelta(days=1)
