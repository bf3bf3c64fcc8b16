"""When each version reached the tape. A version is stamped by the system's clock, which may have been wrong."""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from itertools import groupby

from cortex.errors import InputError
from cortex.memory.tape.store import Tape, timestamp

_SLACK = timedelta(minutes=1)  # a clock that is set back by less than this was only being synchronised
_MINUTE = len("2026-01-01T00:00")
_REPLACING = """SELECT v.entry FROM versions v WHERE v.entry >= :start AND v.entry < :end
                AND EXISTS (SELECT 1 FROM versions old WHERE old.path = v.path AND old.entry < v.entry) LIMIT 1"""


def next_stamp(last: str) -> str:
    """The time now. Following a `last` stamp that is far ahead would misdate every later write."""
    now = datetime.now(UTC)
    return max(last, timestamp(now)) if last <= timestamp(now + _SLACK) else timestamp(now)


def size_at(tape: Tape, moment: datetime) -> int:
    """The tape's size at a moment. It raises if a file may or may not have been edited or retired by then."""
    now, size = datetime.now(UTC), tape.size()
    if moment >= now:
        return size
    sql = "SELECT added_at, entry FROM versions WHERE entry < :size AND added_at <= :latest ORDER BY entry"
    dated = _in_order(tape.rows(sql, size=size, latest=timestamp(now + _SLACK)))
    count = bisect_right(dated, timestamp(moment), key=lambda version: version[0])
    start, end = dated[count - 1][1] + 1 if count else 0, dated[count][1] if count < len(dated) else size
    if (undated := tape.value(_REPLACING, start=start, end=end)) is not None:
        known = [f"before {dated[count - 1][0][:19]}Z"] if count else []
        known += [f"after {dated[count][0][:19]}Z"] if count < len(dated) else []
        raise InputError(
            f"What this memory held then is not known: {tape.version(undated).source} was changed under a wrong clock."
            + (f" Give a time {' or '.join(known)}." if known else "")
        )
    if not count and dated:
        raise InputError(f"This memory was still empty then: its first file was added at {dated[0][0][:19]} UTC.")
    return start


def _in_order(stamps: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Leave out the fewest minutes of writing that keep the rest from being in order. In a tie, the later write stays.

    This is the longest non-decreasing subsequence, by patience sorting.
    """
    minutes = [(minute, list(versions)) for minute, versions in groupby(stamps, lambda each: each[0][:_MINUTE])]
    ends: list[int] = []  # for each length, the place of the earliest minute that ends a sequence of that length
    previous: list[int] = []
    for place, (minute, _) in enumerate(minutes):
        length = bisect_right(ends, minute, key=lambda end: minutes[end][0])
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [place]
    kept, place = [], ends[-1] if ends else -1
    while place >= 0:
        kept.append(minutes[place][1])
        place = previous[place]
    return [version for versions in reversed(kept) for version in versions]
