"""Dense retrieval: finds passages by the embeddings of their excerpts, which questions fill in on a time budget."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from cortex import progress
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.search.corpus import Corpus, Scores
from cortex.memory.search.excerpts import Excerpt, Excerpts
from cortex.memory.search.sampling_frame import Frame, passage_at
from cortex.memory.tape import SQL_ERRORS, open_sqlite

Vectors = NDArray[np.float32]

_TUNED = LOCK.dense
_BATCH = 64  # passages


class DenseRetriever:
    """A memory that is too large to embed is searched by the map's word vectors."""

    def __init__(self, corpus: Corpus, models: Models) -> None:
        self._corpus, self._models = corpus, models
        self._vectors: dict[str, Vectors] = {}
        self._is_small = corpus.characters() <= _TUNED.most_characters
        self._stored: dict[int, bytes] = {}
        with suppress(*SQL_ERRORS):  # a cache: words still find passages without it
            self._stored = self._filled_in() if self._is_small else {}

    def retrieve(self, query: str) -> Scores:
        """The nearest passages, each with the cosine of its nearest excerpt."""
        corpus, found = self._corpus, Scores()
        if not self._is_small:
            return corpus.near(corpus, query, _TUNED.passages) if corpus.near and corpus.mapped_size() else {}
        [vector] = self._embedded([f"query: {query}"])
        rows = np.frombuffer(b"".join(self._stored.values()), np.float16).reshape(-1, len(vector))
        keys = np.repeat(list(self._stored), [len(own) // (2 * len(vector)) for own in self._stored.values()])
        cosines = np.einsum("ij,j->i", rows, vector)
        for row in np.argsort(-cosines, kind="stable")[: _TUNED.passages]:
            if passage := passage_at(corpus, int(keys[row])):
                found.setdefault(passage, float(cosines[row]))
        return found

    def cosines(self, query: str, excerpts: Sequence[Excerpt]) -> dict[Excerpt, float]:
        vector, *rows = self._embedded([f"query: {query}", *map(_as_passage, excerpts)])
        return {excerpt: float(row @ vector) for excerpt, row in zip(excerpts, rows, strict=True)}

    def _embedded(self, texts: Sequence[str]) -> list[Vectors]:
        new = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        self._vectors |= zip(new, self._models.embedder.embed(new), strict=True)
        return [self._vectors[text] for text in texts]

    def _filled_in(self) -> dict[int, bytes]:
        """The vectors of each served passage, by its key. The newest are embedded first."""
        served = list(Frame(self._corpus))[::-1]
        with closing(self._opened()) as store:
            stored = dict(store.execute("SELECT key, vectors FROM passages"))
            if missing := [key for key in served if key not in stored]:
                embedder, waiting = self._models.embedder, iter(missing)
                deadline = time.monotonic() + _TUNED.seconds
                with progress.task("Indexing by meaning", len(missing)) as advance:
                    while time.monotonic() < deadline and (keys := list(islice(waiting, _BATCH))):
                        texts = self._texts(keys)
                        rows = iter(embedder.embed([text for own in texts for text in own]).astype(np.float16))
                        stored |= zip(keys, (b"".join(islice(rows, len(own))) for own in texts), strict=True)
                        store.executemany("REPLACE INTO passages VALUES (?, ?)", ((key, stored[key]) for key in keys))
                        advance(len(keys))
        return {key: stored[key] for key in served if key in stored}

    def _texts(self, keys: Sequence[int]) -> list[list[str]]:
        """For each passage, the excerpts that begin in it."""
        excerpts, passages = Excerpts(self._corpus), (passage_at(self._corpus, key) for key in keys)
        return [
            [_as_passage(own) for own in excerpts.of(passage) if own.passage.start == passage.start] if passage else []
            for passage in passages
        ]

    def _opened(self) -> sqlite3.Connection:
        """It starts afresh for another tape, another model or another way of cutting text."""
        tape, store = self._corpus.view.tape, open_sqlite(self._corpus.folder / "embeddings.sqlite")

        def stamp(size: int) -> str:
            return f"{tape.root(size).hex()} {LOCK.embedding.model} {vars(LOCK.passages)} {vars(LOCK.excerpts)}"

        store.execute("PRAGMA synchronous = OFF")
        store.execute("CREATE TABLE IF NOT EXISTS passages (key INTEGER PRIMARY KEY, vectors BLOB NOT NULL)")
        store.execute("CREATE TABLE IF NOT EXISTS tape (size INTEGER NOT NULL, stamp TEXT NOT NULL)")
        size, known = store.execute("SELECT size, stamp FROM tape").fetchone() or (0, None)
        if size > tape.size() or known != stamp(size):
            store.execute("DELETE FROM passages")
        store.execute("REPLACE INTO tape (rowid, size, stamp) VALUES (1, ?, ?)", (size := tape.size(), stamp(size)))
        return store


def _as_passage(excerpt: Excerpt) -> str:
    return f"passage: {excerpt.in_context}"  # E5 was trained with these prefixes
