"""The records of a pass's table, which the host writes and the kernels read. Every field is 64 bits."""

from collections import namedtuple
from typing import Any, NamedTuple

import triton.language as tl


class Row(NamedTuple):
    """A token. The rows that only fill up a pass are all zeros."""

    token: int
    position: int
    home: int  # the address of the block that its key and value go to
    slot: int  # its place in that block
    splits: int  # how many shares of attention it gets
    wanted: int


class Draw(NamedTuple):
    """How a row's next token is chosen, in floats."""

    temperature: float
    top_k: float
    top_p: float
    min_p: float
    uniform: float
    masked: float


class Task(NamedTuple):
    """A stretch of a cache, and one tile of the queries that see it. A unit is a page, or four blocks."""

    members: int  # where in the table the rows that see it are listed
    queries: int  # how many those have for one KV head
    skipped: int  # how many of them belong to earlier tiles
    addresses: int  # where in the table its pages or blocks are listed
    first: int  # how many units of its kind come before it in the cache
    units: int
    gap: int  # for blocks, the positions that the cache holds in pages; for pages, -1
    split: int  # which share it leaves, counted from each member's own


class Member(NamedTuple):
    row: int
    slot: int  # its place in the cache
    split: int


def _places(record: Any) -> Any:
    """Where each field lies in a record, and the record's `width`, as constants for a kernel."""
    names = [*record._fields, "width"]
    places: Any = namedtuple(record.__name__, names)(*range(len(names)))
    constant = tl.constexpr(places)
    vars(constant).update(places._asdict())  # Triton's compiler looks inside a constant, and its interpreter on it
    return constant


ROW, DRAW, TASK, MEMBER = map(_places, (Row, Draw, Task, Member))
