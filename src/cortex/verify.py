"""Re-checks a Cortex certificate, with no memory and nothing but Python's standard library.

    python verify.py CERTIFICATE [--root HEX] [--key HEX] [--consistency PROOF] [--json]

Copy this one file anywhere. `verify` and `verify_claims` list the checks; the rest of Cortex imports them from here.
Exit status: 0 valid, 1 not valid, 2 a file could not be read.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from hashlib import sha256, sha512
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any, NamedTuple

FORMAT_1 = "cortex-certificate-1"  # verbatim claims only
FORMAT = "cortex-certificate-2"
FORMATS = (FORMAT_1, FORMAT)
MAX_FILE_BYTES = 16_000_000  # a saved answer that lists 100 passages of Chinese, in ASCII escapes, can take 11 MB
MAX_DEPTH = 64
MAX_TEXT = 20_000  # characters in a claim with its basis, or in a quote's paragraphs: a whole record has 16,384
MAX_WORK = 8_000_000  # characters to compare. A short connection can send the checks through two long claims again
FREE_CONNECTIONS = 40  # as many as a reasoner may submit. Only further ones count their claims again

Json = dict[str, Any]


class Invalid(Exception):
    """A check failed. The message says which."""


class Evidence(NamedTuple):
    """A quote, with what is proven about it."""

    text: str
    time: str | None = None
    about: str = ""
    """Its label's title and author."""
    context: str = ""
    """The paragraphs around it, which show whether its "yesterday" was cut from "the day before yesterday"."""
    place: tuple[tuple[tuple[int, int], int], ...] = ()
    """The entry and number of each paragraph, with a bit set for each of the quote's characters in it."""


class Statement(NamedTuple):
    """A claim that has passed its checks."""

    text: str
    evidence: Sequence[Evidence]
    basis: Json | None = None


def verify(certificate: Json, root: str | None = None, key: str | None = None, consistency: Json | None = None) -> None:
    """Raise Invalid unless every check passes. Without `root` or `key`, the certificate's own is trusted."""
    for name, given in (("root", root), ("key", key)):
        _require(
            given is None or bool(re.fullmatch("[0-9a-fA-F]{64}", given)),
            f"the given {name} is not 64 hexadecimal digits",
        )
    _require(consistency is None or root is not None, "a consistency proof needs the root that it leads to")
    try:
        _require(certificate["format"] in FORMATS, f"its format is not {' or '.join(FORMATS)}")
        tape = certificate["tape"]

        # 1. Nothing has changed since the key's owner signed it.
        _require(key is None or key.lower() == certificate["key"], "it is signed with a different key")
        signer, signature = _unhex(certificate["key"], 32), _unhex(certificate["signature"], 64)
        _require(signed_by(signer, signed_bytes(certificate), signature), "its signature does not match its contents")

        # 2. Its tape is the expected one, or a beginning of it.
        if root is not None and root.lower() != tape["root"]:
            if consistency is None:
                raise Invalid("its root is not the given one (if the tape has grown since, add a consistency proof)")
            old, new, path = _unhex(tape["root"]), _unhex(root.lower()), _hashes(consistency["path"])
            grown = consistent(tape["size"], old, consistency["size"], new, path)
            _require(grown, "the given root does not extend its root")

        verify_claims(certificate)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise Invalid(f"it is malformed ({type(error).__name__}: {error})") from None


def verify_claims(certificate: Json) -> None:
    claims, connections = certificate["claims"], certificate.get("connections", [])
    _require(len(claims) > 0, "it holds no claim")
    _require(certificate["format"] != FORMAT_1 or fits_format_1(certificate), "it holds more than format 1 can")
    for each in connections:
        places = each["first"], each["second"]
        named = all(type(n) is int and 0 <= n < len(claims) for n in places) and places[0] != places[1]
        _require(named, "a connection does not name two claims")
    _check_limits(claims, connections)

    # 3. Each quote is whole words of paragraphs that are under the root, with the label it shows.
    for quote in (quote for each in [*claims, *connections] for quote in each["quotes"]):
        _require(_under_root(quote, certificate["tape"]), "a quoted passage is not under its root")
        _require(find_span(quote["text"], _context(quote)) is not None, "a quote is not in its passage")

    statements = [Statement(claim["text"], _evidence(claim), claim.get("basis")) for claim in claims]
    for claim, statement in zip(claims, statements):  # noqa: B905
        check_claim(claim["closure"], statement)
    for each in connections:
        tie = Statement(each["text"], _evidence(each), each.get("basis"))
        check_connection(each["kind"], each["closure"], tie, statements[each["first"]], statements[each["second"]])


def _check_limits(claims: Sequence[Json], connections: Sequence[Json]) -> None:
    """Within these, the time that the checks take grows only as the text does."""
    groups = [[each] for each in [*claims, *connections[:FREE_CONNECTIONS]]]
    groups += [[tie, claims[tie["first"]], claims[tie["second"]]] for tie in connections[FREE_CONNECTIONS:]]
    work = 0
    for group in groups:
        texts = [len(each["text"]) + len(str(each.get("basis", ""))) for each in group]
        quotes = [max(len(quote["text"]), len(_context(quote))) for each in group for quote in each["quotes"]]
        _require(max(texts + quotes) <= MAX_TEXT, f"a claim or a quoted passage has over {MAX_TEXT:,} characters")
        work += sum(quotes) + (sum(texts) + 100) * len(quotes)
        _require(work <= MAX_WORK, f"checking it would compare over {MAX_WORK:,} characters")


def fits_format_1(certificate: Json) -> bool:
    return not certificate.get("connections") and all(each["closure"] == "verbatim" for each in certificate["claims"])


def check_claim(closure: str, claim: Statement) -> None:
    text, evidence, basis = claim
    _require(len(evidence) > 0, "a claim is not in its quotes")
    if closure == "verbatim":
        # 4. A verbatim claim is whole words of one of its quotes.
        _require(basis is None, "a verbatim claim has a basis")
        _require(any(find_span(text, quote.text) for quote in evidence), "a claim is not in its quotes")
    elif closure == "derived":
        # 5. A derived claim is what its rule makes of its quotes, and not a word more.
        _require(agrees(text, recompute(basis or {}, evidence).text), "a derived claim is not what its rule gives")
    elif closure == "oracle":
        # 6. A paraphrase names the model that judged it, and invents no number, name or negation. It is not proven.
        judge = basis or {}
        named = all(isinstance(judge.get(field), str) and judge[field] for field in ("model", "revision"))
        _require(named and type(judge.get("score")) in (int, float), "a paraphrase does not name its judge and score")
        objection = oracle_objection(text, evidence)
        _require(objection is None, f"a paraphrase {objection}")
    else:
        raise Invalid("a claim has an unknown closure")


def check_connection(kind: str, closure: str, tie: Statement, first: Statement, second: Statement) -> None:
    if kind == "because":
        # 7. A cause is stated by a quote of the connection's own: word for word, or in a named model's judgement.
        _require(closure in ("verbatim", "oracle"), "a cause can only be quoted or paraphrased")
        check_claim(closure, tie)
        if closure == "verbatim":
            stated = stated_cause(first.text, second.text, tie.text) == tie.text
        else:
            stated = tie.text == because(first.text, second.text) and any(gives_a_cause(q.text) for q in tie.evidence)
        _require(stated, "no quote states the cause")
        return
    _require(closure == "derived" and not tie.evidence, "a connection has the wrong closure")
    if kind == "both_mention":
        # 8. A shared name is whole words of a quote of each claim. It shows nothing else.
        expected = both_mention((tie.basis or {})["name"], first, second)
    else:
        # 9. One claim is before another only if every day that it can mean is before every day that the other can.
        _require(kind in ("before", "after"), "a connection has an unknown kind")
        order, expected = in_order(event_date(first), event_date(second))
        _require(kind == order, "a connection has its dates the wrong way round")
    _require(tie.text == expected, "a connection does not say what its claims show")


def _under_root(quote: Json, tape: Json) -> bool:
    """A record is a small tree of salted pieces (its label, then its paragraphs); that tree's root is on the tape."""
    proof = quote["proof"]
    pieces = [(0, canonical(quote["label"]), proof["label"])]
    pieces += [(proof["first"] + n, piece["text"].encode(), piece) for n, piece in enumerate(proof["paragraphs"])]
    roots = {
        root_from_path(leaf_hash(_unhex(piece["salt"], 16) + content), index, proof["pieces"], _hashes(piece["path"]))
        for index, content, piece in pieces
    }
    content_root = roots.pop()
    if roots or content_root is None or proof["first"] < 1:
        return False
    leaf = entry_hash(_unhex(proof["previous"]), proof["pieces"], content_root)
    return root_from_path(leaf, proof["entry"], tape["size"], _hashes(proof["path"])) == _unhex(tape["root"])


def _context(quote: Json) -> str:
    return "".join(piece["text"] for piece in quote["proof"]["paragraphs"])


def _evidence(claim: Json) -> list[Evidence]:
    def read(quote: Json, proof: Json) -> Evidence:
        paragraphs = [piece["text"] for piece in proof["paragraphs"]]
        return evidence_in(quote["text"], quote["label"], proof["entry"], proof["first"], paragraphs)

    return [read(quote, quote["proof"]) for quote in claim["quotes"]]


def evidence_in(text: str, label: Json, entry: int, first: int, paragraphs: Sequence[str]) -> Evidence:
    """A quote from these paragraphs of a record, the earliest of which is its piece number `first`."""
    context = "".join(paragraphs)
    start, end = find_span(text, context) or (0, 0)
    place, quoted = [], (1 << end) - (1 << start)
    for piece, paragraph in enumerate(paragraphs, first):
        if bits := quoted & ((1 << len(paragraph)) - 1):
            place.append(((entry, piece), bits))
        quoted >>= len(paragraph)
    about = "\n".join(label.get(field) or "" for field in ("title", "author"))
    return Evidence(text, label.get("time"), about, context, tuple(place))


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Invalid(otherwise)


def _unhex(text: str, length: int = 32) -> bytes:
    if not re.fullmatch("[0-9a-f]*", text) or len(text) != 2 * length:
        raise ValueError(f"expected {2 * length} hexadecimal digits")
    return bytes.fromhex(text)


def _hashes(path: Sequence[str]) -> list[bytes]:
    return [_unhex(node) for node in path]


# Spans: whole words and whole numbers only.

# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul (whose particles join their noun).
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_GROUPING = r"[-.,:/'’\u00a0\u202f\u2009\u066b\u066c]"
_NUMERAL = "[〇零一二三四五六七八九十百千万萬亿億]"
_INSIDE = re.compile(
    rf"""
      (?<=\d)(?={_GROUPING}\d) | (?<=\d{_GROUPING})(?=\d)             # 1|,500   1.|5   2026-|02
    | (?<=\d)(?<!\d{{4}})(?=\ \d{{3}}\b) | (?<=\d\ )(?<!\d{{4}}\ )(?=\d{{3}}\b)  # 15| 000
    | (?<=[-−.])(?<![\w).%][-−.])(?=[$€£]?\d)                        # -|5   .|5
    | (?<=[^\W\d])(?=[-‐‑][^\W\d]) | (?<=[^\W\d][-‐‑])(?=[^\W\d])     # non-|binding
    | (?<=\w)(?=['’](?!s\b)\w) | (?<=\w['’])(?=\w)                    # can|'t, but not Ada|'s
    | (?<={_NUMERAL}|\d)(?={_NUMERAL})
    """,
    re.VERBOSE,
)
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_MOST_RETRIED = 2_000_000  # characters of matches that split a word. Only a text such as "aaaa…" has so many


def splits_a_word(text: str, position: int) -> bool:
    """Would a cut before `position` fall inside a word or a number?"""
    if not 0 < position < len(text):
        return False
    pair = text[position - 1 : position + 1]
    if unicodedata.category(pair[1])[0] == "M" or _INSIDE.match(text, position):
        return True
    joined = all(c.isalnum() or c in "_\u00ad\u200c\u200d" or unicodedata.category(c)[0] == "M" for c in pair)
    return joined and not _UNSPACED_LETTER.search(pair)


def find_span(needle: str, text: str) -> tuple[int, int] | None:
    """The first place where `text` has exactly these whole words. Only the white space between them may differ."""
    # One space for each run of white space. The marks at the ends keep a run there from vanishing.
    words, flat = " ".join(needle.split()), " ".join(f"|{text}|".split())[1:-1]
    at = flat.find(words)
    if at < 0 or not any(map(str.isalnum, words)):
        return None
    runs = [run.span() for run in re.finditer(r"\s\s+", text)] if len(flat) < len(text) else []
    lost = [0, *accumulate(end - start - 1 for start, end in runs)]
    flat_starts = [start - before for (start, _), before in zip(runs, lost)]  # noqa: B905
    for _ in range(_MOST_RETRIED // len(words) + 1):
        start, end = (place + lost[bisect_left(flat_starts, place)] for place in (at, at + len(words)))
        if not (splits_a_word(text, start) or splits_a_word(text, end)):
            return start, end
        if (at := flat.find(words, at + 1)) < 0:
            break
    return None


# Dates, in English. Words that do not fix a date ("recently", "over a week ago", "3/4/23") are not read as one.

MONTHS = "January February March April May June July August September October November December".split()
_WEEKDAYS = "mon tue wed thu fri sat sun".split()
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_DAYS_FROM_TODAY = {
    "day before yesterday": -2,
    "day after tomorrow": 2,
    **dict.fromkeys(["yesterday", "last night"], -1),
    **dict.fromkeys(["today", "tonight", "this morning", "this afternoon", "this evening"], 0),
    "tomorrow": 1,
}
_STEPS = {"last": -1, "this past": -1, "this": 0, "this coming": 1, "next": 1}
_MONTH = "(?-i:" + "|".join(f"{name}|{name.upper()}|{name[:3]}" for name in MONTHS) + "|Sept)"
_YEAR = r"(?:1\d|2[01])\d\d"
_DATE = rf"""(?ix)\b(?:
    (?P<iso>\d{{4}}-\d\d-\d\d)(?:T[\d:.]*\d(?:Z|[-+]\d\d:?\d\d)?)?
  | (?: (?P<day>\d\d?)(?:st|nd|rd|th)?\s(?:of\s)?(?P<month>{_MONTH})
      | (?P<month2>{_MONTH})\.?\s(?:the\s)?(?P<day2>\d\d?)(?:st|nd|rd|th)?
      | (?P<month3>{_MONTH})(?=\.?,?\s(?:of\s)?(?:{_YEAR}|(?:last|this|next)\syear)\b)
    ) (?:\.?,?\s(?:of\s)?(?:(?P<year>\d{{3,4}})|(?P<which_year>last|this|next)\syear))?
  | (?:in|since|during)\s(?P<only_year>{_YEAR})
  | (?P<near>{"|".join(_DAYS_FROM_TODAY).replace(" ", "[ ]")})
  | (?P<step>last|next|this(?:\spast|\scoming|(?!\s\w+day)))\s
    (?P<of>week(?:end)?|month|year|spring|summer|autumn|fall|winter
      |{_MONTH}|(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|satur|sun)day|(?-i:Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun))
    (?!\sof\b)
  | (?:on|this)\s(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)
    (?!,?\s(?:the\s)?\d|,?\s{_MONTH}|\s(?:last|next|of|week))
  | (?P<count>\d{{1,3}}|(?:a\s)?(?:few|couple(?:\sof)?)|several|an?|{"|".join(_SMALL[1:])})\s
    (?P<unit>day|weekend|week|month|year)s?\s(?P<way>ago|from\snow)
)\b"""
# What shifts or blurs the date after it: "two days before| 3 May", "more than| a week ago", "the| last year".
_SHIFTED = r"(?i)\b(?:day|night|week|month|year)s?\s+(?:before|after|from|ago)\s+\Z"
_BLURRED = rf"""(?ix)(?:\b(?:over|under|than|least|almost|nearly|half|or|{"|".join(_TENS)}|hundred(?:\s+and)?)\s+
    | (?:\d|\b(?:{"|".join(_SMALL)}))\s*(?:[-–]|to)\s*)\Z"""
_ANOTHERS = r"(?i)(?:\b(?:the|very|my|your|his|her|its|our|their)|['’]s)\s+\Z"
# Which way "on Friday" points. It is read only where the writer tells of their own doings in one tense.
_OWN = r"\b(?:I|[Ww]e|[Mm]y|[Oo]ur)\b"
_BEHIND = r"\b(?:\w+[^e\W]ed|was|were|had|went|got|took|made|met|saw|ran|won|came|bought|did|found|gave|left)\b"
_AHEAD = r"\b(?:will|gonna|going|shall)\b|['’]ll\b"
_UNCLEAR = r"""(?x)\b(?:is|are|am|have|has|would|could|next|due|for|every|usually|always|plan\w*|agreed|decided|booked
    |scheduled|promised|arranged|invited|asked|wanted|supposed|said|told|that)\b|['’](?:m|re)\b"""


class Period(NamedTuple):
    """What a date means: its spelling, and the first and last days on which it can fall."""

    text: str
    first: date
    last: date


class Dated(NamedTuple):
    words: str
    start: int
    period: Period | None
    """None where the words need a record's time, and there is none."""
    reading: str
    """ "stated" with its year, "yearless" (the nearest such day is taken), or "relative"."""


def dates_in(quote: Evidence) -> list[Dated]:
    found = []
    today = written_on(quote.time)
    for match in _matches_in(_DATE, quote):
        before = match.string[max(match.start() - 40, 0) : match.start()]
        unsure = _BLURRED if match["count"] else _ANOTHERS if match["step"] else _SHIFTED
        if (
            re.search(_SHIFTED, before)
            or re.search(unsure, before)
            or match.string.startswith((" BC", "BC"), match.end())
        ):
            continue
        if match["weekday"] and not _tense(match):
            continue
        stated = match["iso"] or match["year"] or match["only_year"]
        yearless = (match["day"] or match["day2"]) and not match["which_year"]
        try:
            period = _period(match, today.first if today and today.first == today.last else None, bool(stated))
        except (ValueError, OverflowError, KeyError):  # 31 June, or an old “yeſterday”
            continue
        reading = "stated" if stated else "yearless" if yearless else "relative"
        found.append(Dated(match[0], match.start(), period, reading))
    return found


def written_on(time: str | None) -> Period | None:
    """The day of a label's time, where it was written. A label may give only a month or a year."""
    return _calendar(*map(int, time[:10].split("-"))) if time else None


def _period(match: re.Match[str], today: date | None, stated: bool) -> Period | None:
    if match["iso"] or match["only_year"]:
        return written_on(match["iso"] or match["only_year"])
    name = match["month"] or match["month2"] or match["month3"]
    month_and_day = [_month_number(name), *map(int, filter(None, [match["day"], match["day2"]]))] if name else []
    if stated:
        return _calendar(int(match["year"]), *month_and_day)
    if today is None:
        return None
    if match["which_year"]:
        return _calendar(today.year + _STEPS[match["which_year"].lower()], *month_and_day)
    if name:
        years = [today.year] if month_and_day == [2, 29] else [today.year, today.year - 1, today.year + 1]
        return min((_calendar(year, *month_and_day) for year in years), key=lambda each: abs(each.first - today))
    if match["near"]:
        return _day(today, _DAYS_FROM_TODAY[match["near"].lower()])
    if match["weekday"]:
        return _stepped(today, _tense(match), match["weekday"].lower())
    if match["step"]:
        return _stepped(today, _STEPS[" ".join(match["step"].lower().split())], match["of"].lower())
    way = -1 if match["way"].lower() == "ago" else 1
    return _counted(today, " ".join(match["count"].lower().split()), match["unit"].lower(), way)


def _tense(match: re.Match[str]) -> int:
    """Of the sentence around a match: -1 for the past, 1 for the future, and 0 if that is not plain."""
    before, after = (
        match.string[max(match.start() - 200, 0) : match.start()],
        match.string[match.end() : match.end() + 200],
    )
    sentence = re.split(r"[.!?\n]", before)[-1] + re.split(r"[.!?\n]", after)[0]
    own, behind, ahead, unclear = (re.search(each, sentence) for each in (_OWN, _BEHIND, _AHEAD, _UNCLEAR))
    if not own or (behind and (ahead or unclear)):
        return 0
    return -1 if behind else 1 if ahead or (unclear and match[0].lower().startswith("this")) else 0


def _stepped(today: date, step: int, unit: str) -> Period | None:
    """Last, this or next something. Last Friday is the latest Friday before today, and next Friday the first after."""
    if unit == "year":
        return _calendar(today.year + step)
    if unit == "month":
        return _month(today, step)
    if unit[:3].title() in (name[:3] for name in MONTHS):
        months = (_month_number(unit) - today.month) * step
        return _month(today, step * (months % 12 or 12)) if step else _calendar(today.year, _month_number(unit))
    if unit[:3] in _WEEKDAYS:
        days = (_WEEKDAYS.index(unit[:3]) - today.weekday()) * step
        return _day(today, step * (days % 7 or 7)) if step else None
    text = f"the {unit} {('of', 'after', 'before')[step]} {_day(today).text}"
    if unit == "week":  # from Sunday or from Monday
        monday = 7 * step - today.weekday()
        return _days(text, today, monday - 1, monday + 6)
    reach = 9 if unit == "weekend" else 460  # seasons differ between the hemispheres
    return _days(text, today, step, step * reach) if step else None


def _counted(today: date, count: str, unit: str, way: int) -> Period:
    """So many days, weeks, months or years ago, or from now."""
    length = {"day": 1, "week": 7, "weekend": 7, "month": 31, "year": 366}[unit]
    number = int(count) if count.isdecimal() else {**_NUMBER_WORDS, "a": 1, "an": 1}.get(count)
    count = f"a {count}" if count.startswith(("few", "couple")) else count
    text = f"{count} {unit}{'s' * (number != 1)} {'before' if way < 0 else 'after'} {_day(today).text}"
    if number is None:  # a few
        return _days(text, today, way * length, way * length * 9)
    days = way * number * length
    if unit == "weekend":
        return _days(text, today, days - 7, days + 7)
    if unit == "week":
        return _days(f"around {_day(today, days).text}", today, days - 3, days + 3)
    if unit == "day":
        return _day(today, days)
    return _month(today, way * number) if unit == "month" else _calendar(today.year + way * number)


def _calendar(year: int, month: int | None = None, day: int | None = None) -> Period:
    if month is None:
        return Period(str(year), date(year, 1, 1), date(year, 12, 31))
    if day is not None:
        return _day(date(year, month, day))
    first = date(year, month, 1)
    return Period(f"{MONTHS[month - 1]} {year}", first, (first + timedelta(31)).replace(day=1) - timedelta(1))


def _day(today: date, later: int = 0) -> Period:
    day = today + timedelta(later)
    return Period(f"{day.day} {MONTHS[day.month - 1]} {day.year}", day, day)


def _days(text: str, today: date, *ends: int) -> Period:
    return Period(text, today + timedelta(min(ends)), today + timedelta(max(ends)))


def _month(today: date, later: int) -> Period:
    year, month = divmod(today.year * 12 + today.month - 1 + later, 12)
    return _calendar(year, month + 1)


def _month_number(name: str) -> int:
    return [month[:3] for month in MONTHS].index(name[:3].title()) + 1


def _matches_in(pattern: str, quote: Evidence) -> list[re.Match[str]]:
    """Matches are sought in the whole paragraph, so that a quote cannot be cut to make one."""
    text = quote.context or quote.text
    start, end = (find_span(quote.text, text) or (0, 0)) if quote.context else (0, len(text))
    up_to_end = takewhile(lambda match: match.end() <= end, re.finditer(pattern, text))
    inside = (match for match in up_to_end if start <= match.start())
    return [each for each in inside if not splits_a_word(text, each.start()) and not splits_a_word(text, each.end())]


# Amounts: a point marks decimals, and commas group thousands.

_NUMBER_WORDS = {word: number for number, word in enumerate(_SMALL)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12, "dozen": 12}
_MEASURES = """% percent °C °F mm cm m km ft mi mg g kg lb oz ml l KB MB GB TB ms s min h kWh mph USD EUR GBP CHF JPY
    cent dollar euro pound yen second minute hour day week month year mile metre meter feet foot inch people""".split()
_AMOUNT = rf"""(?x)(?<!\w)(?<!(?:en|ir|or|if|ix|gh|ne)ty[ ])(?<!hundred[ ])(?<!hundred[ ]and[ ])
    (?P<minus>[-−](?<![\w)%][-−]))? (?P<currency>[A-Z]{{0,2}}[$€£¥₹]|(?:USD|EUR|GBP|CHF|JPY)[ ])? [ ]??
    (?P<digits>(?:\d{{1,3}}(?:,\d{{3}}){{1,8}}|\d{{1,27}})(?:\.\d{{1,27}})?|(?ai:{"|".join(_SMALL[::-1])})\b)
    (?P<scale>(?:[ ](?:{"|".join(_SCALES)})\b)*)
    (?:[ ]?(?P<unit>[€£$]|(?:{"|".join(_MEASURES)})s?(?![\w/])|(?<=[ ])[a-z]{{2,}}[b-hj-rtv-z]s\b))?"""


class Amount(NamedTuple):
    words: str
    value: Fraction
    currency: str = ""
    unit: str = ""

    @property
    def measure(self) -> tuple[str, str]:
        """What two amounts must share to be added or compared. Things that are merely counted have none."""
        unit = self.unit if self.unit in _MEASURES else self.unit.removesuffix("s")
        return self.currency, unit if unit in [*_MEASURES, *"€£$"] else ""


def amounts_in(quote: Evidence) -> list[Amount]:
    """The numbers in a quote, but for those that are part of a date."""
    dates = (match for match in _matches_in(_DATE, quote) if not (match["only_year"] or match["count"]))
    in_dates = {position for match in dates for position in range(*match.span())}
    found = []
    for match in _matches_in(_AMOUNT, quote):
        if match.start("digits") not in in_dates:
            digits = match["digits"].lower().replace(",", "")
            value = Fraction(_NUMBER_WORDS.get(digits, digits)) * (-1 if match["minus"] else 1)
            for scale in match["scale"].split():
                value *= _SCALES[scale]
            found.append(Amount(match[0].strip(), value, match["currency"] or "", match["unit"] or ""))
    return found


def _spell_amount(value: Fraction, currency: str = "", unit: str = "") -> str:
    places = next((n for n in range(60) if (value * 10**n).denominator == 1), None)
    if places is None:
        raise Invalid("a result has no exact decimal")
    places = 2 if currency and places == 1 else places
    whole, part = divmod(int(abs(value) * 10**places), 10**places)
    digits = f"{whole:,}" + (f".{part:0{places}}" if places else "")
    return "-" * (value < 0) + currency + digits + (unit if unit in ("", "%") else " " + unit)


# Derivations. A basis is {"rule": NAME, "terms": [[the place of a quote, words in it], ...]}.

ARITHMETIC = {"sum": " + ", "difference": " − ", "product": " × ", "quotient": " ÷ "}
RULES = {"date": 1, "written": 1, "said": 1, "days": 2, "order": 2, "count": 0, "compare": 2}
RULES.update(dict.fromkeys(ARITHMETIC, 2))
"""How many terms each takes. A sum may take more."""


class Derived(NamedTuple):
    text: str
    working: str


def recompute(basis: Json, evidence: Sequence[Evidence]) -> Derived:
    rule, terms = basis.get("rule"), basis.get("terms", [])
    _require(rule in RULES and set(basis) == {"rule", "terms"}, "a derived claim has an unknown rule")
    _require(len(terms) > 1 if rule == "sum" else len(terms) == RULES[basis["rule"]], "a rule has the wrong terms")
    _require(all(type(n) is int and 0 <= n < len(evidence) for n, _ in terms), "a term names no quote")
    quoted = [(evidence[n], words) for n, words in terms]
    if rule == "count":
        _require(len(distinct(evidence)) == len(evidence), "a quote is counted twice")
        text = f"{len(evidence)} quoted passage{'s' * (len(evidence) != 1)}"
        return Derived(text, "a count of the quotes given here, not of all that the memory holds")
    if rule == "said":
        [(quote, words)] = quoted
        _require(find_span(words, quote.text) is not None, "a term is not in its quote")
        return Derived(f"{words} (as said on {_written(quote).text})", "words of the quote, and its record's date")
    if rule == "written":
        _require(quoted[0][1] == "", "a rule has the wrong terms")
        return Derived(_date_of(*quoted[0]).text, "the date of the record that says this; the event may be on another")
    if rule in ("date", "days", "order"):
        return _from_dates(rule, quoted)
    return _from_amounts(basis["rule"], _amounts_of(quoted))


def agrees(claim: str, result: str) -> bool:
    """Is it the result, or another spelling of that one date or amount? It may leave a unit out, but not add one."""
    quote = Evidence(claim)
    if claim == result or any(d.words == claim and d.period and d.period.text == result for d in dates_in(quote)):
        return True
    said, due = ([a for a in amounts_in(Evidence(text)) if a.words == text] for text in (claim, result))
    return any(
        a.value == b.value and a.currency in ("", b.currency) and a.unit in ("", b.unit, b.unit.removesuffix("s"))
        for a in said
        for b in due
    )


def distinct(evidence: Sequence[Evidence]) -> list[int]:
    """The places of the quotes that overlap no earlier one."""
    kept: list[int] = []
    taken: dict[object, int] = {}
    for n, quote in enumerate(evidence):
        place = quote.place or [(quote.text, 1)]
        if not any(taken.get(paragraph, 0) & bits for paragraph, bits in place):
            kept.append(n)
            taken.update({paragraph: taken.get(paragraph, 0) | bits for paragraph, bits in place})
    return kept


def _written(quote: Evidence) -> Period:
    period = written_on(quote.time)
    if period is None:
        raise Invalid("a quote's record has no date")
    return period


def _date_of(quote: Evidence, words: str) -> Period:
    """With no words, the record's date, which may stand for a quote's only if the quote has none of its own."""
    dates = dates_in(quote)
    if words == "" and not dates:
        return _written(quote)
    for each in dates:
        if each.words == words and each.period:
            return each.period
    raise Invalid("a term is not a date of its quote")


def _from_dates(rule: str, terms: Sequence[tuple[Evidence, str]]) -> Derived:
    periods = [_date_of(*term) for term in terms]
    working = "; ".join(
        (f"“{words}”" if words else "the record's date")
        + (f", written on {_written(quote).text}," if words and quote.time else "")
        + f" is {period.text}"
        for (quote, words), period in zip(terms, periods)  # noqa: B905
    )
    if rule == "date":
        _require(terms[0][1] != "", "a rule has the wrong terms")
        return Derived(periods[0].text, working)
    if rule == "order":
        return Derived(in_order(*periods)[1], working)
    _require(all(each.first == each.last for each in periods), "days can only be counted between exact days")
    days = abs(periods[1].first - periods[0].first).days
    return Derived(f"{days:,} day{'s' * (days != 1)}", working)


def _amounts_of(terms: Sequence[tuple[Evidence, str]]) -> list[Amount]:
    """Each number in the text serves once."""
    quotes = list(dict.fromkeys(quote for quote, _ in terms))
    _require(len(distinct(quotes)) == len(quotes), "terms come from quotes that overlap")
    unused: dict[tuple[Evidence, str], list[Amount]] = {}
    for quote in quotes:
        for amount in reversed(amounts_in(quote)):
            unused.setdefault((quote, amount.words), []).append(amount)
    amounts = []
    for term in terms:
        _require(isinstance(term[1], str) and bool(unused.get(term)), "a term is not a number of its quote")
        amounts.append(unused[term].pop())
    return amounts


def _from_amounts(rule: str, amounts: Sequence[Amount]) -> Derived:
    a, b = amounts[:2]
    alike = len({each.measure for each in amounts}) == 1
    currency, unit = a.currency, max((each.unit for each in amounts), key=len)  # "1 day" and "2 days"
    if any(each.unit.removesuffix("s") != unit.removesuffix("s") for each in amounts):
        unit = ""
    if rule in ("product", "quotient"):
        # The second is a plain multiplier, or a share. Money may also be multiplied or divided by anything else.
        share = b.measure[1] in ("%", "percent")
        ratio = rule == "quotient" and alike and a.unit == b.unit
        plain = not any(b.measure) or share or (bool(a.currency) and not b.currency)
        _require((ratio or plain) and (b.value != 0 or rule == "product"), "the units of the terms do not fit")
        factor = b.value / 100 if share and not ratio else b.value
        value = a.value * factor if rule == "product" else a.value / factor
        currency, unit = ("", "") if ratio else (a.currency, a.unit if any(a.measure) else "")
    else:
        _require(alike, "the units of the terms do not fit")
        if rule == "compare":
            relation = "less than" if a.value < b.value else "more than" if a.value > b.value else "equal to"
            return Derived(f"{a.words} is {relation} {b.words}", "a comparison of two quoted numbers")
        value = sum((each.value for each in amounts), Fraction()) if rule == "sum" else a.value - b.value
    text = _spell_amount(value, currency, unit)
    return Derived(text, ARITHMETIC[rule].join(each.words for each in amounts) + " = " + text)


# Paraphrases: what can be checked of one without a model.

NEGATION = r"(?i)\b(?:not|no|never|none|nobody|nothing|nowhere|neither|nor|without|cannot)\b(?!\. ?\d| only)|n['’]t\b"


IMPLIED_NEGATION = (
    r"(?i)\b(?:lack|absen|refus|declin|fail|den[yi]|reject|ban(?:s|ned)?\b|prohibit|forb|prevent|stop|only\b|instead"
    r"|un(?!der|til|i[tvo])\w{3}|non|\w+less\b)"
)
# "Over 200" and "the 1990s" are true of other numbers than their own.
_INEXACT = r"""(?ix)\b(?:over|under|above|below|than|least|most|about|around|nearly|almost|roughly|approximately|top
    |before|after)\s(?:the\s)?[$€£¥₹]?[\w.,]+ | \b\d+(?:['’]?s|(?:st|nd|rd|th)[-\s]century)\b"""
_ORDINALS = "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()
_NATIONALITY = r"(?:ican|pean|ssian|alian|adian|erman|ish|ese|rench|utch)s?$"


def oracle_objection(claim: str, evidence: Sequence[Evidence]) -> str | None:
    """Why no model's judgement can close this claim. A label's title, author and date count as part of its quote.

    This is a floor, which catches plain inventions. It leaves all that needs understanding to the model.
    """
    quoted = "\n".join(quote.text for quote in evidence)
    dates = [written_on(quote.time) for quote in evidence] + [d.period for q in evidence for d in dates_in(q)]
    known = "\n".join([quoted, *(quote.about for quote in evidence), *(each.text for each in dates if each)])
    if not _words(claim):
        return "has no words"
    exact = re.sub(_INEXACT, " ", claim)
    spelt = {each.value for each in amounts_in(Evidence(exact)) if each.words[0].isalpha() and each.value > 1}
    numbers = _numbers(exact) | spelt
    if numbers and (unseen := numbers - _numbers(known)) and unseen - _spelt_numbers(known):
        return "has a number that its quotes do not"
    names = _capitalised(claim, openers=False)
    stems = {word[:4] for word in _words(known)} | {_initials(run) for run in _capitalised(known)} if names else set()
    for run in names:
        if stems.isdisjoint([_initials(run), *(word[:4] for word in _words(run))]) and not re.search(_NATIONALITY, run):
            return "has a name that its quotes do not"
    # A bare "No" answers a question, which the quote may deny in any words.
    if (
        _words(claim) != {"no"}
        and re.search(NEGATION, claim)
        and not (re.search(NEGATION, quoted) or re.search(IMPLIED_NEGATION, quoted))
    ):
        return "has a negation that its quotes do not"
    return None


def _numbers(text: str) -> set[Fraction]:
    return {Fraction(each.replace(",", "")) for each in re.findall(r"\d{1,99}(?:,\d{3}\b)*(?:\.\d{1,99})?", text)}


def _spelt_numbers(text: str) -> set[Fraction]:
    words = _words(text)
    small = {Fraction(n) for names in (_SMALL, _ORDINALS) for n, word in enumerate(names) if word in words}
    tens = {10 * n + ones for n, word in enumerate(_TENS, 2) if word in words for ones in [Fraction(), *small]}
    return small | tens | {each.value for each in amounts_in(Evidence(text))}


def _capitalised(text: str, openers: bool = True) -> list[str]:
    """Runs of capitalised words. Without `openers`, none that opens a sentence, where a capital makes no name."""
    capitals = "".join(sorted(set(filter(str.isupper, text)))) or "A"
    runs = re.finditer(rf"\b[{capitals}][\w.]*\w(?: (?:of )?[{capitals}]\w*)*", text)
    return [
        run[0]
        for run in runs
        if openers or text[max(run.start() - 9, 0) : run.start()].rstrip(" \"“'‘(")[-1:] not in ".!?:\n"
    ]


def _initials(name: str) -> str:
    return "".join(filter(str.isupper, name)).casefold()[:4] if " " in name or name.isupper() else "?" + name


def _words(text: str) -> set[str]:
    """Without case or accents."""
    return set(re.findall(r"\w+", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))))


# Connections.

_BECAUSE = (
    r"because(?:\s+of)?|due\s+to|owing\s+to|thanks\s+to|as\s+a\s+result\s+of|(?:(?:is|was|are|were)\s+)?caused\s+by"
)
_THEREFORE = r"(?:and\s+)?(?:so|therefore|as\s+a\s+result),?|(?:which\s+)?(?:caused|led\s+to|resulted\s+in|is\s+why)"


def both_mention(name: str, first: Statement, second: Statement) -> str:
    shared = all(any(find_span(name, quote.text) for quote in claim.evidence) for claim in (first, second))
    _require(shared, "a name is not in the quotes of both claims")
    return f"Both mention “{name}”."


def event_date(claim: Statement) -> Period:
    """The date that a claim derives, or else the only one in its first quote, or else that quote's record's."""
    if claim.basis and claim.basis.get("rule") == "date":
        [(n, words)] = claim.basis["terms"]
        return _date_of(claim.evidence[n], words)
    quote = claim.evidence[0]
    dates = dates_in(quote)
    if not dates:
        written = _written(quote)
        return written._replace(text=f"{written.text} (when it was written)")
    meant = [each for each in dates if find_span(each.words, claim.text)] or dates
    _require(len({each.period for each in meant}) == 1, "a claim's quote has more than one date")
    return _date_of(quote, meant[0].words)


def in_order(first: Period, second: Period) -> tuple[str, str]:
    """ "before" or "after", and the sentence that says so."""
    _require(
        first.last < second.first or second.last < first.first, "two dates overlap, so neither is before the other"
    )
    order = "before" if first.last < second.first else "after"
    return order, f"{first.text} is {order} {second.text}"


def stated_cause(effect: str, cause: str, text: str) -> str | None:
    """The words of `text` that join these two with nothing between them but "because", "so" or the like."""
    e, c = (r"\s+".join(map(re.escape, each.rstrip(".").split())) for each in (effect, cause))
    forms = rf"{e},?\s+(?:{_BECAUSE})\s+{c}|{c}[,;.]?\s+(?:{_THEREFORE})\s+{e}|\b(?:{_BECAUSE})\s+{c},\s+{e}"
    return next((match[0] for match in _matches_in("(?i)" + forms, Evidence(text))), None)


def because(effect: str, cause: str) -> str:
    """The sentence that a model must find borne out, for a cause to close as a paraphrase."""
    return f"{effect.rstrip('.')} because {cause.rstrip('.')}."


def gives_a_cause(text: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:{_BECAUSE}|{_THEREFORE}|since|why|reasons?|caus\w+|hence|thus)\b", text))


# Merkle trees, as in RFC 9162, section 2.1.


def leaf_hash(content: bytes) -> bytes:
    return sha256(b"\x00" + content).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def entry_hash(previous: bytes, pieces: int, content_root: bytes) -> bytes:
    """A leaf of the tape. It covers the leaf before it, which makes the tape a chain as well as a tree."""
    return leaf_hash(previous + pieces.to_bytes(4, "big") + content_root)


def left_size(size: int) -> int:
    """How many of a tree's leaves are in its left subtree: the largest power of two below `size`."""
    return 1 << ((size - 1).bit_length() - 1)


def root_from_path(leaf: bytes, index: int, size: int, path: Sequence[bytes]) -> bytes | None:
    """The root that an inclusion proof leads to, or None if the path does not fit a tree of that size."""
    if not 0 <= index < size or (size == 1) != (not path):
        return None
    if size == 1:
        return leaf
    left = left_size(size)
    if index < left:
        below = root_from_path(leaf, index, left, path[:-1])
        return below and node_hash(below, path[-1])
    below = root_from_path(leaf, index - left, size - left, path[:-1])
    return below and node_hash(path[-1], below)


def consistent(old_size: int, old_root: bytes, new_size: int, new_root: bytes, path: Sequence[bytes]) -> bool:
    """Does this proof show that the new tree is the old one with leaves appended?"""

    def both_roots(old: int, new: int, nodes: Sequence[bytes], whole: bool) -> tuple[bytes, bytes] | None:
        if old == new:  # A subtree that both share. The proof leaves it out when it is the whole old tree.
            shared = [old_root, *nodes] if whole else nodes
            return (shared[0], shared[0]) if len(shared) == 1 else None
        if not nodes:
            return None
        left, sibling = left_size(new), nodes[-1]
        if old <= left:
            below = both_roots(old, left, nodes[:-1], whole)
            return below and (below[0], node_hash(below[1], sibling))
        below = both_roots(old - left, new - left, nodes[:-1], False)
        return below and (node_hash(sibling, below[0]), node_hash(sibling, below[1]))

    return 0 < old_size <= new_size and both_roots(old_size, new_size, path, True) == (old_root, new_root)


# Canonical JSON, as in RFC 8785.

_scalar = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
_TOO_DEEP = f"it nests deeper than {MAX_DEPTH} levels"


def canonical(value: Any) -> bytes:
    """The one spelling of a JSON value, so that a signature survives re-indenting and other languages' parsers."""
    return _spell(value).encode()


def signed_bytes(certificate: Json) -> bytes:
    return canonical({name: value for name, value in certificate.items() if name != "signature"})


def _spell(value: Any, depth: int = 0) -> str:
    if isinstance(value, str):
        return json.encoder.encode_basestring(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, (dict, list, tuple)):
        _require(depth < MAX_DEPTH, _TOO_DEEP)
        if not isinstance(value, dict):
            return "[" + ",".join([_spell(each, depth + 1) for each in value]) + "]"
        names = sorted(value, key=lambda name: name.encode("utf-16-be"))
        return "{" + ",".join([_spell(name) + ":" + _spell(value[name], depth + 1) for name in names]) + "}"
    if isinstance(value, float):
        digits = Decimal(_scalar(value + 0.0)).normalize()
        return format(digits, "f" if value == 0 or 1e-6 <= abs(value) < 1e21 else "e")
    return _scalar(value)


# Ed25519 verification, as in RFC 8032, section 5.1. It handles no secret, so it need not run in constant time.

_P = 2**255 - 19
_ORDER = 2**252 + 27742317777372353535851937790883648493
_D = -121665 * pow(121666, -1, _P) % _P
_BASE = bytes.fromhex("58" + "66" * 31)
_NEUTRAL = (0, 1, 1)

Point = tuple[int, int, int]
"""X, Y and Z, for the point (X/Z, Y/Z). Adding then needs no division."""


def signed_by(key: bytes, message: bytes, signature: bytes) -> bool:
    base, signer, commitment = _point(_BASE), _point(key), _point(signature[:32])
    response = int.from_bytes(signature[32:], "little")
    if not (base and signer and commitment) or response >= _ORDER or _same(_times(8, signer), _NEUTRAL):
        return False
    challenge = int.from_bytes(sha512(signature[:32] + key + message).digest(), "little") % _ORDER
    return _same(_times(response, base), _plus(commitment, _times(challenge, signer)))


def _point(encoded: bytes) -> Point | None:
    odd, y = divmod(int.from_bytes(encoded, "little"), 2**255)
    square = (y * y - 1) * pow(_D * y * y + 1, -1, _P) % _P
    x = pow(square, (_P + 3) // 8, _P)
    if x * x % _P != square:
        x = x * pow(2, (_P - 1) // 4, _P) % _P
    if y >= _P or x * x % _P != square or (odd and x == 0):
        return None
    return (x if x % 2 == odd else _P - x, y, 1)


def _same(a: Point, b: Point) -> bool:
    return (a[0] * b[2] - b[0] * a[2]) % _P == (a[1] * b[2] - b[1] * a[2]) % _P == 0


def _plus(a: Point, b: Point) -> Point:
    """x = (x₁y₂ + y₁x₂) / (1 + d·x₁x₂y₁y₂) and y = (y₁y₂ + x₁x₂) / (1 − d·x₁x₂y₁y₂), over one denominator."""
    xs, ys, zs = a[0] * b[0] % _P, a[1] * b[1] % _P, a[2] * b[2] % _P
    one, cross = zs * zs % _P, _D * xs * ys % _P
    x = zs * (a[0] * b[1] + a[1] * b[0]) * (one - cross)
    y = zs * (ys + xs) * (one + cross)
    return x % _P, y % _P, (one + cross) * (one - cross) % _P


def _times(count: int, point: Point) -> Point:
    total = _NEUTRAL
    for bit in bin(count)[2:]:
        total = _plus(total, total)
        if bit == "1":
            total = _plus(total, point)
    return total


# Reading a file and telling the result.

# C0 and C1 controls start escape sequences, and direction overrides reorder what is shown.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def load(file: str | Path) -> Json:
    """Read a certificate, a proof, or the certificate inside a saved answer."""
    with Path(file).open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    _require(len(content) <= MAX_FILE_BYTES, f"it is larger than {MAX_FILE_BYTES:,} bytes")
    try:
        document = json.loads(content, object_pairs_hook=_no_repeats)
    except RecursionError:
        raise Invalid(_TOO_DEEP) from None
    except ValueError as error:
        raise Invalid(f"it is not JSON ({error})") from None
    if isinstance(document, dict) and "format" not in document:
        document = document.get("certificate", document)
    _require(isinstance(document, dict), "it holds no certificate")
    return dict(document)


def _no_repeats(pairs: list[tuple[str, Any]]) -> Json:
    # Otherwise a person could read one value while the checks read the other.
    _require(len(dict(pairs)) == len(pairs), "it names a field twice")
    return dict(pairs)


def verdict(file: str | Path, root: str | None = None, key: str | None = None, consistency: Json | None = None) -> Json:
    """Check a file. What the root proves is kept apart from what rests on the signer's word."""
    try:
        certificate = load(file)
        verify(certificate, root, key, consistency)
        claims, connections = certificate["claims"], certificate.get("connections", [])
        rows = [row for each in claims for row in _rows(each)]
        rows += [row for tie in connections for row in _rows(tie, [claims[tie["first"]], claims[tie["second"]]])]
        attested = {name: certificate[name] for name in ("question", "refusal", "issued", "report", "lock")}
        attested.update({name: certificate[name] for name in ("plan", "estimate") if name in certificate})
        quotes = [quote for each in [*claims, *connections] for quote in each["quotes"]]
        attested["sources"] = [{"source": quote["source"], "line": quote["line"]} for quote in quotes]
    except Invalid as problem:
        return {"valid": False, "reason": str(problem)}
    except (LookupError, TypeError, ValueError) as error:
        return {"valid": False, "reason": f"it is malformed ({type(error).__name__}: {error})"}
    return {
        "valid": True,
        "root": (root or certificate["tape"]["root"]).lower(),
        "key": certificate["key"],
        "taken_on_trust": [name for name, given in (("root", root), ("key", key)) if given is None],
        "proved": [row for row in rows if row["closure"] != "oracle"],
        "judged": [row for row in rows if row["closure"] == "oracle"],
        "attested": attested,
    }


def _rows(claim: Json, between: Sequence[Json] = ()) -> list[Json]:
    """A claim or a connection, once for each of its quotes."""
    said = {"claim": claim["text"], "closure": claim["closure"]}
    if claim["closure"] == "oracle":
        said["judge"] = {field: claim["basis"][field] for field in ("model", "revision", "score")}
    if between:
        said["between"] = [each["text"] for each in between]
    elif claim["closure"] == "derived":
        said["working"] = recompute(claim["basis"], _evidence(claim)).working
    quotes = [{"quote": q["text"], "passage": _context(q), "label": dict(q["label"])} for q in claim["quotes"]]
    return [{**said, **quote} for quote in quotes] or [said]


def _describe_row(row: Json) -> list[str]:
    lines = [f"  claim     {row['claim']}"]
    lines += [f"  connects  {text}" for text in row.get("between", [])]
    if "working" in row:
        lines.append(f"  derived   {row['working']}")
    if "judge" in row:
        lines.append(f"  judge     {_scalar(row['judge'])}")
    if "quote" in row:
        lines.append(f"  quote     {row['quote']}")
        if row["passage"].split() != row["quote"].split():
            lines.append(f"  passage   {row['passage']}")
        label = {name: value for name, value in row["label"].items() if name not in ("kind", "extracted")}
        if label:
            lines.append(f"  label     {_scalar(label)}")
        if row["label"].get("extracted"):
            lines.append("  The proof covers the text extracted from the file, not the file's own bytes.")
    return [*lines, ""]


def describe(result: Json) -> str:
    if not result["valid"]:
        return _one_line(f"NOT VALID: {result['reason']}.")
    lines = ["VALID", ""]
    if result["proved"]:
        derived = any(row["closure"] == "derived" for row in result["proved"])
        what = "are under, or were re-computed from quotes under," if derived else "are under"
        lines.append(f"Proved: these words {what} root {result['root']}")
        lines += [line for row in result["proved"] for line in _describe_row(row)]
    if result["judged"]:
        lines.append("Not proven: that these claims follow from their quotes is only the named model's judgement.")
        lines.append(
            f"The quotes are under root {result['root']}, and pass simple checks of numbers, names and negation."
        )
        lines += [line for row in result["judged"] for line in _describe_row(row)]
    lines.append(f"Only attested, by key {result['key']}")
    lines += [f"  {name:<9} {_scalar(value)}" for name, value in result["attested"].items() if value is not None]
    lines += ["  That the claims answer the question is the signer's word too.", ""]
    lines += [
        f"No --{name} was given, so this check trusts the {name} printed above. Compare it with one that you hold."
        for name in result["taken_on_trust"]
    ]
    return "\n".join(map(_one_line, lines)).rstrip()


def _one_line(text: str) -> str:
    """Keep a document's text from starting a line of its own, or steering the terminal."""
    return CONTROLS.sub("\ufffd", re.sub(r"(?<!\s)\s*[\r\n\f]\s*", " ", text)).rstrip()


def main() -> int:
    parser = argparse.ArgumentParser(description="Re-check a Cortex certificate.")
    parser.add_argument("certificate")
    parser.add_argument("--root", metavar="HEX", help="the tape's root, from a source that you trust")
    parser.add_argument("--key", metavar="HEX", help="the memory's public key, from a source that you trust")
    parser.add_argument("--consistency", metavar="PROOF", help="links the certificate's root to a later --root")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    given = parser.parse_args()
    try:
        result = verdict(given.certificate, given.root, given.key, given.consistency and load(given.consistency))
    except (OSError, Invalid) as error:
        parser.exit(2, _one_line(f"Cannot read a file: {error}") + "\n")
    text = json.dumps(result, indent=2) if given.json else describe(result)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
    return 0 if result["valid"] else 1


if __name__ == "__main__":
    sys.exit(main())
