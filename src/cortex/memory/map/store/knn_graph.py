"""Finds each passage's nearest neighbours in meaning. Rows are sorted into cells, and each searches a few cells."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cortex import progress
from cortex.inference import DIMENSIONS
from cortex.machine import usable_cpus
from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Flags, Floats, Ints, chunks, groups, largest, spaced_out, unit
from cortex.memory.map.store.features import SCALE
from cortex.parallel import Result, Task, in_threads

_TUNED = LOCK.web
_CHUNK = 1024

Search = Callable[[Any, int], tuple[Ints, Floats]]
"""Gives each of some vectors the places of so many nearest targets, nearest first, and its nearness to them."""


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
    return frame if cells == 1 else frame._replace(anchors=_k_means(frame.seen(sample), cells, len(rows)))


def _k_means(points: Floats, count: int, rows: int) -> Floats:
    """Spherical k-means of a sample of so many rows. A mean that draws no point stays where it is."""
    means = spaced_out(points, count).copy()
    for _ in range(_TUNED.rounds):
        found = _in_threads(partial(_nearest, _search_for(rows)(means)), chunks(points, _CHUNK), rows)
        for cell, places in groups(np.concatenate(list(found))):
            means[cell] = unit(points[places].sum(axis=0))
    return means


def _nearest(search: Search, points: Floats) -> Ints:
    return search(points, 1)[0][:, 0]


def weave(frame: Frame, vectors: Ints, live: Flags, known_cells: Ints) -> Web:
    """The web's rows for the passages after those whose cells are known. Only served passages are neighbours."""
    start, count = len(known_cells), len(vectors) - len(known_cells)
    new = np.arange(start, len(vectors), dtype=np.int32)
    search_among = _search_for(count)
    codes = np.empty((count, DIMENSIONS // 8), np.uint8)
    probes = np.empty((count, min(_TUNED.probes, len(frame.anchors))), np.int32)
    nearest_cells = search_among(frame.anchors)

    def sort_into_cells(rows: Ints) -> tuple[Ints, Ints, Ints]:
        seen = frame.seen(vectors[rows])
        return rows - start, np.packbits(seen > 0, axis=1), nearest_cells(seen, _TUNED.probes)[0]

    def search_cell(task: tuple[Ints, Ints]) -> tuple[Ints, Ints, Floats]:
        rows, others = task
        others = spaced_out(others, _TUNED.largest_cell)  # a million copies must not cost n²
        nearest = search_among(frame.seen(vectors[others]))
        found = (nearest(frame.seen(vectors[part]), _TUNED.neighbours + 1) for part in chunks(rows, _CHUNK))
        places, nearness = map(np.concatenate, zip(*found, strict=True))
        return rows, others[places], np.where(others[places] == rows[:, None], -1, nearness)

    with progress.task("Finding neighbours", count + probes.size) as advance:
        for places, *found in _in_threads(sort_into_cells, chunks(new, _CHUNK), count):
            codes[places], probes[places] = found
            advance(len(places))
        neighbours = np.repeat(new[:, None], _TUNED.neighbours, axis=1)
        web = Web(codes, probes[:, 0].copy(), neighbours, np.zeros(neighbours.shape, np.float16))
        probed = np.bincount(probes.ravel(), minlength=len(frame.anchors)) > 0
        members = _members(np.concatenate([known_cells, web.cells]), live, probed)
        seekers = ((cell, new[places // probes.shape[1]]) for cell, places in groups(probes.ravel()))
        tasks = ((rows, members[cell]) for cell, rows in seekers if cell in members)
        for rows, others, nearness in _in_threads(search_cell, tasks, count):
            _keep_nearest(web, rows - start, others, nearness)
            advance(len(rows))
    return web


def _members(cells: Ints, live: Flags, wanted: Flags) -> dict[int, Ints]:
    """The served rows of some cells."""
    rows = np.flatnonzero(np.concatenate(list(map(wanted.take, chunks(cells, 65_536)))) & live).astype(np.int32)
    return {cell: rows[places] for cell, places in groups(cells[rows])}


def _search_for(rows: int) -> Callable[[Floats], Search]:
    return _compiled_search if rows >= LOCK.large.woven else _plain_search


def _plain_search(targets: Floats) -> Search:
    def search(queries: Floats, most: int) -> tuple[Ints, Floats]:
        best = largest(nearness := queries @ targets.T, most)
        return best, np.take_along_axis(nearness, best, 1)

    return search


def _compiled_search(targets: Floats) -> Search:
    from cortex.inference import Nearest

    return Nearest(targets)


def _in_threads(work: Callable[[Task], Result], tasks: Iterator[Task], rows: int) -> Iterator[Result]:
    """The results in order. The first task runs on this thread, which shows a kernel's compiling."""
    yield from map(work, islice(tasks, 1 if rows >= LOCK.large.woven else None))
    yield from in_threads(work, tasks, usable_cpus())


def _keep_nearest(web: Web, places: Ints, others: Ints, nearness: Floats) -> None:
    gains = np.flatnonzero(nearness[:, :2].max(axis=1) > web.nearness[places, -1])  # the first may be the row itself
    places = places[gains]
    candidates = np.hstack([web.neighbours[places], others[gains]])
    scores = np.hstack([web.nearness[places], nearness[gains]])
    kept = np.argsort(-scores, axis=1, kind="stable")[:, : _TUNED.neighbours]
    web.neighbours[places] = np.take_along_axis(candidates, kept, 1)
    web.nearness[places] = np.take_along_axis(scores, kept, 1)
