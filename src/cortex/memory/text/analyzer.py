"""Turns text into the terms that search matches."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from cortex.verify import UNSPACED

ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.remove_long(100))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)

_TITLE_TERMS = 8
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_FUNCTION_WORDS = frozenset(
    ANALYZER.analyze(
        """a about am an and any are as at be been being but by can could did do does for from had has have he her him
        his how i if in into is it its me my of on or our s she should so than that the their them then there these
        they this those to was we were what when where which who whom whose why will with would you your"""
    )
)


def spaced(text: str) -> str:
    """Prepare text for the analyzer. Scripts without spaces become their characters and each adjacent pair."""
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(_grams, unicodedata.normalize("NFKC", text))


def terms(text: str) -> list[str]:
    return ANALYZER.analyze(spaced(text))


def content_terms(text: str) -> list[str]:
    """The distinct terms that carry meaning, or all of them if none does ("to be or not")."""
    found = list(dict.fromkeys(terms(text)))
    return [term for term in found if term not in _FUNCTION_WORDS] or found


def are_function_words(found: Iterable[str]) -> bool:
    return _FUNCTION_WORDS.issuperset(found)


def phrase(found: Iterable[str]) -> str:
    """Terms spelt so that `in` finds one run of them in another."""
    return f" {' '.join(found)} "


def runs(found: Sequence[str], ends: Sequence[int] | None = None) -> Iterator[str]:
    """Each run of terms as short as a title, as a title's key. With `ends`, it starts and stops at those places."""
    ends = range(len(found)) if ends is None else ends
    for number, first in enumerate(ends):
        for last in ends[number : number + _TITLE_TERMS]:
            if last - first < _TITLE_TERMS:
                yield " ".join(found[first : last + 1])


def title_key(title: str) -> str:
    """A title as other text would mention it: "Mercury (planet)" is called "Mercury"."""
    return " ".join(terms(re.sub(r"\s*\([^()]*\)\s*$", "", title)))


def _grams(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join(run)} {' '.join(map(str.__add__, run, run[1:]))} "
