"""Static embeddings: a vector for each token, distilled once from an embedding model, much as Model2Vec does it."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortex import progress
from cortex.inference.encoders import Embedder, Floats
from cortex.inference.hub import ModelFiles
from cortex.inference.packs import cached_arrays
from cortex.inference.tokens import TOKENIZER_FILES, compile_tokenizer

DIMENSIONS = 256
_RECIPE = "1"  # raise it when the vectors change, and with it the layout of whatever stores them
_COMMON = 300  # the rank of a token that is weighted by half
_RANDOM_ROWS, _ROWS_A_WORD = 4096, 4


class StaticEmbeddings:
    def __init__(self, model: str, revision: str | None = None) -> None:
        files = ModelFiles(model, revision)
        sources = [*files.fetch(["config.json"]), *files.fetch(*TOKENIZER_FILES), *files.weights()]
        arrays = cached_arrays(sources, lambda: _distil(files), "static", _RECIPE)
        self.rows: Floats = arrays["rows"]
        """A rare token's has length 1, and a common one's is shorter."""
        self._tokenizer = compile_tokenizer(arrays["tokenizer"].tobytes().decode())
        self._unknown = self._tokenizer.token_to_id("[UNK]")

    def rows_of(self, words: Sequence[str]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """The rows whose sums are these words' vectors, end to end, and where each word's end."""
        encoded = self._tokenizer.encode_batch(list(words), add_special_tokens=False)
        found = [self._known(word, each.ids) or self._hashed(word) for word, each in zip(words, encoded, strict=True)]
        return np.fromiter(chain.from_iterable(found), np.int32), np.cumsum(list(map(len, found)), dtype=np.int64)

    def _known(self, word: str, tokens: list[int]) -> list[int]:
        """The vocabulary has only the letters of other scripts, whose sums would make all their words alike."""
        return tokens if word.encode("ascii", "ignore") and self._unknown not in tokens else []

    def _hashed(self, word: str) -> list[int]:
        """Random indexing: such a word is near only itself."""
        digest = np.frombuffer(hashlib.shake_128(word.casefold().encode()).digest(2 * _ROWS_A_WORD), "<u2")
        return [len(self.rows) - 1 - number % _RANDOM_ROWS for number in digest.tolist()]


def _distil(files: ModelFiles) -> Iterator[tuple[str, NDArray[Any]]]:
    encoder = Embedder(files)
    vocabulary, states = json.loads(encoder.tokenizer_json)["model"]["vocab"], []
    with progress.task(f"Making word vectors from {files.name} (first run only)", len(vocabulary)) as advance:
        for state in encoder.embed_tokens(range(len(vocabulary))):
            states.append(state)
            advance(1)
    # BERT's vocabulary has its markers and single characters first, and then its words from the commonest down.
    ranks = np.maximum(np.arange(len(states)) - vocabulary["the"], 0) + 10
    rows = whitened(np.array(states), slice(vocabulary["the"], None)) * (ranks / (ranks + _COMMON))[:, None]
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128().digest(_RANDOM_ROWS * DIMENSIONS // 8), np.uint8))
    random = (2.0 * bits.reshape(-1, DIMENSIONS) - 1) / np.sqrt(DIMENSIONS * _ROWS_A_WORD)
    yield "tokenizer", np.frombuffer(encoder.tokenizer_json, np.uint8)
    yield "rows", np.concatenate([rows, random], dtype=np.float32)


def whitened(states: Floats, fitted: slice) -> NDArray[np.float64]:
    """The states' main components at equal variance, each row at length 1."""
    centred = states - states[fitted].mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh(centred[fitted].T @ centred[fitted])
    variances, axes = variances[-DIMENSIONS:], axes[:, -DIMENSIONS:]
    # Rounding decides the axes' signs and order, and stored vectors must suit a table that another processor makes.
    # So they are turned as near as can be to the model's own first axes (orthogonal Procrustes).
    left, _, right = np.linalg.svd(axes[:DIMENSIONS].T)
    rows = centred @ (axes / np.sqrt(variances) @ left @ right)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
