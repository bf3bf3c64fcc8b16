"""The numbers of a claim, which its evidence must have too. A model lets a changed one slip by."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()
_PLACES = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_VALUES = {word: value for words in (_SMALL, _PLACES) for value, word in enumerate(words)} | {
    **{form: 20 + 10 * n for n, word in enumerate(_TENS) for form in (word, word[:-1] + "ieth", word[:-1] + "ies")},
    "twice": 2,
    "thrice": 3,
    "dozen": 12,
}
_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "bn": 9, "trillion": 12}
_NUMBER = re.compile(
    rf"""(?P<currency>[$€£¥₹]\ ?)?
    (?: (?P<sign>(?<![^\s($€£])[-−])?
        (?P<digits>(?:\d{{1,3}}(?:,\d{{3}}){{1,9}}(?!\d)|\d{{1,30}}|(?<![^\s($])(?=\.\d)) (?:\.\d{{1,30}})?)
      | \b(?P<tens>(?:{"|".join(_TENS)})[-\ ](?={"|".join(_SMALL[1:10] + _PLACES[1:10])}))?
        (?P<word>{"|".join(_VALUES)})\b
      | \ba(?=\ (?:hundred|thousand|million|billion)\b) )
    (?: \ ?(?P<scale>{"|".join(name for name in _SCALES if len(name) > 1)})\b | (?(currency)(?P<short>[km])\b|(?!)) )?
    (?: (?P<plural>['’]?s\b|(?<=ties)) | (?:(?<=th)|(?<=st)|(?<=nd)|(?<=rd)|th|st|nd|rd)[-\ ](?P<century>century) )?""",
    re.VERBOSE | re.IGNORECASE,
)
_BOUND = re.compile(
    r"""\b(?: (?P<above>over|above|(?:more|greater|higher|longer|older|later)\ than|at\ least|after|exceed\w*)
            | (?P<below>top|under|below|(?:less|fewer|lower|shorter|younger|earlier)\ than|at\ most|before|prior\ to|by)
            | (?P<near>about|around|approximately|roughly|nearly|almost|some|close\ to) )\ (?:the\ )?(?:US)?$""",
    re.VERBOSE | re.IGNORECASE,
)
_YEARS = re.compile(r" (?:(?P<decades>decades)|centuries)\b")
_NOT_A_COUNT = frozenset({"one", "first", "second"})  # "one of the", "at first", "a second time"
# How far a figure may lie from "about" or "over" a number. One further off is more often about something else.
_NEAR, _FAR = Decimal("0.1"), Decimal(9)


class Number(NamedTuple):
    text: str
    value: Decimal
    currency: str
    low: Decimal
    high: Decimal
    """The values that bear it out: itself, or a range for "over 50" and "the 1990s"."""


def numbers(text: str) -> Iterator[Number]:
    for found in _NUMBER.finditer(text):
        if found["digits"]:
            value = Decimal("-" * bool(found["sign"]) + found["digits"].replace(",", ""))
        else:
            parts = (found["tens"] or "zero ")[:-1], found["word"] or "one"
            value = Decimal(sum(_VALUES.get(part.casefold(), 0) for part in parts))
        value *= 10 ** _SCALES.get((found["scale"] or found["short"] or "").casefold(), 0)
        if span := _YEARS.match(text, found.end()):
            value *= 10 if span["decades"] else 100
        low = high = value
        if found["century"]:
            low, high = 100 * (value - 1), 100 * value
        elif found["plural"] and value % 10 == 0:
            high += 9 if value % 100 or value == 2000 else 99
        if bound := _BOUND.search(text, max(found.start() - 30, 0), found.start()):
            slack = abs(value) * (_NEAR if bound["near"] else _FAR)
            low, high = low - slack * (not bound["above"]), high + slack * (not bound["below"])
        yield Number(found[0], value, (found["currency"] or "").strip(), low, high)


def missing_number(claim: str, evidence: str) -> str | None:
    """The first of a claim's numbers that no number in the evidence bears out."""
    given = list(numbers(evidence))
    for number in numbers(claim):
        if number.text.lower() not in _NOT_A_COUNT and not any(_bears_out(each, number) for each in given):
            return number.text
    return None


def _bears_out(given: Number, claimed: Number) -> bool:
    if given.currency and claimed.currency and given.currency != claimed.currency:
        return False
    is_short_decade = claimed.text.endswith("s") and claimed.high < 100 and 1900 <= given.value < 2000  # the 80s
    return given.value == claimed.value or claimed.low <= given.value - 1900 * is_short_decade <= claimed.high
