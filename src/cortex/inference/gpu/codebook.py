"""What the device's kernels know of a TurboQuant layout: its offsets, rotation and levels."""

from typing import Any, NamedTuple

import numpy as np
import torch

from cortex.inference.kernels import pages
from cortex.inference.kernels.int8 import hadamard

HEAD_SIZES = 32, 64, 128  # that one Hadamard matrix turns whole, and that fit in shared memory


class Format(NamedTuple):
    """A `Layout` as constants, which each kernel is compiled for."""

    size: int
    bits: int
    value_stage: int
    key_mean: int
    key_scale: int
    key_stage: int
    qjl_stage: int
    record: int
    table: tuple[int, ...]
    qjl_table: tuple[int, ...]


class Codebook(NamedTuple):
    format: Format
    rotation: torch.Tensor
    signs: torch.Tensor
    levels: torch.Tensor

    @classmethod
    def of(cls, layout: pages.Layout, device: torch.device) -> "Codebook":
        offsets: Any = [getattr(layout, name) for name in Format._fields[:-2]]
        # Four words hold a stage's first eight levels as halves: two their low bytes, and two their high ones.
        tables = np.ascontiguousarray(layout.levels[:, :8].astype("<f2").view(np.uint8).reshape(2, 8, 2).swapaxes(1, 2))
        form = Format(*offsets, *map(tuple, tables.reshape(2, 16).view("<i4").tolist()))
        arrays = hadamard(layout.size).astype(np.float16), layout.signs, layout.levels
        return cls(form, *(torch.tensor(array, device=device) for array in arrays))
