"""Shows a number as a spreadsheet does under a format code, such as `0.0%` or `[$€-407] #,##0.00;(#,##0.00)`.

Dates are written in ISO 8601, whatever their code, since nothing else says which number is the month.
"""

import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00"}
BUILT_IN |= dict.fromkeys((5, 37, 38, 41, 42, 6), "#,##0;(#,##0)") | dict.fromkeys(
    (7, 8, 39, 40, 43, 44), "#,##0.00;(#,##0.00)"
)
"""Codes that a file names only by number. Those for money leave the currency to the reader's system."""

_TOKEN = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*]|(\[[^]]*]|[_*].)|((?i:general)|[#0?]+(?:[,.][#0?]*)*|\.[#0?]+)|(.)', re.DOTALL
)
_WIDE = Context(prec=400, rounding=ROUND_HALF_UP)


class _Section(NamedTuple):
    parts: tuple[tuple[bool, str], ...]
    """Literal text and runs of digits' placeholders, which are marked True."""
    percents: int
    is_date: bool
    is_plain: bool
    """It is a fraction, or has an exponent or a condition, and the number itself reads better."""


def shown(value: float, code: str | None) -> str:
    general = f"{value:.15g}"  # Excel's own precision: 0.1 + 0.2 shows as 0.3, and 7.0 as 7.
    if not code or code == "General" or not general[-1].isdigit():
        return general
    sections = _sections(code)
    has_own_sign = value < 0 and len(sections) > 1
    section = sections[1 if has_own_sign else 0]  # a zero is not shown as a dash, or hidden
    if section.is_date and 0 < value < 2_958_466:
        return (datetime(1899, 12, 30) + timedelta(value)).isoformat(" ", "minutes").removesuffix(" 00:00")
    patterns = [text for is_digits, text in section.parts if is_digits]
    if section.is_plain or not patterns:
        return general
    number = abs(Decimal(general)).scaleb(2 * section.percents)
    digits = _in_groups(number, patterns) if patterns[1:] else [_digits(number, patterns[0])]
    text = "".join(digits.pop(0) if is_digits else part for is_digits, part in section.parts).strip()
    is_marked = has_own_sign and any(sign in text for sign in "-−(")  # red alone would be lost
    return "-" * (value < 0 and not is_marked) + text


def _digits(number: Decimal, pattern: str) -> str:
    if pattern.lower() == "general":
        return f"{float(number):.15g}"
    trimmed = pattern.rstrip(",")
    whole, _, decimals = trimmed.partition(".")
    number = number.scaleb(3 * (len(trimmed) - len(pattern))).quantize(Decimal(1).scaleb(-len(decimals)), context=_WIDE)
    before, _, after = f"{number:{',' * (',' in whole)}f}".partition(".")
    after = after.rstrip("0").ljust(decimals.count("0"), "0")
    return before.zfill(whole.count("0")) + f".{after}" * bool(after)


def _in_groups(number: Decimal, patterns: list[str]) -> list[str]:
    """As in a telephone number, `000-0000`."""
    digits, groups = f"{number:.0f}".zfill("".join(patterns).count("0")), list[str]()
    for pattern in reversed(patterns[1:]):
        digits, groups = digits[: -len(pattern)], [digits[-len(pattern) :], *groups]
    return [digits, *groups]


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[_Section]:
    sections: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(code[:255]):
        sections.append([]) if token[6] == ";" else sections[-1].append(token)
    return [_section(tokens) for tokens in sections[:2]]


def _section(tokens: list[re.Match[str]]) -> _Section:
    bare = "".join(token[6] or "" for token in tokens).lower()
    parts = tuple((bool(token[5]), token[1] or token[2] or token[3] or token[5] or token[6] or "") for token in tokens)
    patterns = [token[5] for token in tokens if token[5]]
    has_condition = any((token[4] or "  ")[:2] in ("[<", "[>", "[=") for token in tokens)
    is_plain = has_condition or bool(re.search("[/@hs]|e[-+]", bare)) or (patterns[1:] and "." in "".join(patterns))
    return _Section(parts, bare.count("%"), not patterns and bool(re.search("[dy]", bare)), bool(is_plain))
