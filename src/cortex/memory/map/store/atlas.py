"""The Atlas's coarse level: how any two areas stand to each other, and which pairs have a verified relation."""

from collections.abc import Sequence

import numpy as np

from cortex.memory.map.store.arrays import Floats, Ints, chunks
from cortex.memory.map.store.snapshot import Chart
from cortex.memory.tape import SideTape


def cells(chart: Chart, side: SideTape, areas: Sequence[int]) -> tuple[Floats, Ints, Ints]:
    """Three square tables over areas that do not overlap: nearness, ties in meaning, and verified relations."""
    count = len(areas)
    members = [chart.members(area) for area in areas]
    place = np.full(len(chart.areas), count)
    for number, rows in enumerate(members):
        place[rows] = number
    ties = np.zeros((count + 1, count + 1), np.int64)
    for number, rows in enumerate(members):
        for part in chunks(rows, 65_536):
            ties[number] += np.bincount(place[chart.web.neighbours[part]].ravel(), minlength=count + 1)
    verified = np.zeros_like(ties)
    np.add.at(verified, tuple(place[_related_rows(chart, side)].T), 1)
    middles = np.array([chart.middle(rows) for rows in members])
    return middles @ middles.T, (ties + ties.T)[:count, :count], (verified + verified.T)[:count, :count]


def verified_pairs(chart: Chart, side: SideTape) -> int:
    """How many pairs of communities have a relation whose two quotes are still served."""
    pairs = chart.areas[_related_rows(chart, side)].tolist()
    return len({frozenset(pair) for pair in pairs if pair[0] != pair[1]})


def _related_rows(chart: Chart, side: SideTape) -> Ints:
    rows = chart.sheet.rows_of(np.array(side.related(), np.int64).ravel()).reshape(-1, 2)
    return rows[((rows >= 0) & chart.live[rows]).all(axis=1)]
