"""Finds a name or a number that stands where the evidence has another.

When nearly all the words match, a model hardly notices that two have changed places.
"""

import math
import re
from itertools import groupby, takewhile
from typing import NamedTuple

from cortex.memory.lock import LOCK
from cortex.memory.text.sentences import sentence_spans
from cortex.memory.text.words import GRAMMAR, stem

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W_]+|[.:;!?](?!\S)|\n\n")
_EDGE = "."
_PASSED_OVER = frozenset("a an the s".split())  # these go with a name when it moves, or stay behind
_LISTING = frozenset({"and", "or"})


class _Place(NamedTuple):
    """A name, a number or a list of them, and the words on each side of it, nearest first."""

    words: list[str]
    stems: set[str]
    before: list[str]
    after: list[str]

    def fit(self, other: "_Place") -> int:
        sides = zip(self.before, other.before, strict=False), zip(self.after, other.after, strict=False)
        return sum(1 for side in sides for _ in takewhile(lambda pair: pair[0] == pair[1], side))


def misplaced(claim: str, evidence: str) -> tuple[str, str] | None:
    """What the claim has, and what the evidence has among those same words."""
    theirs = _places(evidence)
    moves = [(place, rival) for place in _places(claim) for rival in _rivals(place, theirs)]
    for place, rival in moves:
        # Wording shifts around a name as it is paraphrased, so one that has moved alone proves little.
        is_swap = any(other.stems & rival.stems and its.stems & place.stems for other, its in moves)
        if is_swap or all(word[0].isdigit() for word in (*place.words, *rival.words)):
            return " ".join(place.words), " ".join(rival.words)
    return _reordered(claim, evidence)


def _rivals(place: _Place, theirs: list[_Place]) -> list[_Place]:
    """Others whose surroundings are plainly more like this one's than its own in the evidence are."""
    own = [place.fit(each) for each in theirs if place.stems & each.stems]
    needed = max(own) + LOCK.places.better_by if own else math.inf
    return [each for each in theirs if place.fit(each) >= needed]


def _reordered(claim: str, evidence: str) -> tuple[str, str] | None:
    """A sentence's very words, with nothing but its names and numbers in another order."""
    ours = _words(claim)
    for theirs in (_words(evidence[start:end]) for start, end in sentence_spans(evidence)):
        theirs = theirs[-len(ours) :]  # a title may stand before it
        if sorted(ours) == sorted(theirs) and _outline(ours) == _outline(theirs):
            return next(((a, b) for a, b in zip(ours, theirs, strict=True) if a != b), None)
    return None


def _outline(words: list[str]) -> list[str]:
    """With each name or number, however long, as one blank."""
    return [word for word, _ in groupby("" if _is_marked(word) else word for word in words if word != "of")]


def _words(text: str) -> list[str]:
    return [word for word in _TOKEN.findall(text) if word.lower() not in _PASSED_OVER]


def _is_marked(word: str) -> bool:
    return word[0].isdigit() or (word[0].isupper() and word.lower() not in GRAMMAR)


def _places(text: str) -> list[_Place]:
    words = [_EDGE, *_words(text), _EDGE]
    stems = [stem(word) if word[0].isalnum() else _EDGE for word in words]
    marked = list(map(_is_marked, words))
    listed = [
        is_marked or (words[n] in _LISTING and marked[n - 1] and marked[n + 1]) for n, is_marked in enumerate(marked)
    ]
    runs = (list(run) for is_marked, run in groupby(range(len(words)), listed.__getitem__) if is_marked)
    reach = LOCK.places.neighbours
    return [
        _Place(words[a:b], set(stems[a:b]) - _LISTING, stems[max(a - reach, 0) : a][::-1], stems[b : b + reach])
        for a, b in ((run[0], run[-1] + 1) for run in runs)
    ]
