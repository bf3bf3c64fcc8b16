"""Louvain's method, refined at every level, for graphs of millions of passages. It loads numba."""

import numpy as np
from scipy.sparse import csr_array

from cortex.inference import entry_point
from cortex.memory.map.store.arrays import Flags, Floats, Ints

_SWEEPS = 12  # later ones move next to nothing, and rounding could keep two nodes swapping for ever


def louvain(first: Ints, second: Ints, weights: Floats, count: int, resolution: float) -> Ints:
    """A group for each of so many nodes, given each tie among them once."""
    graph = csr_array((weights, (first, second)), (count, count))
    return _divided(graph + graph.T, resolution)


def _divided(graph: csr_array, resolution: float) -> Ints:
    """Nodes gather, the gatherings are divided as nodes, and then each node may think again."""
    count = graph.shape[0]
    nodes = np.arange(count, dtype=np.int32)
    groups = _settled(graph, nodes.copy(), resolution)
    if groups.max() + 1 == count:
        return groups
    members = csr_array((np.ones(count, np.float32), (nodes, groups)))
    return _settled(graph, _divided(members.T.tocsr() @ (graph @ members), resolution)[groups], resolution)


def _settled(graph: csr_array, groups: Ints, resolution: float) -> Ints:
    """The groups, numbered from zero, once no node gains modularity by moving."""
    count, degrees = len(groups), graph.sum(axis=1).astype(np.float64)
    ties = graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False), graph.data
    scratch = np.zeros(count), np.empty(count, np.int32), np.ones(count, np.bool_)
    volumes = np.bincount(groups, degrees, count).astype(np.float64, copy=False)
    _move(*ties, degrees, resolution / degrees.sum(), groups, volumes, *scratch)
    return np.cumsum(np.bincount(groups) > 0, dtype=np.int32)[groups] - 1


@entry_point
def _move(
    starts: Ints,
    others: Ints,
    weights: Floats,
    degrees: Floats,
    crowding: float,
    groups: Ints,
    volumes: Floats,
    pulls: Floats,
    pulling: Ints,
    unsettled: Flags,
) -> None:
    """Nodes go in the order of the tape, where neighbours are often close and so in the cache."""
    for _ in range(_SWEEPS):
        for node in range(len(groups)):
            if not unsettled[node]:
                continue
            unsettled[node], met = False, 0
            for tie in range(starts[node], starts[node + 1]):
                if others[tie] != node:
                    group = groups[others[tie]]
                    if pulls[group] == 0:
                        pulling[met] = group
                        met += 1
                    pulls[group] += weights[tie]
            old = groups[node]
            volumes[old] -= degrees[node]
            best, most = old, pulls[old] - crowding * degrees[node] * volumes[old]
            for place in range(met):
                group = pulling[place]
                gain = pulls[group] - crowding * degrees[node] * volumes[group]
                if gain > most:
                    best, most = group, gain
                pulls[group] = 0
            groups[node] = best
            volumes[best] += degrees[node]
            if best != old:
                for other in others[starts[node] : starts[node + 1]]:
                    unsettled[other] |= groups[other] != best
