"""Compares texts: are two sources really one, and do two answers say the same?"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.search import runs_on
from cortex.memory.text.analyzer import content_terms, terms
from cortex.verify import find_span

_FIELD = re.compile(r"(?:^|; )([\w ]{1,30}): ", re.MULTILINE)
_FILLED_IN = re.compile(r"(?<=[a-z,:] )[A-Z]\w*(?: [A-Z]\w*)*|\d[\d.,]*")  # names and figures
_NUMBER = re.compile(r"(?:(?<!\w)[-−])?\d+(?:[.,]\d+)*")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)|\.00$|^0+(?=\d)")
_CURRENCY = re.compile(r"[$€£¥₹]")
# Words that change an answer's meaning by being there at all.
_NEGATION = r"\b(?:no|not|never|none|nor|cannot|without)\b|n['’]t\b"
_DECISIVE = re.compile(rf"{_NEGATION}|\b(?:hundred|thousand|[mb]illion)\b|(?:(?<=\d)|(?<=\d ))(?:[ap]\.?m|k|m|bn)\b")


def look_alike(one: str, other: str) -> bool:
    """Is most of the shorter text also in the longer, word pair by word pair?"""
    a, b = (set(pairwise(["", *terms(text)])) for text in (one, other))
    return bool(len(a & b) >= LOCK.sources.shared_pairs * min(len(a), len(b)))


def same_form(one: Passage, other: Passage) -> bool:
    """Were these made from one template: the same wording, or the same fields?"""
    fields, other_fields = _FIELD.findall(one.text), _FIELD.findall(other.text)
    shorter, longer = sorted((one.text, other.text), key=len)
    is_comparable = len(shorter) >= LOCK.sources.like_length * len(longer)
    return (len(fields) > 1 and fields == other_fields) or (
        is_comparable and look_alike(_blanked(shorter), _blanked(longer))
    )


def are_copies(one: str, other: str) -> bool:
    """But for their names and figures."""
    return terms(_blanked(one)) == terms(_blanked(other))


def _blanked(text: str) -> str:
    return _FILLED_IN.sub("x", text)


def one_voice(one: Passage, other: Passage) -> bool:
    """Are these parts of one text, by one author?"""
    one_text = one.placement.version == other.placement.version and runs_on(one, other)
    return (one_text or one.record.entry == other.record.entry) and one.label.author == other.label.author


def independent_sources(quotes: Iterable[Span]) -> int:
    distinct: list[Passage] = []
    for passage in (quote.passage for quote in quotes if not quote.passage.label.model_written):
        if not any(one_voice(passage, other) or look_alike(passage.text, other.text) for other in distinct):
            distinct.append(passage)
    return len(distinct)


def agree(one: str, other: str) -> bool:
    """Does one answer only add detail to the other, as "March 3, 2026" does to "3 March"?"""
    a, b = _Gist.of(one), _Gist.of(other)
    shorter, longer = sorted((a.figures, b.figures), key=len)
    is_inside = bool(find_span(one, other) or find_span(other, one))
    return (
        a.decisive == b.decisive
        and (longer[: len(shorter)] == shorter or (is_inside and bool(a.words & b.words)))
        and _nested(a.currencies, b.currencies)
        and _nested(a.words, b.words)
        and bool(shorter or a.words & b.words)
    )


class _Gist(NamedTuple):
    figures: list[str]
    currencies: set[str]
    decisive: list[str]
    words: set[str]

    @classmethod
    def of(cls, answer: str) -> "_Gist":
        figures = [_THOUSANDS.sub("", number) for number in _NUMBER.findall(_CURRENCY.sub("", answer))]
        words = set(content_terms(_NUMBER.sub(" ", answer)))
        return cls(figures, set(_CURRENCY.findall(answer)), _DECISIVE.findall(answer.lower()), words)


def _nested(a: set[str], b: set[str]) -> bool:
    return a <= b or b <= a
