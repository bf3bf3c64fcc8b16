"""Static embeddings: a text's vector is a weighted sum of its words' rows in a table. No network runs."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from cortex.errors import ModelError
from cortex.inference.tokens import compile_tokenizer
from cortex.memory.index import words
from cortex.memory.index.corpus import Corpus
from cortex.memory.index.map.arrays import Floats, Ints, unit
from cortex.memory.lock import LOCK

DIMENSIONS = 256
WORD = re.compile(r"[^\W_]{1,30}+(?![^\W_])")
_TUNED = LOCK.embedding
_WORD_START = "▁"


class Bag(NamedTuple):
    """A text's distinct words, by their numbers in a Lexicon, and how often each occurs."""

    words: Ints
    counts: Floats


class Lexicon:
    """The words met so far in one corpus: each one's vector, frequency and mark."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._numbers: dict[str, int] = {}
        self.vectors = np.empty((0, DIMENSIONS), np.float32)
        self.frequencies = np.empty(0, np.int64)
        """In how many passages the word's stem occurs."""
        self.marks = np.empty(0, np.uint32)
        self.passages = corpus.searcher.num_docs if corpus.searcher else 0

    def bags(self, texts: Iterable[str]) -> list[Bag]:
        """Numbers from an earlier call do not outlast this one."""
        counted = [Counter(WORD.findall(words.spaced(text))) for text in texts]
        if len(self._numbers) > _TUNED.remembered_words:
            self._numbers.clear()
        self._learn(sorted(set[str]().union(*counted).difference(self._numbers)))
        number = self._numbers.__getitem__
        return [
            Bag(np.fromiter(map(number, each), np.intp, len(each)), np.fromiter(each.values(), np.float32, len(each)))
            for each in counted
        ]

    def sums(self, bags: Sequence[Bag]) -> Floats:
        """Each bag's vector. Its length grows with how much the text says."""
        sums = np.empty((len(bags), DIMENSIONS), np.float32)
        for bag, out in zip(bags, sums, strict=True):
            np.dot(np.sqrt(bag.counts), self.vectors.take(bag.words, axis=0), out=out)
        return sums

    def embed(self, texts: Iterable[str]) -> Floats:
        return unit(self.sums(self.bags(texts)))

    def _learn(self, new: list[str]) -> None:
        if not new:
            return
        start, end = len(self._numbers), len(self._numbers) + len(new)
        if end > len(self.marks):
            self.vectors, self.frequencies, self.marks = (
                _grown(each[:start], 2 * end) for each in (self.vectors, self.frequencies, self.marks)
            )
        searcher = self._corpus.searcher
        stems = ["".join(words.ANALYZER.analyze(word)) for word in new]
        frequency = {stem: searcher.doc_freq("text", stem) if searcher else 0 for stem in set(stems)}
        self.frequencies[start:end] = [frequency[stem] for stem in stems]
        self.marks[start:end] = list(map(mark_of, stems))
        # The table already makes little of "the". This makes as little of what is everywhere in this corpus.
        rarity = np.log1p(self.passages / (self.frequencies[start:end] + 0.5))
        full = min(_TUNED.full_rarity, math.log1p(max(self.passages, 1) / 1.5))
        self.vectors[start:end] = _word_vectors(new) * np.clip(rarity / full, 0.01, 1).astype(np.float32)[:, None]
        self._numbers.update(zip(new, range(start, end), strict=True))


def mark_of(name: str, is_link: bool = False) -> int:
    """A name's number in the hypergraph. Links have the odd ones."""
    return zlib.crc32(name.encode()) & ~1 | is_link


def _grown(array: Any, length: int) -> Any:
    grown = np.empty((length, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def _word_vectors(spellings: list[str]) -> Floats:
    """The sum of each word's tokens. One call cuts them all: no token of this vocabulary spans a space."""
    table, tokenizer = _model()
    tokens = np.array(tokenizer.encode(" ".join(spellings)).ids)
    distinct, places = np.unique(tokens, return_inverse=True)
    opens = np.array([tokenizer.id_to_token(token).startswith(_WORD_START) for token in distinct.tolist()])
    starts = np.flatnonzero(opens[places])
    lengths, rows = np.diff(starts, append=len(tokens)), table[distinct].astype(np.float32)
    sums = rows[places[starts]]
    for step in range(1, lengths.max()):
        longer = np.flatnonzero(lengths > step)
        sums[longer] += rows[places[starts[longer] + step]]
    return sums


@cache
def _model() -> tuple[Floats, Any]:
    # The package is never imported: that would configure the process's logging, and load an HTTP client.
    package = find_spec("wordllama")
    folder = Path(package.origin).parent if package and package.origin else None
    try:
        if folder is None:
            raise FileNotFoundError("the package is missing")
        [table] = load_file(folder / _TUNED.table).values()
        return table, compile_tokenizer((folder / _TUNED.tokenizer).read_text(encoding="utf-8"))
    except OSError as error:
        raise ModelError(f"The word vectors cannot be read ({error}). Install the package wordllama again.") from error
