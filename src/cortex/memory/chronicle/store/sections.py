"""Dates the parts of a record: all of it by its label, or each entry of a journal by its heading."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from cortex.memory.tape import Record
from cortex.memory.text.dates import YEAR, day_in, is_only_a_day

DAY = 86_400
_HEADING = re.compile(r"(#{1,6}) [^\n]{1,100}$|[^\n]{1,100}\n[-=~]{3,}\r?$", re.MULTILINE)
_FIRST_LINE = re.compile(r"(?:\A|(?<=\n\n)|(?<=\n\r\n))(#)?[^\n]{1,40}$", re.MULTILINE)  # of a paragraph
_BEFORE_ALL_TIME = datetime(1, 1, 1, tzinfo=UTC).timestamp() - 2 * DAY


class Section(NamedTuple):
    start: int
    end: int
    time: str
    heading: int = 0
    """Where the heading that dates it starts. It ends where the section starts."""


def sections_of(record: Record) -> list[Section]:
    """The dated parts, in order. A heading's date counts only where the label gives no day."""
    time = record.label.time
    entries = [] if time and len(time) >= len("2024-01-31") else list(_entries(record.text))
    return entries or ([Section(0, len(record.text), time)] if time else [])


@lru_cache(maxsize=256)
def seconds_of(time: str) -> float:
    """Always above zero, for ordering. A time with no zone is taken as UTC, and a month as its first day."""
    moment = datetime.fromisoformat(time + "0000-01-01"[len(time) :])
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() - _BEFORE_ALL_TIME


def moment_of(time: str) -> int:
    """In whole seconds, as the chronicle stores it."""
    return int(seconds_of(time))


def _entries(text: str) -> Iterator[Section]:
    headings = list(_dated_headings(text))
    for number, (heading, day) in enumerate(headings, 1):
        end = headings[number][0].start() if number < len(headings) else len(text)
        sibling = re.compile(rf"\n#{{1,{len(heading[1] or '#')}}} ").search(text, heading.end(), end)
        yield Section(heading.end(), sibling.start() if sibling else end, day, heading.start())


def _dated_headings(text: str) -> Iterator[tuple[re.Match[str], str]]:
    position = 0
    while year := YEAR.search(text, position):  # far rarer than the start of a line
        start = text.rfind("\n", 0, year.start()) + 1
        heading = _HEADING.match(text, start)
        if not heading and (line := _FIRST_LINE.match(text, start)) and is_only_a_day(line[0]):
            heading = line
        if heading and (day := day_in(heading[0])):
            yield heading, day
        position = heading.end() if heading else text.find("\n", year.end()) + 1 or len(text)
