"""The whole map at one moment, as arrays with one row a passage, and the gists above them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Flags, Floats, Ints, spaced_out, unit
from cortex.memory.map.store.features import Sheet
from cortex.memory.map.store.knn_graph import Frame, Web
from cortex.memory.search.addresses import codes_in, region_of

Cite = tuple[int, int, int]
"""A record, and where some of its text starts and ends."""


class Gist(NamedTuple):
    """What an area is about, wholly as pointers into the tape."""

    passages: int
    """How many the area had when this was written."""
    title: int | None
    """A record whose title is the area's."""
    keywords: list[Cite]
    lines: list[Cite]
    sources: list[int]
    """A record from each of the files that supply the most of it."""

    def records(self) -> set[int]:
        titled = [] if self.title is None else [self.title]
        return {*titled, *self.sources, *(record for record, _, _ in (*self.keywords, *self.lines))}


class Gists(MutableMapping[int, Gist]):
    """Each area's gist. They are kept as the pieces of a JSON object, as parsing thousands would delay every answer."""

    def __init__(self, content: bytes = b"{}") -> None:
        pieces = content.split(b'"')  # the areas are its only strings
        self._encoded = {int(area): gist.strip(b":, }") for area, gist in zip(pieces[1::2], pieces[2::2], strict=True)}

    def __bytes__(self) -> bytes:
        return b"{%b}" % b", ".join(b'"%d": %b' % each for each in self._encoded.items())

    def __getitem__(self, area: int) -> Gist:
        return Gist(*json.loads(self._encoded[area]))

    def __setitem__(self, area: int, gist: Gist) -> None:
        self._encoded[area] = json.dumps(gist).encode()

    def __delitem__(self, area: int) -> None:
        del self._encoded[area]

    def __iter__(self) -> Iterator[int]:
        return iter(self._encoded)

    def __len__(self) -> int:
        return len(self._encoded)


@dataclass(frozen=True)
class Chart:
    sheet: Sheet
    frame: Frame
    web: Web
    retired: Ints
    """The rows that are no longer served."""
    areas: Ints
    """Each row's community, as a code."""
    version: int = 0
    size: int = 0
    """How much of the tape it covers."""
    pins: tuple[Ints, ...] = ()
    """The hypergraph from the hyperedges' side: sorted arrays of a mark, then a row, in 32 bits each."""
    gists: Gists = field(default_factory=Gists)
    sizes: dict[int, int] = field(default_factory=dict)
    """The served passages of each community that has any."""

    @cached_property
    def live(self) -> Flags:
        return live_rows(len(self.sheet.keys), self.retired)

    @cached_property
    def runs(self) -> Ints:
        return np.cumsum(self.sheet.opens, dtype=np.int32)

    def members(self, area: int) -> Ints:
        """The served rows of a community, a region or the whole."""
        codes = codes_in(area)
        return np.flatnonzero((self.areas >= codes.start) & (self.areas < codes.stop) & self.live)

    def each_with_members(self, areas: Iterable[int]) -> Iterator[tuple[int, Ints]]:
        """The same for many areas in order. All rows are looked through only once a region."""
        for region, inside in groupby(areas, region_of):
            rows = self.members(region)
            codes = self.areas[rows]
            yield from ((area, rows if area == region else rows[codes == area]) for area in inside)

    def seen(self, rows: Ints) -> Floats:
        return self.frame.seen(self.sheet.vectors[rows])

    def middle(self, rows: Ints) -> Floats:
        """The direction of these rows together."""
        return unit(self.seen(spaced_out(rows, LOCK.partition.middle_sample)).sum(axis=0))


def sizes_of(chart: Chart, old: Chart | None = None) -> dict[int, int]:
    """Counts them. Given an earlier chart of the same partition, it counts only what has changed."""
    sizes = _tally(chart.areas[len(old.areas) if old else 0 :])
    if old:
        sizes += Counter(old.sizes) + _tally(old.areas[old.retired])
    return dict(sorted((sizes - _tally(chart.areas[chart.retired])).items()))


def _tally(areas: Ints) -> Counter[int]:
    codes, counts = np.unique(areas, return_counts=True)
    return Counter(dict(zip(codes.tolist(), counts.tolist(), strict=True)))


def live_rows(count: int, retired: Ints) -> Flags:
    live = np.ones(count, bool)
    live[retired] = False
    return live
