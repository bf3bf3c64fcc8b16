"""Dates as people spell them, turned into ISO 8601 that is as precise as the source and never a guess."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal

from cortex import progress

if TYPE_CHECKING:
    from dateutil.parser import parser

Order = Literal["day first", "month first"]

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?")
_YEAR_OR_MONTH = re.compile(r"(?:1[5-9]|2[01])\d\d(?:-(?:0[1-9]|1[0-2]))?")
_EPOCH = re.compile(r"(9\d{8}|[1-3]\d{9})(?:\.\d+|(?:\d{3}){0,3})")  # Seconds to nanoseconds, from 1998 on.
_SERIAL = re.compile(r"[34]\d{4}(?:\.\d+)?")  # A spreadsheet's count of days, from 1900 or from 1904.
_YEAR_LAST = re.compile(r"(?<![\w:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?((?:1[5-9]|2[01])\d\d|\d\d)(?![\d:])")
_CJK = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_HAS_YEAR = re.compile(r"\d{4}|\d\d?[ -][^\W\d]{3,9}[ -]\d\d(?![\d:])")
_IN_NAME = re.compile(r"(?<![^\W_T])((?:19|20)\d\d)([-_. ]?)(\d\d)\2(\d\d)(?![^\W_T])")
_YEAR_LAST_IN_NAME = re.compile(r"(?<![^\W_])(\d\d)([-_.])(\d\d)\2((?:19|20)\d\d)(?![^\W_])")
_SPELT_IN_NAME = re.compile(r"\b(?:\d\d? [^\W\d]{3,9}|[^\W\d]{3,9} \d\d?,?) \d{4}\b")
# CST, IST and BST each name several zones, so they give none.
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
# German, French, Spanish, Italian, Portuguese and Dutch, beside the English that dateutil knows.
_MONTHS = (
    "januar jänner janvier janv enero ene gennaio janeiro januari",
    "februar février févr febrero febbraio fevereiro februari",
    "märz mär mrz mars marzo março maart",
    "avril avr abril abr aprile",
    "mai mayo maggio maio mei",
    "juni juin junio giugno junho",
    "juli juillet juil julio luglio julho",
    "août agosto augustus",
    "septembre septiembre settembre setembro",
    "oktober okt octobre octubre ottobre outubro",
    "novembre noviembre novembro",
    "dezember dez décembre déc diciembre dic dicembre dezembro",
)


class AmbiguousDateError(ValueError):
    """A date such as 01/02/2024, which names two different days."""


class Dates:
    """Reads the dates of one file or column, and says once if they are ambiguous."""

    def __init__(self, file: str, column: Callable[[], Iterable[str]] = tuple) -> None:
        """`column` lists all the dates. It is called only if one of them needs the others to settle its order."""
        self._file = file
        self._order = cache(lambda: _order_of(column()))
        self._noted = False

    def read(self, value: str, line: int | None) -> str | None:
        try:
            return to_iso(value)
        except AmbiguousDateError:
            with suppress(AmbiguousDateError):
                return to_iso(value, self._order())
        if not self._noted:
            self._noted = True
            place = f"{self._file}, line {line}" if line else self._file
            progress.note(
                f"{place}: the date {value!r} can be read in more than one way, so its text was added without a "
                "date. Write such dates as YYYY-MM-DD and add the file again."
            )
        return None


@lru_cache(maxsize=4096)
def to_iso(value: str, order: Order | None = None) -> str | None:
    """None if the value is not a date with a year. Raises AmbiguousDateError if it needs an `order`."""
    value = " ".join(value.split())
    try:
        if _ISO.fullmatch(value):
            return _written(datetime.fromisoformat(value), value)
        if _YEAR_OR_MONTH.fullmatch(value):
            return value
        if epoch := _EPOCH.fullmatch(value):
            return datetime.fromtimestamp(int(epoch[1]), UTC).isoformat()
        if _SERIAL.fullmatch(value):
            raise AmbiguousDateError
        if len(value) > 80 or re.fullmatch(r"(?!(?:19|20)\d{6}$)[-+]?[\d,]*\.?\d*", value):  # A quantity.
            return None
        value = _YEAR_LAST.sub(lambda match: _year_first(match, order), _CJK.sub(r"\1-\2-\3 ", value), count=1)
        return _spelt(value) if _HAS_YEAR.search(value) else None
    except AmbiguousDateError:
        raise
    except (ValueError, ArithmeticError):
        return None


def certain(value: object) -> str | None:
    """The date that a program wrote into a file's metadata, if it is one."""
    try:
        time = None if value is None else to_iso(str(value))
    except AmbiguousDateError:
        return None
    return None if time is None or time.startswith(("0", "1601-01-01", "1970-01-01")) else time  # Unset clocks.


def date_in_name(name: str) -> str | None:
    """The day that a file's name gives, if it gives exactly one."""
    spellings = [
        *(f"{year}-{month}-{day}" for year, _, month, day in _IN_NAME.findall(name)),
        *(f"{first}/{second}/{year}" for first, _, second, year in _YEAR_LAST_IN_NAME.findall(name)),
        *_SPELT_IN_NAME.findall(re.sub("[-_]", " ", name)),
    ]
    days = {day for day in map(certain, spellings) if day and len(day) == 10}
    return days.pop() if len(days) == 1 else None


def _year_first(match: re.Match[str], order: Order | None) -> str:
    first, separator, second, year = int(match[1]), match[2], int(match[3]), int(match[4])
    if len(match[4]) == 2:
        if separator == "-" and year <= 31:  # 24-03-15 may as well begin with its year.
            raise AmbiguousDateError
        year = _in_century(year)
    order = _order_of([match[0]]) or order
    if order is None and first != second:
        raise AmbiguousDateError
    return (date(year, first, second) if order == "month first" else date(year, second, first)).isoformat()


def _order_of(values: Iterable[str]) -> Order | None:
    """The order that some of the dates prove and none contradicts."""
    proved: set[Order] = set()
    for match in filter(None, map(_YEAR_LAST.search, values)):
        if int(match[1]) > 12:
            proved.add("day first")
        elif int(match[3]) > 12:
            proved.add("month first")
    return proved.pop() if len(proved) == 1 else None


def _spelt(value: str) -> str | None:
    # "GMT+2" means two hours ahead to everyone but POSIX, which dateutil follows.
    value = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", " ", value)
    # dateutil fills what is missing from a default, so what differs under two defaults was not in the text.
    one, other = (
        _parser().parse(value, default=default, tzinfos=_zone)
        for default in (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))
    )
    if one.year != other.year or one.month != other.month or not 1000 <= one.year < 2200:
        return None
    if one.day != other.day:
        return one.isoformat()[:7]
    if one.hour != other.hour:
        return one.date().isoformat()
    return one.isoformat(timespec="auto" if re.search(r"\d:\d\d:\d\d", value) else "minutes")


def _written(moment: datetime, iso: str) -> str:
    is_usual = len(iso) == 19 and iso[10] == "T" and iso[16] == ":" and iso[11:13] != "24"
    if is_usual or len(iso) == 10:
        return iso
    return moment.isoformat(timespec="auto" if iso[16:17] == ":" else "minutes")


def _zone(name: str | None, offset: int | None) -> int | None:
    """Seconds east of UTC. Without this, dateutil's answer depends on the machine's own zone."""
    return _ZONE_HOURS[name] * 3600 if offset is None and name in _ZONE_HOURS else offset


def _in_century(year: int) -> int:
    return year if year >= 100 else year + (1900 if year >= 69 else 2000)


@cache
def _parser() -> "parser":
    from dateutil.parser import parser, parserinfo

    class Words(parserinfo):
        JUMP = [*parserinfo.JUMP, "de", "um", "à", "er", "uhr", "the"]  # noqa: RUF012
        MONTHS = [(*english, *others.split()) for english, others in zip(parserinfo.MONTHS, _MONTHS, strict=True)]  # type: ignore[misc]  # noqa: RUF012

        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return year if century_specified else _in_century(year)  # dateutil's own pivot moves with the clock.

    return parser(Words())
