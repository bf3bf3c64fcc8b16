"""TurboQuant's levels and signs, and the way from blocks to a page and back. kernels/pages.py has the format."""

import functools
import hashlib
from collections.abc import Callable
from itertools import accumulate, pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels import pages
from cortex.inference.kernels.crew import CREW, THREADS
from cortex.inference.kernels.int8 import Floats, aligned_floats, hadamard
from cortex.inference.kernels.pages import BLOCK, GROUP, NORMS, PAGE, Layout
from cortex.settings import TurboQuantSettings

Tensor = Any  # a numpy array, or a PyTorch tensor on any device

_UNIFORM_STEPS = {2: 0.9957, 3: 0.5860, 4: 0.3352}  # those with the least squared error on a unit Gaussian


def _levels(bits: int, kind: str) -> list[float]:
    levels = [(code - (2**bits - 1) / 2) * _UNIFORM_STEPS[bits] for code in range(2**bits)]
    normal = NormalDist()
    for _ in range(200 if kind == "lloyd-max" else 0):  # move each level to the mean of what rounds to it
        cells = pairwise([-10, *((low + high) / 2 for low, high in pairwise(levels)), 10])
        levels = [(normal.pdf(low) - normal.pdf(high)) / (normal.cdf(high) - normal.cdf(low)) for low, high in cells]
    return levels


@functools.cache
def layout_for(settings: TurboQuantSettings, size: int) -> Layout:
    levels = np.array([np.resize(_levels(settings.bits, settings.levels), 16), [-1, 1] * 8], np.float32)
    # From a hash, since saved caches depend on the signs and numpy's random streams may change.
    coins = np.frombuffer(hashlib.shake_128(b"turboquant").digest(3 * size), np.uint8).reshape(3, size) & 1
    signs = (2.0 * coins - 1) * [[1], [1], [(size & -size) ** -0.5]]
    stage = NORMS + size * PAGE * settings.bits // 8
    lengths = [2 * size, stage, 2 * size, 2 * size, stage, (NORMS + size * PAGE // 8) * settings.qjl]
    layout = Layout(size, settings.bits, levels, signs.astype(np.float32), *accumulate(lengths))
    if settings.enabled:  # compile now, and not halfway through the first reply
        compress(layout, [np.zeros((1, 1, 2, BLOCK * size), np.float16)] * (PAGE // BLOCK))
    return layout


def compress(layout: Layout, blocks: list[NDArray[np.float16]]) -> NDArray[np.uint8]:
    """The page, (layers, heads, bytes), for four blocks."""
    layers, heads = blocks[0].shape[:2]
    page = np.empty((layers, heads, layout.record), np.uint8)
    addresses = np.array([block.ctypes.data for block in blocks], np.int64)
    scratch = aligned_floats(THREADS, *pages.scratch_shape(layout.size))
    CREW.run(THREADS, pages.compress, layout, layers * heads, addresses, page.ctypes.data, scratch)
    return page


class _Constants(NamedTuple):
    """What `expand` multiplies by."""

    levels: Tensor
    keys: Tensor
    values: Tensor
    errors: Tensor


_constants: dict[tuple[int, str, str], _Constants] = {}


def _constants_on(layout: Layout, library: Any, device: Any) -> _Constants:
    """Kept, because a copy to a GPU makes the host wait. `layout_for` keeps each layout, so its id is never reused."""
    if (key := (id(layout), library.__name__, str(device))) not in _constants:
        width, signs = layout.size & -layout.size, layout.signs
        rotation: Floats = np.kron(np.eye(layout.size // width, dtype=np.float32), hadamard(width))
        arrays = layout.levels, rotation, rotation * signs[0], (rotation * signs[2]) @ (rotation * signs[1])
        _constants[key] = _Constants(*(library.asarray(array, device=device) for array in arrays))
    return _constants[key]


def expand(layout: Layout, records: Tensor, library: Any) -> tuple[Tensor, Tensor]:
    """The keys and the values, (..., 64, size), that records of pages stand for. `library` is numpy or torch."""
    size, outer, device = layout.size, records.shape[:-1], records.device
    convert: Callable[..., Tensor] = functools.partial(library.asarray, device=device)
    constants = _constants_on(layout, library, device)

    def halves(start: int, count: int) -> Tensor:
        return convert(records[..., start : start + 2 * count].view(library.float16), dtype=library.float32)

    def stage(start: int, number: int, keys: bool) -> Tensor:
        bits, columns = 1 if number else layout.bits, PAGE if keys else size
        packed = records[..., start + NORMS : start + NORMS + size * PAGE * bits // 8]
        groups = convert(packed, dtype=library.int64).reshape(*outer, -1, 1, columns, bits)
        words = (groups << library.arange(0, 8 * bits, 8, device=device)).sum(-1)
        codes = (words >> library.arange(0, GROUP * bits, bits, device=device)[:, None]) & 15
        levels = constants.levels[number][codes].reshape(*outer, -1, columns)
        return (levels.swapaxes(-1, -2) if keys else levels) * halves(start, PAGE)[..., None]

    keys = stage(layout.key_stage, 0, keys=True)
    if layout.qjl_stage < layout.record:
        keys += stage(layout.qjl_stage, 1, keys=True) @ constants.errors
    keys = keys @ constants.keys * halves(layout.key_scale, size)[..., None, :]
    values = stage(layout.value_stage, 0, keys=False) @ constants.values
    return keys + halves(layout.key_mean, size)[..., None, :], values + halves(0, size)[..., None, :]
