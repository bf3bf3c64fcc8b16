"""The words of a text as the fences compare them: with no case, accents or endings, and with their places."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

AUXILIARIES = frozenset(
    "am is are was were do does did has have had can could will would shall should may might must".split()
)
PREPOSITIONS = frozenset("about at by for from in into of on to with".split())
GRAMMAR = (
    AUXILIARIES
    | PREPOSITIONS
    | frozenset(
        """a also an and any as be been being both but d he her him his how i if it its ll m me my no not or our re s
        she so some t than that the their them then there these they this those us ve we what when where which who
        whom whose why you your""".split()
    )
)
_IRREGULAR = frozenset(
    """ate became began bought broke brought built came chose drove fell felt flew found gave got grew held kept knew
    led left lost made met paid put quit ran read rose said sang sat saw sent set shut sold spent spoke stood taught
    told took went won wrote""".split()
)
_RELATIVES = frozenset("that which who whose where".split())
_BEFORE_NOUNS = PREPOSITIONS | frozenset("a an the and or his her its their my our being".split())
_OBJECT = re.compile(r" (?:an? |the |[A-Z$€£\d])")
WORD = re.compile(r"[^\W_]+")
_STEMMER = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.ascii_fold()).filter(Filter.stemmer("english")).build()


class Word(NamedTuple):
    stem: str
    start: int
    end: int


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    return "".join(_STEMMER.analyze(unicodedata.normalize("NFKC", word).casefold()))


def content_words(text: str) -> list[Word]:
    return [Word(stem(word[0]), *word.span()) for word in WORD.finditer(text) if word[0].lower() not in GRAMMAR]


def stems(text: str) -> set[str]:
    return {word.stem for word in content_words(text)}


def subject_of(text: str) -> str | None:
    """The words before what seems to be the main verb. "3 March" and "a bridge that was painted" have none."""
    words = list(WORD.finditer(text))
    for before, word in pairwise(words):
        if before[0] in _RELATIVES:
            break
        is_verb = word[0] in _IRREGULAR or (word[0].islower() and word[0].endswith("ed"))
        # "Ada owns a dog": a word in -s between a name and an object.
        is_verb |= bool(word[0].endswith("s") and word[0].islower() and _OBJECT.match(text, word.end()))
        if word[0] in AUXILIARIES or (is_verb and word[0] not in GRAMMAR and before[0].lower() not in _BEFORE_NOUNS):
            return text[: word.start()]
    return None


def is_statement(text: str) -> bool:
    return subject_of(text) is not None
