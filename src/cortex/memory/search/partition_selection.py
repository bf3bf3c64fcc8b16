"""Finds a query's home in a large memory: the few folders or files whose language it speaks.

"Director" is a rare word among a million source files, and a common one in a folder about films. Weighed by the whole
memory, a question about films would be ranked worse for each unrelated thing that was added.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from tantivy import Searcher

from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus, Match, characters_in, served_characters
from cortex.memory.search.idf import Idf
from cortex.memory.search.mapped_files import holds_files
from cortex.memory.search.partitions import folder_of, folders_from, shelf, shelves_of
from cortex.memory.search.queries import every, term
from cortex.memory.tape import IN_SCOPE

_TUNED = LOCK.home
_PATHS = """SELECT (SELECT v.path FROM placements p JOIN versions v ON v.entry = p.version
                    WHERE p.record = wanted.value ORDER BY p.version DESC LIMIT 1) FROM json_each(:records) wanted"""


class Shelf:
    """Its counts have a few passages of the whole memory mixed in, so that a small shelf says little."""

    def __init__(self, corpus: Corpus, searcher: Searcher, name: str) -> None:
        self._corpus, self._searcher, self.name = corpus, searcher, name
        self.query = term(name, "shelves")
        self.total: int = corpus.frequency(name, "shelves") + _TUNED.prior

    def share(self, word: str) -> float:
        """How many of its passages have a term, from 0 to 1."""
        if not (anywhere := self._corpus.frequency(word)):
            return 0
        mixed_in: float = _TUNED.prior * anywhere / self._corpus.total
        return (_count(self._searcher, self.name, word) + mixed_in) / self.total

    def fit(self, words: Collection[str]) -> float:
        """How much likelier these terms are in a line of this shelf than of the whole memory, as a logarithm."""
        corpus, stray = self._corpus, _TUNED.stray
        text = _share_of_text(self._searcher, self.name) * corpus.total + _TUNED.prior
        ratios = (self.share(word) * self.total / text * corpus.total / corpus.frequency(word) for word in words)
        return sum(math.log((1 - stray) * ratio + stray) for ratio in ratios)


class Home(Idf):
    """The shelves that fit about as well as the best, each counting as much as it is likely."""

    def __init__(self, fits: dict[Shelf, float]) -> None:
        best = max(fits.values())
        behind = {each: best - fits[each] for each in sorted(fits, key=fits.__getitem__, reverse=True)}
        self.shelves = {each: math.exp(-gap * _TUNED.discount) for each, gap in behind.items() if gap <= _TUNED.within}
        """Best first, each with what its passages' scores are multiplied by."""
        odds = {each: math.exp(-behind[each] / _TUNED.temperature) for each in self.shelves}
        self._chances = {each: odd / sum(odds.values()) for each, odd in odds.items()}
        self.total = math.prod(each.total**chance for each, chance in self._chances.items())
        self._files: dict[int, Shelf | None] = {}

    def frequency(self, word: str) -> float:
        return self.total * sum(chance * each.share(word) for each, chance in self._chances.items())

    def shelf_of(self, passage: Passage) -> Shelf | None:
        if (file := passage.placement.version) not in self._files:
            names = shelves_of(passage.version)
            self._files[file] = next((each for each in self.shelves if each.name in names), None)
        return self._files[file]

    def belonging(self, passage: Passage) -> float:
        """What a passage's score is multiplied by."""
        return max(self.shelves[found] if (found := self.shelf_of(passage)) else 0, float(_TUNED.abroad))


def has_homes(corpus: Corpus) -> bool:
    return corpus.total >= _TUNED.fewest_passages and not corpus.view.is_narrowed


def home_of(corpus: Corpus, words: Sequence[str], matches: Sequence[Match]) -> Home | None:
    """Chosen among the shelves that hold the best matches. There is none if no shelf fits well."""
    if not (corpus.searcher and has_homes(corpus)):
        return None
    _turn_to(corpus.searcher)
    votes: Counter[str] = Counter()
    paths = corpus.view.tape.rows(_PATHS, records=str([match.record for match in matches]))
    for rank, (filed,) in enumerate(paths):
        path = (filed or "").partition(IN_SCOPE)[0]
        if name := _outermost(corpus.searcher, folder_of(path)) or _alone(corpus.searcher, shelf(path)):
            votes[name] += 1 / (rank + _TUNED.flatness) / math.sqrt(corpus.frequency(name, "shelves"))
    known = {word for word in words if corpus.frequency(word)}
    shelves = (Shelf(corpus, corpus.searcher, name) for name, _ in votes.most_common(_TUNED.candidates))
    fits = {each: each.fit(known) for each in shelves}
    return Home(fits) if fits and max(fits.values()) >= _TUNED.least_fit else None


@holds_files
@lru_cache(maxsize=1)
def _turn_to(searcher: Searcher) -> None:
    """Forget what earlier searchers counted. Each that is kept holds its files open, long after they are deleted."""
    for counts in (_outermost, _size, _share_of_text, _count):
        counts.cache_clear()


def _is_a_part(searcher: Searcher, name: str, fewest: int = 1) -> bool:
    most = min(_TUNED.most_passages, searcher.num_docs * _TUNED.largest_share)
    return bool(fewest <= _size(searcher, name) <= most)


def _alone(searcher: Searcher, file: str) -> str | None:
    """A long file in a very large folder is a shelf by itself."""
    return file if _is_a_part(searcher, file, _TUNED.long_file) else None


@holds_files
@lru_cache(maxsize=4096)
def _outermost(searcher: Searcher, folder: str) -> str | None:
    """The largest folder around this one that is still only a part of the memory."""
    return next((each for each in folders_from(folder) if _is_a_part(searcher, each)), None)


@holds_files
@lru_cache(maxsize=4096)
def _size(searcher: Searcher, name: str) -> int:
    return searcher.doc_freq("shelves", name)


@holds_files
@lru_cache(maxsize=1024)
def _share_of_text(searcher: Searcher, name: str) -> float:
    return characters_in(searcher, term(name, "shelves")) / max(served_characters(searcher), 1)


@holds_files
@lru_cache(maxsize=8192)
def _count(searcher: Searcher, name: str, word: str) -> int:
    found: Any = searcher.search(every(term(name, "shelves"), term(word)), 1, order_by_field="key")  # scores nothing
    return int(found.count)
