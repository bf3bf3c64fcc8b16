"""The 4-bit format of weights. It is int8's, with each byte replaced by the number of one of 16 levels.

Blocks, panels, the Hadamard rotation and the scales are as in int8.py. Two neighbouring registers of weights share
one register of bytes, the first in the low halves. A byte shuffle turns each half back into int8, for the same tiles.

Rotated weights are nearly normal, so the levels are Lloyd-Max's for that distribution.
"""

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels.emit import I8, Emitter, Value, vector
from cortex.inference.kernels.int8 import PANEL, WEIGHT_OFFSET, Floats, Packed
from cortex.inference.kernels.target import TARGET

REGISTER = 4 * TARGET.lanes  # bytes
SCALE_BYTES = 2 * PANEL
RUN = 8 if TARGET.neon == "smmla" else 4  # inputs of one output that lie together

_BYTES = vector(I8, REGISTER)
_SHUFFLES = bool(TARGET.vnni or TARGET.short_sums or TARGET.neon)
_LLOYD_MAX = np.array([0.1284, 0.3881, 0.6568, 0.9424, 1.2562, 1.6180, 2.0690, 2.7326])
# On AVX2, half a block of the largest level must stay within the length that int8.py allows: 26 * sqrt(32) < 149.
# It also leaves most of a byte to the activations in winograd.py.
_LARGEST = 26
# With no byte shuffle the levels are even, so that a shift finds them.
_POSITIVE = np.rint(_LLOYD_MAX * _LARGEST / _LLOYD_MAX[-1]) if _SHUFFLES else np.arange(8, 128, 16)
LEVELS = np.concatenate([-_POSITIVE[::-1], _POSITIVE]).astype(np.float32)
SPREAD = float(_LARGEST / _LLOYD_MAX[-1]) if _SHUFFLES else 16 / 0.3352  # the deviation that the levels suit best


def read_int8(packed: Packed) -> Floats:
    """The rotated weights that an int8 matrix stands for, as (panels, inputs, outputs of a panel)."""
    panels, blocks, _ = packed.shape
    codes = (packed[..., :-SCALE_BYTES] - np.uint8(WEIGHT_OFFSET)).view(np.int8)
    values = codes.reshape(panels, blocks, -1, PANEL, RUN).swapaxes(3, 4).astype(np.float32, order="C")
    values *= (packed[..., -SCALE_BYTES:].view(np.uint16).astype(np.uint32) << 16).view(np.float32)[:, :, None, None]
    return values.reshape(panels, -1, PANEL)


def pack(codes: NDArray[np.uint8], scales: Floats) -> Packed:
    """`codes` are numbers of levels, (panels, inputs, outputs). `scales` are (panels, blocks, outputs), in bfloat16."""
    panels, blocks, _ = scales.shape
    runs = np.stack([codes[:, place::RUN] for place in range(RUN)], axis=-1)
    pairs = runs.reshape(panels, blocks, -1, 2 * REGISTER).view(np.uint64)
    low, high = np.split(pairs, 2, axis=-1)
    nibbles = (low | high << np.uint64(4)).view(np.uint8).reshape(panels, blocks, -1)
    return np.concatenate([nibbles, (scales.view(np.uint32) >> 16).astype(np.uint16).view(np.uint8)], axis=-1)


def load_register(e: Emitter, pointer: Value, register: int, offset: int = WEIGHT_OFFSET) -> Value:
    """The int8 weights of the nth register from `pointer` on."""
    both = e.load(e.step(pointer, register // 2, REGISTER), _BYTES)
    codes = e.ir.lshr(both, _BYTES(4)) if register % 2 else e.ir.and_(both, _BYTES(15))
    if not _SHUFFLES:
        return e.ir.add(e.ir.shl(codes, _BYTES(4)), _BYTES(int(LEVELS[0])))
    table = _BYTES([int(level) + offset for level in LEVELS] * (REGISTER // 16))
    shuffle = {16: "aarch64.neon.tbl1.v16i8", 32: "x86.avx2.pshuf.b", 64: "x86.avx512.pshuf.b.512"}[REGISTER]
    return e.call(f"llvm.{shuffle}", _BYTES, table, codes)
