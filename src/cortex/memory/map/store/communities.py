"""Divides the passages into regions and communities by modularity, and lets new passages join them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from graspologic_native import leiden_csr

from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Floats, Ints, chunks, groups, spaced_out, totals
from cortex.memory.map.store.snapshot import Chart
from cortex.memory.search.addresses import code_of, region_of

_TUNED = LOCK.partition


def divide(chart: Chart) -> Ints:
    """A community's code for every row. Regions, and the communities of each, are numbered from the largest."""
    served = np.flatnonzero(chart.live)
    areas = np.zeros(len(chart.live), np.int32)
    # Modularity finds more groups in a larger graph, and the regions are meant to fit one screen.
    resolution = _TUNED.resolution * min(1.0, (_TUNED.small_corpus / len(served)) ** _TUNED.coarsening)
    resolution = max(resolution, _TUNED.lowest_resolution)
    for region, rows in enumerate(_split(chart, served, resolution, _smallest_region(len(served))), 1):
        is_large = len(rows) > _TUNED.largest_undivided
        parts = _split(chart, rows, _TUNED.inner_resolution, _smallest(len(served))) if is_large else [rows]
        for community, members in enumerate(parts, 1):
            areas[members] = code_of(region, community)
    _vote(chart, areas, chart.retired)
    return areas


def join(chart: Chart, areas: Ints) -> None:
    """Give a code to each row that has none. New rows that keep to themselves found a community."""
    new = np.flatnonzero(areas == 0)
    served = new[chart.live[new]]
    if len(served) >= (smallest := max(_smallest(len(areas)), _TUNED.fewest_founders)):
        founders = [served[places] for _, places in groups(_grouped(chart, served, _TUNED.founding_resolution))]
        founders = [rows for rows in founders if len(rows) >= smallest and _keeps_to_itself(chart, rows)]
        _found(chart, areas, founders)
    _vote(chart, areas, np.flatnonzero(areas == 0))


def _smallest(passages: int) -> int:
    return max(1, round(passages ** (1 / 3) / 2))


def _smallest_region(passages: int) -> int:
    return max(_smallest(passages), round(passages * _TUNED.smallest_region))


def _split(chart: Chart, rows: Ints, resolution: float, smallest: int) -> list[Ints]:
    """Leiden's groups, largest first. Each that is too small goes to the nearest of the others."""
    found = sorted((rows[places] for _, places in groups(_grouped(chart, rows, resolution))), key=len, reverse=True)
    kept = [[each] for each in found if len(each) >= smallest] or [[found[0]]]
    if scraps := found[len(kept) :]:
        middles = np.array([chart.middle(parts[0]) for parts in kept])
        for scrap in scraps:
            kept[int(np.argmax(middles @ chart.middle(scrap)))].append(scrap)
    return sorted((np.sort(np.concatenate(parts)) for parts in kept), key=len, reverse=True)


def _grouped(chart: Chart, rows: Ints, resolution: float) -> Ints:
    """A group for each of these rows, by their ties in meaning and sequence among themselves."""
    first, second, weights = _ties(chart, rows)
    if not len(first):
        return np.arange(len(rows))
    if len(rows) < LOCK.large.divided:
        return _leiden(first.astype(np.int64), second.astype(np.int64), weights, len(rows), resolution)
    from cortex.memory.map.store.louvain import louvain

    return louvain(first, second, weights, len(rows), resolution)


def _ties(chart: Chart, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """The two ends of each, as places among the rows, and its weight."""
    places = np.arange(len(rows), dtype=np.int32)
    numbers = np.zeros(len(chart.live), np.int32)  # from 1, as only the pages that are written take time
    numbers[rows] = places + 1
    weights = _strength(chart.web.nearness[rows])
    follows = numbers[rows - 1] * ~chart.sheet.opens[rows]
    ends = np.column_stack([numbers[chart.web.neighbours[rows]], follows])
    weights = np.column_stack([weights, _TUNED.sequence * weights.mean(axis=1) + _TUNED.weakest_tie**2])
    tied = (ends > 0) & (weights > 0)
    return np.repeat(places, tied.sum(axis=1)), ends[tied] - 1, weights[tied]


def _leiden(first: Ints, second: Ints, weights: Floats, count: int, resolution: float) -> Ints:
    edges, summed = totals(np.concatenate([first * count + second, second * count + first]), np.tile(weights, 2))
    starts = edges.searchsorted(np.arange(count + 1) * count)
    _, found = leiden_csr(
        starts, (edges % count).astype(np.int32), summed, count, resolution, iterations=_TUNED.rounds, seed=_TUNED.seed
    )
    return np.array([found[node] for node in range(count)])


def _strength(nearness: Floats) -> Floats:
    return np.where(nearness > _TUNED.weakest_tie, nearness.astype(np.float32) ** 2, 0)


def _keeps_to_itself(chart: Chart, rows: Ints) -> bool:
    weights = _strength(chart.web.nearness[rows])
    return bool(weights[np.isin(chart.web.neighbours[rows], rows)].sum() > _TUNED.inward * weights.sum())


def _found(chart: Chart, areas: Ints, founders: Sequence[Ints]) -> None:
    """Make each group a community of the nearest region, or of a new one if it is like none."""
    if not founders:
        return
    last = {region_of(code): code for code in np.unique(areas).tolist() if code}
    middles = _middles(chart, region_of(areas))
    for rows in founders:
        middle = chart.middle(rows)
        nearness, region = max(((float(middle @ each), code) for code, each in middles.items()), default=(0.0, 0))
        if not region or (nearness < _TUNED.alien and len(rows) >= _smallest_region(len(areas))):
            region = max(last, default=0) + code_of(1, 0)
            last[region], middles[region] = region, middle
        last[region] += 1
        areas[rows] = last[region]


def _vote(chart: Chart, areas: Ints, rows: Ints) -> None:
    """Each row joins the community that its neighbours are in, or failing that the nearest."""
    for row in rows.tolist():
        votes = Counter[int]()
        for area, nearness in zip(areas[chart.web.neighbours[row]].tolist(), chart.web.nearness[row], strict=True):
            votes[area] += round(1000 * float(nearness) ** 2) if area else 0
        if not chart.sheet.opens[row] and areas[row - 1]:
            votes[int(areas[row - 1])] += round(_TUNED.sequence * votes.total() / LOCK.web.neighbours) + 1
        areas[row] = votes.most_common(1)[0][0] if votes.total() else 0
    if len(lonely := rows[areas[rows] == 0]):
        middles = _middles(chart, areas) or {code_of(1, 1): chart.middle(lonely)}
        codes, directions = np.array(list(middles)), np.array(list(middles.values()))
        for part in chunks(lonely, 1024):
            areas[part] = codes[np.argmax(chart.seen(part) @ directions.T, axis=1)]


def _middles(chart: Chart, codes: Ints) -> dict[int, Floats]:
    placed = spaced_out(np.flatnonzero((codes > 0) & chart.live), LOCK.large.sampled)
    return {code: chart.middle(placed[places]) for code, places in groups(codes[placed])}
