"""The topological synapse: a worker sees a few landmark positions of the main cache, in place of a copy of it."""

import copy
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from cortex.inference import Sequence

_SINKS = 4  # a model parks spare attention on its first tokens, and falls apart without them
_COVERAGE = 1 / 8  # of the places go to what attention passes over
_SENTENCE = np.hanning(33)[1:-1]  # a worker cannot read scattered tokens, so attention is pooled over this window
_DEPTHS = 5 / 8, 3 / 4, 7 / 8  # late layers attend by meaning, and models differ in which does it best


def choose(
    attention: NDArray[np.float32], keys: NDArray[np.float32], count: int, given: Iterable[int] = ()
) -> list[int]:
    """Add to `given` the stretches that are most attended to, and then the keys that are least like any chosen.

    `attention` has a row for each layer.
    """
    if len(keys) <= count:
        return list(range(len(keys)))
    # Logarithms, because a few positions hold nearly all the attention.
    interest = _pooled(np.log(attention + 1e-12).reshape(-1, len(keys)).mean(axis=0)) / _pooled(np.ones(len(keys)))
    chosen = list(dict.fromkeys([*given, *np.argsort(-interest).tolist()]))[: count - int(count * _COVERAGE)]
    points = keys - keys.mean(axis=0)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-9
    likeness = (points @ points[chosen].T).max(axis=1)
    while len(chosen) < count:
        likeness[chosen] = np.inf
        chosen.append(int(likeness.argmin()))
        np.maximum(likeness, points @ points[chosen[-1]], out=likeness)
    return sorted(chosen)


def _pooled(values: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.convolve(np.pad(values, len(_SENTENCE) // 2), _SENTENCE, "valid")


class Synapse:
    """The landmarks of one reply's cache. Positions before `start`, such as a lesson's, are passed over."""

    def __init__(self, size: int, start: int = 0) -> None:
        self._size, self._start = size, max(start, _SINKS)
        self._results: list[int] = []

    def fork(self) -> "Synapse":
        return copy.copy(self)

    def admit(self, positions: range) -> None:
        """Make landmarks of a result that has passed the gate. The newest results may take half of all the places."""
        self._results = [*self._results, *positions[: self._size // 2]][-(self._size // 2) :]

    def view(self, sequence: Sequence, question: list[int]) -> Sequence:
        """A small sequence that goes on from where `sequence` is, and holds what `question` attends to most."""
        start, decoder = self._start, sequence.decoder
        if len(sequence) <= start:
            return sequence.keep(range(min(len(sequence), _SINKS)))
        layers = [int(decoder.store.layers * depth) for depth in _DEPTHS]
        attention = np.stack([decoder.attention(sequence, question, layer)[start:] for layer in layers])
        keys = decoder.store.to_numpy(sequence.cache.read(layers[1])[0]).astype(np.float32)
        keys = keys.transpose(1, 0, 2).reshape(len(sequence), -1)[start:]
        given = [position - start for position in self._results if start <= position < len(sequence)]
        landmarks = choose(attention, keys, self._size - _SINKS, given)
        return sequence.keep([*range(_SINKS), *(start + landmark for landmark in landmarks)])
