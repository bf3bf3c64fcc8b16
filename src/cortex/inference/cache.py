"""One sequence's KV cache: exact blocks for its first and newest positions, and compressed pages between them.

Pages and full blocks never change, so forks share them. Which positions a token sees compressed depends only on
its own position, and not on how the tokens before it were fed.
"""

import copy
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex.inference import turboquant
from cortex.inference.kernels.pages import BLOCK, PAGE, Layout
from cortex.inference.turboquant import Tensor
from cortex.settings import TurboQuantSettings

RECENT = 32  # a token sees at least this many before it exactly
UNDO = 16  # a page's blocks outlive its making by this many positions, so that a short roll-back finds them
_PER_PAGE = PAGE // BLOCK


class Part(NamedTuple):
    """A block or a page."""

    data: Tensor
    address: int


@dataclass(frozen=True)
class Store:
    """The shape of a model's caches, and where they live. This one keeps them in numpy arrays."""

    layers: int
    heads: int
    size: int  # a multiple of 16
    library: Any = np
    device: Any = "cpu"

    @property
    def block_shape(self) -> tuple[int, ...]:
        return self.layers, self.heads, 2, BLOCK * self.size

    def hold(self, data: Tensor) -> Part:
        return Part(data, data.ctypes.data)

    def to_numpy(self, data: Tensor) -> NDArray[Any]:
        return np.asarray(data)

    def compress(self, layout: Layout, blocks: list[Part]) -> Part:
        """The page for four blocks."""
        return self.hold(turboquant.compress(layout, [self.to_numpy(block.data) for block in blocks]))

    def guard(self, settings: TurboQuantSettings) -> AbstractContextManager[None]:
        """Around work on caches of this format. It explains what to change if the device runs out of memory."""
        return nullcontext()

    def matrices(self, block: Tensor) -> tuple[Tensor, Tensor]:
        """Views of the keys and the values in a block, or in a layer of one, as (..., position, channel)."""
        outer = block.shape[:-2]
        keys = block[..., 1, :].reshape(*outer, self.size, BLOCK).swapaxes(-1, -2)
        return keys, block[..., 0, :].reshape(*outer, BLOCK, self.size)


class Cache:
    def __init__(self, store: Store, settings: TurboQuantSettings) -> None:
        self.store, self.settings = store, settings
        self.layout = turboquant.layout_for(settings, store.size)
        self.length = 0
        self.pages: list[Part] = []
        self.blocks: dict[int, Part] = {}  # by their first position // BLOCK, in that order
        self._shared = 0  # blocks with a lower number may belong to a fork as well

    def pages_at(self, position: int) -> int:
        """How many pages the token at this position sees."""
        interval = self.settings.interval
        return max(position - BLOCK - RECENT, 0) // interval * interval // PAGE if self.settings.enabled else 0

    def block_numbers(self, pages: int, length: int) -> list[int]:
        """The blocks that hold what that many pages leave of that many positions."""
        return [0, *range(1 + pages * _PER_PAGE, -(-length // BLOCK))] if length else []

    @property
    def room(self) -> int:
        """How many tokens can be added in one pass: they must all see the same pages."""
        interval = self.settings.interval
        return BLOCK + RECENT + len(self.pages) * PAGE + interval - self.length if self.settings.enabled else 1 << 62

    @property
    def nbytes(self) -> int:
        return sum(part.data.nbytes for part in [*self.pages, *self.blocks.values()])

    @property
    def compression_ratio(self) -> float:
        """The bytes that float16 blocks would take, over the bytes held."""
        return -(-self.length // BLOCK) * self.blocks[0].data.nbytes / self.nbytes if self.length else 1.0

    def reserve(self, count: int) -> None:
        """Make the next `count` positions writable."""
        store, library, first = self.store, self.store.library, self.length // BLOCK
        if first < self._shared and first in self.blocks:
            self.blocks[first] = store.hold(library.asarray(self.blocks[first].data, copy=True))
        self._shared = min(self._shared, first)
        for number in range(first, -(-(self.length + count) // BLOCK)):
            if number not in self.blocks:
                zeros = library.zeros(store.block_shape, dtype=library.float16, device=store.device)
                self.blocks[number] = store.hold(zeros)

    def commit(self, count: int) -> None:
        """Count positions that have been written, and compress what is now due."""
        length, made = self.length + count, []
        for page in range(len(self.pages), self.pages_at(length)):
            blocks = [self.blocks[1 + page * _PER_PAGE + n] for n in range(_PER_PAGE)]
            made.append(self.store.compress(self.layout, blocks))
        self.length, self.pages = length, self.pages + made
        self.shed(UNDO)

    def shed(self, undo: int = 0) -> None:
        """Let go of the blocks that only a roll-back of more than `undo` positions would need."""
        needed = self.block_numbers(self.pages_at(self.length - undo), self.length)
        self.blocks = {number: self.blocks[number] for number in needed if number in self.blocks}

    def fork(self) -> "Cache":
        self._shared = -(-self.length // BLOCK)
        twin = copy.copy(self)
        twin.blocks = {number: part for number, part in self.blocks.items() if number < self._shared}
        return twin

    def can_cut(self, length: int) -> bool:
        """Whether all that the token at `length` sees exactly is still held exactly."""
        return all(number in self.blocks for number in self.block_numbers(self.pages_at(length), length))

    def cut(self, length: int) -> None:
        kept = {number: part for number, part in self.blocks.items() if number * BLOCK < length}
        self.length, self.pages, self.blocks = length, self.pages[: self.pages_at(length)], kept

    def read(self, layer: int) -> tuple[Tensor, Tensor]:
        """A layer's keys and values as the next token sees them: (head, position, channel). The cache is not empty."""
        store, library = self.store, self.store.library
        runs = [store.matrices(self.blocks[n].data[layer]) for n in self.block_numbers(len(self.pages), self.length)]
        if self.pages:
            records = library.stack([page.data[layer] for page in self.pages], 1)
            keys, values = (
                x.reshape(store.heads, -1, store.size) for x in turboquant.expand(self.layout, records, library)
            )
            runs.insert(1, (keys, values))
        keys, values = (library.concatenate(kind, 1)[:, : self.length] for kind in zip(*runs, strict=True))
        return keys, values

    def write(self, layer: int, keys: Tensor, values: Tensor) -> None:
        """Fill reserved positions of a layer from (head, position, channel). Missing heads and channels stay zero."""
        count = keys.shape[1]
        for start in range(-(self.length % BLOCK), count, BLOCK):
            first, last = max(start, 0), min(start + BLOCK, count)
            targets = self.store.matrices(self.blocks[(self.length + start) // BLOCK].data[layer])
            for target, source in zip(targets, (keys, values), strict=True):
                target[: len(source), first - start : last - start, : source.shape[2]] = source[:, first:last]
