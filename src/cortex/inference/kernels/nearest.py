"""For each of many vectors, the few others with which it has the largest products. It runs on the int8 product."""

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels.compiling import entry_point, kernel
from cortex.inference.kernels.int8 import (
    BLOCKS,
    PANEL,
    Floats,
    Packed,
    Quantised,
    aligned_floats,
    pack,
    quantise,
    quantised_shape,
)
from cortex.inference.kernels.matmul import matmul

_BAND = 48  # queries taken at once: their products stay in L2 until they are read


class Nearest:
    """Any number of threads may search it at once. The vectors' length is a multiple of 128."""

    def __init__(self, targets: Floats) -> None:
        self._count, self._packed = len(targets), pack(targets, BLOCKS[0])

    def __call__(self, queries: Floats, most: int) -> tuple[NDArray[np.int32], Floats]:
        """Each query's best targets and its products with them, largest first."""
        places = np.zeros((len(queries), min(most, self._count)), np.int32)
        products = np.full(places.shape, -np.inf, np.float32)
        codes = np.empty((_BAND, *quantised_shape(queries.shape[1], BLOCKS[0])), np.int8)
        bias = np.zeros(len(self._packed) * PANEL, np.float32)
        bias[self._count :] = -np.inf  # the padding of the last panel
        _search(self._packed, bias, queries, codes, aligned_floats(_BAND + 1, len(bias)), places, products)
        return places, products


@entry_point
def _search(
    targets: Packed,
    bias: Floats,
    queries: Floats,
    codes: Quantised,
    scratch: Floats,
    places: NDArray[np.int32],
    products: Floats,
) -> None:
    for top in range(0, len(queries), _BAND):
        rows = min(_BAND, len(queries) - top)
        quantise(queries[top : top + rows], codes[:rows])
        matmul(targets, codes[:rows], bias, scratch)
        for row in range(rows):
            _select(scratch[row], scratch[_BAND, :PANEL], places[top + row], products[top + row])


@kernel
def _select(values: Floats, peaks: Floats, places: NDArray[np.int32], best: Floats) -> None:
    """Laid out in rows of a panel, the largest values are all in the columns with the largest peaks.

    Peaks and their ranks are found by vector instructions, so most values never meet a branch.
    """
    for column in range(PANEL):
        peaks[column] = -np.inf
    for first in range(0, len(values), PANEL):
        panel = values[first : first + PANEL]
        for column in range(len(panel)):
            peaks[column] = max(peaks[column], panel[column])
    floor, last = np.float32(np.inf), len(best) - 1
    for column in range(PANEL):
        peak, above = peaks[column], 0
        for other in range(len(peaks)):
            above += peaks[other] > peak
        floor = min(floor, peak if above <= last else floor)
    for column in range(PANEL):
        for place in range(column, len(values) if peaks[column] >= floor else 0, PANEL):
            if values[place] >= floor and values[place] > best[last]:
                slot = last
                while slot and best[slot - 1] < values[place]:
                    best[slot], places[slot] = best[slot - 1], places[slot - 1]
                    slot -= 1
                best[slot], places[slot] = values[place], place
