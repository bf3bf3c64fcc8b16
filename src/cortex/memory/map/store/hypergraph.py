"""The Connectome as a stored hypergraph. Firing is one product of its sparse matrix and a sparse vector."""

import numpy as np

from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Floats, Ints, largest, ranges, totals
from cortex.memory.map.store.snapshot import Chart

_TUNED = LOCK.firing
ROW = np.uint64(2**32 - 1)

Pulses = tuple[Ints, Floats]
"""Rows, and what reaches each."""


def pins_of(marks: Ints, start: int) -> Ints:
    """The marks of the rows from `start`, each above its row in one integer, sorted."""
    rows, slots = np.nonzero(marks)
    pins = marks[rows, slots].astype(np.uint64) << np.uint64(32)
    pins |= (rows + start).astype(np.uint64)
    pins.sort()
    return pins


def extents(pins: Ints, marks: Ints) -> tuple[Ints, Ints]:
    """Where each mark's pins start, and how many there are."""
    lowest = marks.astype(np.uint64) << np.uint64(32)
    starts = pins.searchsorted(lowest)
    return starts, pins.searchsorted(lowest | ROW) - starts


def fire(chart: Chart, rows: Ints, levels: Floats, most: int) -> Pulses:
    """The served rows that these point to most strongly, best first. They are a plan of what to read, and no more."""
    layers = [layer(chart, rows, levels) for layer in (_sequence, _meaning, _marks)]
    reached, sums = totals(*(np.concatenate(parts) for parts in zip(*layers, strict=True)))
    sums[~chart.live[reached] | np.isin(reached, rows)] = 0
    best = largest(sums, most)
    best = best[sums[best] > 0]
    return reached[best], sums[best]


def _sequence(chart: Chart, rows: Ints, levels: Floats) -> Pulses:
    opens = chart.sheet.opens
    after = np.minimum(rows + 1, len(opens) - 1)
    tied = ~np.concatenate([opens[rows], opens[after]])
    return np.concatenate([rows - 1, after])[tied], np.tile(levels * _TUNED.sequence, 2)[tied]


def _meaning(chart: Chart, rows: Ints, levels: Floats) -> Pulses:
    """A hub is near to everything, its own last neighbour included, so that nearness is what discounts it."""
    neighbours, nearness = chart.web.neighbours[rows], chart.web.nearness
    return neighbours.ravel(), (levels[:, None] * nearness[rows] * (1 - nearness[neighbours, -1])).ravel()


def _marks(chart: Chart, rows: Ints, levels: Floats) -> Pulses:
    """A hyperedge shares what it gets among its other members, and a crowded one passes nothing."""
    marks = chart.sheet.marks[rows].ravel()
    starts, sizes = zip(*(extents(pins, marks) for pins in chart.pins), strict=True)
    members = np.sum(sizes, axis=0)
    shares = np.repeat(levels, LOCK.sheet.marks) * np.where(marks & 1, _TUNED.link, _TUNED.name)
    shares /= np.maximum(members - 1, 1)
    counts = [np.where(members <= _TUNED.hub, size, 0) for size in sizes]
    reached = [pins[ranges(start, count)] & ROW for pins, start, count in zip(chart.pins, starts, counts, strict=True)]
    return np.concatenate(reached).astype(np.int64), np.concatenate([np.repeat(shares, count) for count in counts])
