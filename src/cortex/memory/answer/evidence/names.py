"""Finds the names in a question, and says whether a text has them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.text.analyzer import are_function_words, terms
from cortex.memory.text.names import find_names

_WORD = re.compile(r"[^\W_]+")
# 4B, INV-2041 and v1.4, but not 2nd or 1990s.
_CODE = re.compile(r"\b(?!\d+(?:st|nd|rd|th|s)\b)(?:[A-Za-z]+-?\d\w*(?:\.\d+)*|\d+[A-Za-z]\w*)")
# "invoice 1041" and "unit 7?" pick something out. "in 1974" and "within 8 days" do not.
_NUMBERED = re.compile(r"\b([A-Za-z]+)\.? #?(\d{3,}\b(?![.,]\d)|\d+(?=['’]s|\W*$))")
# An address spells a name without its capital, and a column's label has one without being a name.
_NO_PROSE = re.compile(r"(?<!\S)\S*\w[@/]\S+|; [^:;\n]{1,40}:")
_OPENERS = frozenset(
    """according after against among around before besides between compare describe despite during explain find give
    list name near over show since tell through under unlike until while within without""".split()
)
_DECORATION = frozenset(
    terms("Mr Mrs Ms Mx Dr Prof Sir Inc Ltd LLC Corp Co GmbH USD EUR GBP JPY CHF Celsius Fahrenheit")
)


class Name(NamedTuple):
    spelling: str
    terms: tuple[str, ...]
    """The terms that matter: no "of", "Dr" or "Ltd"."""

    @property
    def pattern(self) -> str:
        return r"(?i:(?<!\w)" + r"\s+".join(map(re.escape, self.spelling.split())) + r"(?!\w))"

    def is_in(self, text: str) -> bool:
        """Are its words together here, in any order? One name's first word and another's last are not enough."""
        if re.search(r" [A-Z]$", self.spelling):  # "Unit A": the letter is too common a word to be sought loosely
            return bool(re.search(self.pattern, text))
        words = terms(text)
        width, wanted = len(self.terms) + LOCK.parties.gap, set(self.terms)
        together = (wanted.issubset(words[at : at + width]) for at, word in enumerate(words) if word in wanted)
        return any(together) or self.joined in words

    def is_whole_in(self, text: str) -> bool:
        """As itself, and not only inside a longer name: "Maple Cafe" is not whole in "Maple Cafe East"."""
        return any(
            name_of(each).terms == self.terms
            for run in (*text.splitlines(), *find_names(text))
            for each in (run, run.partition(" of ")[2])
        )

    @property
    def joined(self) -> str:
        """Its term when written as one word, as "Wi-Fi" often is."""
        return "".join(terms("".join(_WORD.findall(self.spelling))))


def name_of(spelling: str) -> Name:
    first, _, rest = spelling.partition(" ")
    if rest and _is_grammar(first):  # "Does Ada pay?"
        spelling = rest
    telling = (term for term in terms(spelling) if term not in _DECORATION and not are_function_words([term]))
    return Name(spelling, tuple(telling))


def names_in(question: str, matches: Iterable[Passage]) -> list[Name]:
    """Where a question's own capitals say nothing, those of the passages that it matched are borrowed."""
    text = "\n".join(f"{passage.label.title or ''}\n{passage.text}" for passage in matches)
    runs = find_names(question) if shows_its_names(question) else []
    capitalised = [name for run in runs for name in ([run] if name_of(run).is_in(text) else run.split(" of "))]
    numbers = [number for noun, number in _NUMBERED.findall(question) if not _is_grammar(noun)]
    spellings = [*(capitalised or _borrowed(question, text)), *_CODE.findall(question), *numbers]
    return [name for name in map(name_of, dict.fromkeys(spellings)) if name.terms]


def shows_its_names(question: str) -> bool:
    """Not so in a question like this, LIKE THIS, Or Like This."""
    return not question.islower() and any(word.islower() for word in _WORD.findall(question))


def _is_grammar(word: str) -> bool:
    return word.lower() in _OPENERS or are_function_words(terms(word))


def _borrowed(question: str, text: str) -> list[str]:
    """The words that a text only ever spells as part of a name. Neighbours are one name if they are there."""
    text = _NO_PROSE.sub(" ", text)
    in_names = {word.lower() for name in find_names(text) for word in _WORD.findall(name)} - set(_WORD.findall(text))
    runs = find_names(
        "of " + _WORD.sub(lambda word: word[0].title() if word[0] in in_names else word[0], question.lower())
    )
    return [name for run in runs for name in ([run] if run.lower() in text.lower() else run.split())]
