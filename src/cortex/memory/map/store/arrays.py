"""The few array idioms that the map is made of."""

import mmap
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)
_WORTH_RELEASING = 128 << 20  # bytes
_WORTH_SCIPY = 100_000  # rows to sum. A question or a small file does not wait for its import


def unit(vectors: Floats) -> Floats:
    """Each vector at length 1. Zero stays zero."""
    lengths: Floats = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, np.float32(1e-9))


def largest(scores: Floats, count: int) -> Ints:
    """The places of the largest scores along the last axis, largest first."""
    if count >= scores.shape[-1]:
        return np.argsort(-scores, axis=-1, kind="stable")
    places = np.argpartition(scores, -count, axis=-1)[..., -count:]
    return np.take_along_axis(places, largest(np.take_along_axis(scores, places, -1), count), -1)


def groups(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Each label, with the places that have it, both rising."""
    order = np.sort(labels.astype(np.int64) << 32 | np.arange(len(labels))) & 0xFFFFFFFF  # argsort is far slower
    for places in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else ():
        yield int(labels[places[0]]), places


def spaced_out(items: NDArray[Scalar], most: int) -> NDArray[Scalar]:
    """At most so many items, at even steps."""
    return items if len(items) <= most else items[(2 * np.arange(most) + 1) * len(items) // (2 * most)]


def totals(labels: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """The distinct labels, rising, and the sum of each one's weights."""
    distinct, places = np.unique(labels, return_inverse=True)
    return distinct, np.bincount(places, weights, len(distinct)).astype(np.float64, copy=False)


def weighted_sums(table: Floats, rows: Ints, weights: Floats, starts: Ints) -> Floats:
    """A weighted sum of the table's rows for the stretch of `rows` between each two starts."""
    if len(rows) > _WORTH_SCIPY:
        from scipy.sparse import csr_array

        return np.asarray(csr_array((weights, rows, starts), (len(starts) - 1, len(table))) @ table)
    sums = np.empty((len(starts) - 1, table.shape[1]), np.float32)
    for (start, end), out in zip(pairwise(starts.tolist()), sums, strict=True):
        np.dot(weights[start:end], table.take(rows[start:end], axis=0), out=out)
    return np.asarray(sums)


def ranges(starts: Ints, counts: Ints) -> Ints:
    """So many numbers from each start, end to end."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def release(column: NDArray[Any]) -> None:
    """Unmap the pages of a large stored column. Each row that is read maps 64 KB, which all counts as memory in use."""
    owner: Any = column
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and len(owner) > _WORTH_RELEASING and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def chunks(items: NDArray[Scalar], size: int) -> Iterator[NDArray[Scalar]]:
    return (items[start : start + size] for start in range(0, len(items), size))
