"""Static embeddings: a text's vector is a weighted sum of its words' rows in a table. No network runs."""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from itertools import chain, count, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from cortex.errors import ModelError
from cortex.inference import compile_tokenizer
from cortex.memory.index import words
from cortex.memory.index.corpus import Corpus
from cortex.memory.index.map.arrays import Floats, Ints, unit
from cortex.memory.lock import LOCK

DIMENSIONS = 256
_WORD = re.compile(r"[^\W_]+")
_SPACES = {code: code if chr(code).isalnum() else 32 for code in range(128)}
_LONGEST_WORD = 24  # characters: the rest of a hash, say, adds nothing
_TUNED = LOCK.embedding
_WORD_START = "▁"


class Bags(NamedTuple):
    """Each of some texts' distinct words, by their numbers in a Lexicon, end to end."""

    texts: Ints
    words: Ints
    counts: Ints
    starts: Ints
    """Where each text's words begin, and where the last one's end."""


class Lexicon:
    """The words met so far in one corpus: each one's vector, frequency and mark."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._numbers = defaultdict[str, int](count().__next__)
        self.vectors = np.empty((0, DIMENSIONS), np.float32)
        self.frequencies = np.empty(0, np.int64)
        """In how many passages the word's stem occurs."""
        self.marks = np.empty(0, np.uint32)
        self.passages = corpus.searcher.num_docs if corpus.searcher else 0

    def bags(self, texts: Iterable[str]) -> Bags:
        """Numbers from an earlier call do not outlast this one."""
        if len(self._numbers) > _TUNED.remembered_words:
            self._numbers = defaultdict(count().__next__)
        split, known = list(map(_split, texts)), len(self._numbers)
        lengths = np.fromiter(map(len, split), np.int64, len(split))
        numbers = np.fromiter(map(self._numbers.__getitem__, chain.from_iterable(split)), np.int64, lengths.sum())
        self._learn(list(islice(reversed(self._numbers), len(self._numbers) - known))[::-1])
        pairs, counts = np.unique(np.repeat(np.arange(len(split)), lengths) << 32 | numbers, return_counts=True)
        owners = pairs >> 32
        return Bags(owners, pairs & 0xFFFFFFFF, counts, owners.searchsorted(np.arange(len(split) + 1)))

    def sums(self, bags: Bags) -> Floats:
        """Each text's vector. Its length grows with how much the text says."""
        sums, weights = np.empty((len(bags.starts) - 1, DIMENSIONS), np.float32), np.sqrt(bags.counts, dtype=np.float32)
        for (start, end), out in zip(pairwise(bags.starts.tolist()), sums, strict=True):
            np.dot(weights[start:end], self.vectors.take(bags.words[start:end], axis=0), out=out)
        return np.asarray(sums)

    def embed(self, texts: Iterable[str]) -> Floats:
        return unit(self.sums(self.bags(texts)))

    def _learn(self, new: list[str]) -> None:
        if not new:
            return
        start, end = len(self._numbers) - len(new), len(self._numbers)
        new = [word[:_LONGEST_WORD] for word in new]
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


def mark_of(name: str, is_link: bool = False) -> int:
    """A name's number in the hypergraph. Links have the odd ones."""
    return zlib.crc32(name.encode()) & ~1 | is_link


def _split(text: str) -> list[str]:
    """For ASCII, a table gives the same words as the pattern, three times as fast."""
    return text.translate(_SPACES).split() if text.isascii() else _WORD.findall(words.spaced(text))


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
    return np.asarray(sums)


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
