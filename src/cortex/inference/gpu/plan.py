"""Turns the feeds of a pass into the one table of numbers that the device is sent.

A graph always runs the same kernels on the same buffers. All that differs between passes is in this table: the tokens,
how to draw the next ones, where each cache's blocks and pages lie, and how attention over them is shared out.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex.inference.cache import Part
from cortex.inference.decoder import PASS_ROWS, Feed
from cortex.inference.gpu.fields import Draw, Member, Row, Task
from cortex.inference.kernels.pages import BLOCK, PAGE
from cortex.inference.sampling import COLDEST, HOTTEST, Draws

DRAWS = PASS_ROWS * len(Row._fields)  # where they start in the table, after the rows
WORK = DRAWS + PASS_ROWS * len(Draw._fields)  # the number of tasks, the tasks, and then the lists that they point to
SHARES = 8 * PASS_ROWS  # that the rows of a pass may have together, for each head
NARROW, WIDE = 8, 32  # queries in a tile

_BUCKETS = 1, 2, 4, 8, 16, 32, 64, 128, PASS_ROWS  # the numbers of rows that have graphs
_WIDE_COST = 3  # about how many times a narrow tile's instructions a wide one compiles to, for each page
_LEVELS = 3  # a lesson that all share, a prompt that some share, and what is a sequence's own
_PER_UNIT = PAGE // BLOCK


class Launch(NamedTuple):
    """What a graph is captured for, besides the cache's format."""

    rows: int
    tile: int
    outputs: bool

    @property
    def splits(self) -> int:
        """The most shares that one row can have."""
        return min(1 << (SHARES // self.rows).bit_length() - 1, 64)


class _Stretch(NamedTuple):
    """Pages, or blocks in fours, that these feeds all see."""

    feeds: list[int]
    first: int
    units: int
    parts: list[Part]
    gap: int


def plan(feeds: list[Feed], group: int, programs: int) -> tuple[Launch, NDArray[np.int64]]:
    """`group` is the query heads to a KV head, and `programs` how many tasks the device takes on at once for one."""
    members, stretches = _members(feeds), list(_stretches(feeds))
    queries = [group * sum(len(feeds[feed].tokens) for feed in stretch.feeds) for stretch in stretches]
    narrow, wide = (
        sum(stretch.units * -(-count // tile) for stretch, count in zip(stretches, queries, strict=True))
        for tile in (NARROW, WIDE)
    )
    tile, load = (WIDE, wide) if wide * _WIDE_COST < narrow else (NARROW, narrow)
    rows = _BUCKETS[bisect_left(_BUCKETS, sum(map(len, members)))]
    launch = Launch(rows, tile, any(feed.outputs for feed in feeds))
    # Every stretch may end in a short task, and a row is in at most one of each level and kind.
    deepest = max(slots[-1][1] for slots in members) // PAGE + 1
    span = max(-(-load // programs), -(-deepest // (launch.splits - 2 * _LEVELS)))

    count = sum(-(-each.units // span) * -(-n // tile) for each, n in zip(stretches, queries, strict=True))
    tasks, lists, splits = list[Task](), list[int](), [0] * len(feeds)
    start = 1 + count * len(Task._fields)
    for (seers, first, units, parts, gap), total in zip(stretches, queries, strict=True):
        listed = start + len(lists)
        for feed in seers:
            for row, slot in members[feed]:
                lists += Member(row, slot, splits[feed])
            splits[feed] += -(-units // span)
        addresses, width = start + len(lists), len(parts) // units
        lists += [part.address for part in parts]
        tasks += [
            Task(listed, total, skipped, addresses + at * width, first + at, min(span, units - at), gap, at // span)
            for at in range(0, units, span)
            for skipped in range(0, total, tile)
        ]
    tasks.sort(key=lambda task: -task.units)  # where there are more than programs, those that wait are short
    table = np.zeros(WORK + start + len(lists), np.int64)
    table[WORK:] = [count, *chain.from_iterable(tasks), *lists]
    fields, draws = _rows(feeds, splits)
    table[: len(fields)] = fields
    table[DRAWS : DRAWS + len(draws)].view(np.float64)[:] = draws
    return launch, table


def _members(feeds: list[Feed]) -> list[list[tuple[int, int]]]:
    """For each feed, its tokens' rows in the pass and places in the cache."""
    members, row = [], 0
    for feed in feeds:
        length = feed.sequence.cache.length
        members.append([(row + number, length + number) for number in range(len(feed.tokens))])
        row += len(feed.tokens)
    return members


def _stretches(feeds: list[Feed]) -> Iterator[_Stretch]:
    caches, everyone = [feed.sequence.cache for feed in feeds], list(range(len(feeds)))
    pages = [cache.pages for cache in caches]
    for seers, first, last in _in_common(pages, everyone, 0, _LEVELS):
        yield _Stretch(seers, first, last - first, pages[seers[0]][first:last], -1)
    blocks = []
    for cache, feed in zip(caches, feeds, strict=True):
        held = [cache.blocks[n] for n in cache.block_numbers(len(cache.pages), cache.length + len(feed.tokens))]
        blocks.append(held + held[-1:] * (-len(held) % _PER_UNIT))  # the repeats lie in the future, and are masked
    for seers, first, last in _in_common([held[_PER_UNIT - 1 :: _PER_UNIT] for held in blocks], everyone, 0, _LEVELS):
        parts = blocks[seers[0]][first * _PER_UNIT : last * _PER_UNIT]
        yield _Stretch(seers, first, last - first, parts, len(pages[seers[0]]) * PAGE)


def _in_common(
    lists: list[list[Part]], among: list[int], start: int, levels: int
) -> Iterator[tuple[list[int], int, int]]:
    """Cover the lists from `start` on with (which lists, from, to), naming once what several hold.

    Only a fork shares a part, so two that share one also share all before it.
    """
    groups: dict[int, list[int]] = {}
    for number in among:
        if len(lists[number]) > start:
            groups.setdefault(lists[number][start].address if levels > 1 else number, []).append(number)
    for group in groups.values():
        stop = len(lists[group[0]])
        for other in group[1:]:
            stop = _common_length(lists[group[0]], lists[other], stop)
        yield group, start, stop
        if len(group) > 1:
            yield from _in_common(lists, group, stop, levels - 1)


def _common_length(one: list[Part], other: list[Part], most: int) -> int:
    most = min(most, len(other))
    if one[most - 1] is other[most - 1]:
        return most
    return bisect_left(range(most), True, key=lambda number: one[number] is not other[number])


def _rows(feeds: list[Feed], splits: list[int]) -> tuple[list[int], list[float]]:
    fields, draws = list[int](), list[float]()
    for (sequence, tokens, outputs, asked), shares in zip(feeds, splits, strict=True):
        cache, position = sequence.cache, sequence.position
        for number, token in enumerate(tokens):
            block, slot = divmod(cache.length + number, BLOCK)
            output = number - len(tokens) + outputs
            fields += Row(token, position + number, cache.blocks[block].address, slot, shares, output >= 0)
            draws += _draw(asked, output) if asked and output >= 0 else _LIKELIEST
    return fields, draws


_LIKELIEST = Draw(0, 0, 1, 0, 0, False)


def _draw(asked: Draws, output: int) -> Draw:
    settings, uniform, masked = asked.settings, asked.uniforms[output], asked.allowed is not None
    temperature = min(settings.temperature, HOTTEST) if settings.temperature >= COLDEST else 0
    return Draw(temperature, min(settings.top_k, 2**30), settings.top_p, settings.min_p, uniform, masked)
