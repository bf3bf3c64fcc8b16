"""Finds the day that a heading gives."""

import re

from cortex.verify import Evidence, dates_in

YEAR = re.compile(r"(?:19|20)\d\d")
_WEEKDAY = re.compile(r"\W*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*)?", re.IGNORECASE)
_LONGEST = len("Wednesday, September 30th, 2026:")


def day_in(heading: str) -> str | None:
    """In ISO form, if it has exactly one."""
    days = [date.period for date in dates_in(Evidence(heading)) if date.period]
    return days[0].first.isoformat() if len(days) == 1 and days[0].first == days[0].last else None


def is_only_a_day(line: str) -> bool:
    """Perhaps with its weekday. That is how a plain journal heads an entry."""
    dates = dates_in(Evidence(line)) if len(line) <= _LONGEST and YEAR.search(line) else []
    return any(date.period and _WEEKDAY.fullmatch(line.replace(date.words, "")) for date in dates)
