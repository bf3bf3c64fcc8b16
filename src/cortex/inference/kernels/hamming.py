"""The binary codes that differ from one code in the fewest bits."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from cortex.inference.kernels.compiling import entry_point
from cortex.inference.kernels.emit import I64, Emitter, Value, emitted, vector

_WORDS = 4  # of 64 bits in a code


def nearest_codes(codes: NDArray[np.uint8], code: NDArray[np.uint8], most: int) -> NDArray[np.int64]:
    """The places of so many of the `codes`, nearest first. A code is 32 bytes."""
    if (*codes.shape[1:], *code.shape) != (8 * _WORDS, 8 * _WORDS):
        raise ValueError(f"A code has {8 * _WORDS} bytes.")
    count = min(most, len(codes))
    places, distances = np.zeros(count, np.int64), np.full(count, 64 * _WORDS + 1, np.int64)
    codes = np.ascontiguousarray(codes).view()
    codes.flags.writeable = False  # as a mapped file's are, or numba would compile the scan twice
    if count:
        _scan(codes, np.array(code), places, distances)
    return places[np.lexsort([places, distances])]


@emitted(types.int64)
def _distance(e: Emitter, codes: Value, row: Value, code: Value) -> Value:
    kind = vector(I64, _WORDS)
    differing = e.ir.xor(e.load(e.at(codes, row), kind), e.load(e.at(code), kind))
    return e.call(f"llvm.vector.reduce.add.v{_WORDS}i64", I64, e.call(f"llvm.ctpop.v{_WORDS}i64", kind, differing))


@entry_point
def _scan(
    codes: NDArray[np.uint8], code: NDArray[np.uint8], places: NDArray[np.int64], distances: NDArray[np.int64]
) -> None:
    """`distances` is a max-heap, so most rows meet only one comparison."""
    for row in range(len(codes)):
        distance = _distance(codes, row, code)
        if distance < distances[0]:
            slot, child = 0, 1
            while child < len(distances):
                child += child + 1 < len(distances) and distances[child + 1] > distances[child]
                if distances[child] <= distance:
                    break
                distances[slot], places[slot] = distances[child], places[child]
                slot, child = child, 2 * child + 1
            distances[slot], places[slot] = distance, row
