"""Static embeddings: a text's vector is a weighted sum of its words' rows in a table. No network runs."""

import math
import zlib
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from cortex.inference import StaticEmbeddings
from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Floats, Ints, ranges, unit, weighted_sums
from cortex.memory.map.store.batch_tokenizer import spell
from cortex.memory.models import Models
from cortex.memory.search.corpus import Corpus
from cortex.memory.text import analyzer

_TUNED = LOCK.embedding


class Bags(NamedTuple):
    """Each of some texts' distinct words, by their numbers in a Lexicon, end to end."""

    texts: Ints
    words: Ints
    counts: Ints
    starts: Ints
    """Where each text's words begin, and where the last one's end."""


class Lexicon:
    """The words met so far in one corpus: each one's tokens, weight, frequency and mark."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.passages = corpus.searcher.num_docs if corpus.searcher else 0
        self._numbers: dict[int, int] = {}
        self._tokens = np.empty(0, np.int32)
        self._first_tokens = np.zeros(1, np.int64)
        self._weights = np.empty(0, np.float32)
        self.frequencies = np.empty(0, np.int64)
        """In how many passages the word's stem occurs."""
        self.marks = np.empty(0, np.uint32)

    @cached_property
    def _table(self) -> StaticEmbeddings:
        return _loaded(*Models(self._corpus.models_folder).locate(_TUNED.model))

    def bags(self, texts: Iterable[str]) -> Bags:
        """Numbers from an earlier call do not outlast this one."""
        if len(self._numbers) > LOCK.lexicon.remembered_words:
            self._numbers.clear()
        spelt = spell(texts)
        digests, places = np.unique(spelt.digests(), return_inverse=True)
        numbers = np.fromiter(map(self._numbers.get, digests.tolist(), repeat(-1)), np.int64, len(digests))
        if len(new := np.flatnonzero(numbers < 0)):
            examples = np.empty(len(digests), np.int64)
            examples[places] = np.arange(len(places))
            self._learn(spelt.spellings(examples[new]))
            numbers[new] = len(self._numbers) + np.arange(len(new))
            self._numbers.update(zip(digests[new].tolist(), numbers[new].tolist(), strict=True))
        # Each text's words are in the order of their digests, so its sum does not depend on what was read before.
        pairs, counts = np.unique(
            np.repeat(np.arange(len(spelt.counts)) << 32, spelt.counts) | places, return_counts=True
        )
        owners = pairs >> 32
        return Bags(owners, numbers[pairs & 0xFFFFFFFF], counts, owners.searchsorted(np.arange(len(spelt.counts) + 1)))

    def sums(self, bags: Bags) -> Floats:
        """Each text's vector. Its length grows with how much the text says."""
        firsts = self._first_tokens[bags.words]
        lengths = self._first_tokens[bags.words + 1] - firsts
        weights = np.sqrt(bags.counts, dtype=np.float32) * self._weights[bags.words]
        starts = np.concatenate([[0], np.cumsum(lengths)])[bags.starts]
        return weighted_sums(
            self._table.rows, self._tokens[ranges(firsts, lengths)], np.repeat(weights, lengths), starts
        )

    def embed(self, texts: Iterable[str]) -> Floats:
        return unit(self.sums(self.bags(texts)))

    def _learn(self, new: list[str]) -> None:
        known, searcher = len(self._numbers), self._corpus.searcher
        stems = ["".join(analyzer.ANALYZER.analyze(word)) for word in new]
        frequency = {stem: searcher.doc_freq("text", stem) if searcher else 0 for stem in set(stems)}
        frequencies = np.array([frequency[stem] for stem in stems])
        # The table already makes little of "the". This makes as little of what is everywhere in this corpus.
        rarity = np.log1p(self.passages / (frequencies + 0.5))
        full = min(_TUNED.full_rarity, math.log1p(max(self.passages, 1) / 1.5))
        tokens, ends = self._table.rows_of(new)
        self._tokens = _put(self._tokens, self._first_tokens[known], tokens)
        self._first_tokens = _put(self._first_tokens, known + 1, self._first_tokens[known] + ends)
        self._weights = _put(self._weights, known, np.clip(rarity / full, 0.01, 1))
        self.frequencies = _put(self.frequencies, known, frequencies)
        self.marks = _put(self.marks, known, list(map(mark_of, stems)))


def mark_of(name: str, is_link: bool = False) -> int:
    """A name's number in the hypergraph. Links have the odd ones."""
    return zlib.crc32(name.encode()) & ~1 | is_link


def _put(array: Any, start: int, values: Any) -> Any:
    """The array with these values from `start`. If it is too short, a copy with room to spare."""
    end = start + len(values)
    if end > len(array):
        array = np.concatenate([array[:start], np.empty(2 * end - start, array.dtype)])
    array[start:end] = values
    return array


_loaded = cache(StaticEmbeddings)
