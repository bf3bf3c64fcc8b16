"""The whole map at one moment, as arrays with one row a passage, and the gists above them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cortex.memory.index.addresses import codes_in
from cortex.memory.index.map.arrays import Flags, Floats, Ints, spaced_out, unit
from cortex.memory.index.map.sheet import Sheet
from cortex.memory.index.map.web import Frame, Web
from cortex.memory.lock import LOCK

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
    gists: dict[int, Gist] = field(default_factory=dict)

    @cached_property
    def live(self) -> Flags:
        return live_rows(len(self.sheet.keys), self.retired)

    @cached_property
    def sizes(self) -> dict[int, int]:
        """The served passages of each community."""
        codes, counts = np.unique(self.areas[self.live], return_counts=True)
        return dict(zip(codes.tolist(), counts.tolist(), strict=True))

    @cached_property
    def runs(self) -> Ints:
        return np.cumsum(self.sheet.opens, dtype=np.int32)

    def members(self, area: int) -> Ints:
        """The served rows of a community, a region or the whole."""
        codes = codes_in(area)
        return np.flatnonzero((self.areas >= codes.start) & (self.areas < codes.stop) & self.live)

    def seen(self, rows: Ints) -> Floats:
        return self.frame.seen(self.sheet.vectors[rows])

    def middle(self, rows: Ints) -> Floats:
        """The direction of these rows together."""
        return unit(self.seen(spaced_out(rows, LOCK.partition.middle_sample)).sum(axis=0))


def live_rows(count: int, retired: Ints) -> Flags:
    live = np.ones(count, bool)
    live[retired] = False
    return live
