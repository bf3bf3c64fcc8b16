"""Finds each passage's nearest neighbours in meaning. Rows are sorted into cells, and each searches a few cells."""

import math
from typing import NamedTuple

import numpy as np

from cortex import progress
from cortex.memory.index.map.arrays import Flags, Floats, Ints, chunks, groups, largest, spaced_out, unit
from cortex.memory.index.map.embedding import DIMENSIONS
from cortex.memory.index.map.sheet import SCALE
from cortex.memory.lock import LOCK

_TUNED = LOCK.web
_CHUNK = 1024


class Frame(NamedTuple):
    """What is fixed when a corpus is partitioned, and later rows are measured by."""

    centre: Floats
    """What all its passages have in common."""
    anchors: Floats
    """The middle of each cell."""

    def seen(self, vectors: Ints) -> Floats:
        """Stored vectors as directions from the centre."""
        return unit(vectors.astype(np.float32) - SCALE * self.centre)


class Web(NamedTuple):
    """One row a passage."""

    codes: Ints
    """The signs of its vector: 32 bytes."""
    cells: Ints
    neighbours: Ints
    """Nearest first. Where there are too few, the row itself, at nearness zero."""
    nearness: Floats


def frame_of(vectors: Ints, live: Flags) -> Frame:
    rows = np.flatnonzero(live)
    cells = round(_TUNED.cells * math.sqrt(len(rows))) if len(rows) > _TUNED.one_cell else 1
    sample = vectors[spaced_out(rows, max(cells * _TUNED.sample_per_cell, _TUNED.one_cell))]
    # A handful of passages have nothing in common but chance, so the centre starts at zero.
    centre = sample.sum(axis=0, dtype=np.float32) * np.float32(_TUNED.centring / SCALE / (len(sample) + _TUNED.prior))
    frame = Frame(centre, np.zeros((1, DIMENSIONS), np.float32))
    if cells == 1:
        return frame
    import faiss

    means = faiss.Kmeans(
        DIMENSIONS, cells, niter=_TUNED.rounds, spherical=True, seed=LOCK.partition.seed, min_points_per_centroid=1
    )
    means.train(frame.seen(sample))
    return frame._replace(anchors=np.asarray(means.centroids))


def weave(frame: Frame, vectors: Ints, live: Flags, known_cells: Ints) -> Web:
    """The web's rows for the passages after those whose cells are known. Only served passages are neighbours."""
    start, count = len(known_cells), len(vectors) - len(known_cells)
    new = np.arange(start, len(vectors), dtype=np.int32)
    codes = np.empty((count, DIMENSIONS // 8), np.uint8)
    probes = np.empty((count, min(_TUNED.probes, len(frame.anchors))), np.int32)
    for rows in chunks(new, _CHUNK):
        seen = frame.seen(vectors[rows])
        codes[rows - start] = np.packbits(seen > 0, axis=1)
        probes[rows - start] = largest(seen @ frame.anchors.T, _TUNED.probes)
    neighbours = np.repeat(new[:, None], _TUNED.neighbours, axis=1)
    web = Web(codes, probes[:, 0].copy(), neighbours, np.zeros(neighbours.shape, np.float16))

    cells = np.concatenate([known_cells, web.cells])
    wanted = np.flatnonzero(live & np.isin(cells, probes, kind="table"))
    members = {cell: wanted[places] for cell, places in groups(cells[wanted])}
    with progress.task("Finding neighbours", probes.size) as advance:
        for cell, places in groups(probes.ravel()):
            if cell in members:
                others = spaced_out(members[cell], _TUNED.largest_cell)  # a million copies must not cost n²
                targets = frame.seen(vectors[others]).T
                for rows in chunks(new[places // probes.shape[1]], _CHUNK):
                    _keep_nearest(web, rows - start, rows, others, frame.seen(vectors[rows]) @ targets)
            advance(len(places))
    return web


def _keep_nearest(web: Web, places: Ints, rows: Ints, others: Ints, nearness: Floats) -> None:
    own = np.minimum(others.searchsorted(rows), len(others) - 1)
    among = np.flatnonzero(others[own] == rows)
    nearness[among, own[among]] = -1
    best = largest(nearness, _TUNED.neighbours)
    candidates = np.hstack([web.neighbours[places], others[best]])
    scores = np.hstack([web.nearness[places], np.take_along_axis(nearness, best, 1)])
    kept = np.argsort(-scores, axis=1, kind="stable")[:, : _TUNED.neighbours]
    web.neighbours[places] = np.take_along_axis(candidates, kept, 1)
    web.nearness[places] = np.take_along_axis(scores, kept, 1)
