"""Dates in the math worker's expressions, which would otherwise be read as subtractions or divisions."""

import re
from datetime import date, timedelta

from cortex.engine.workers.task import WorkerError

_ISO = r"(\d{4}-\d\d-\d\d)"
_SHIFT = re.compile(rf"{_ISO} ?([+-]) ?(\d+) ?(day|week)s?")
_DIFFERENCE = re.compile(rf"(?:^|(?<=\()) ?{_ISO} ?- ?{_ISO} ?(?=$|\))")
_YEAR, _DAY, _MONTH = r"[12]\d{3}", r"(?:[0-2]?\d|3[01])", r"(?:0?\d|1[0-2])"
# Whole dates in any order, and parts of dates that a leading zero or a second date gives away.
_DATE_LIKE = re.compile(
    rf"(?<![\d.,])(?:{_YEAR}([-/]){_MONTH}\1{_DAY}|{_DAY}([-/]){_DAY}\2{_YEAR}|{_DAY}/{_DAY}/\d\d"
    rf"|(?:\d{{1,2}}|{_YEAR})[-/]0\d|0\d[-/](?:\d{{1,2}}|{_YEAR})|{_YEAR}-1[0-2] ?- ?{_YEAR}-1[0-2])(?![\d.])"
)


def shifted_date(text: str) -> str | None:
    """The result, if the whole text is a date with days or weeks added or taken away."""
    if not (shift := _SHIFT.fullmatch(text)):
        return None
    start, sign, count, unit = shift.groups()
    return str(_date(start) + timedelta(**{f"{unit}s": int(sign + count)}))


def without_dates(text: str) -> str:
    """The text with each difference of two dates as its number of days. Any other date is an error."""
    text = _DIFFERENCE.sub(lambda dates: f"({(_date(dates[1]) - _date(dates[2])).days})", text)
    if found := _DATE_LIKE.search(text):
        raise WorkerError(
            f"{found[0]} looks like a date. Write 2024-03-15 - 2024-03-01 for the days between two, or "
            "2024-03-15 + 30 days. If it is arithmetic, put spaces around the signs."
        )
    return text


def _date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise WorkerError(f"There is no date {text}.") from None
