"""The int8 formats of weights and activations, and how floats get into them.

Both are cut into blocks of 32, 64 or 128 inputs, each with its own scale. A block is first turned by a Hadamard
matrix. That leaves dot products as they were, but spreads an outlier over the block, so that it no longer sets
a scale which rounds its neighbours away.

Weights, (panels, blocks, bytes): a panel is 64 outputs, interleaved so that each 32-bit lane holds 4 inputs of
one output. A dot-product instruction against 4 broadcast activations then advances a whole register of outputs,
and no horizontal sum is needed. For ARM's smmla, 8 inputs of an output lie together. A block ends with its 64
scales, as bfloat16.

Activations, (rows, blocks, bytes): a block's codes, then its float32 scale, the int32 that sums start from, and
room for winograd.py's.

AVX2 can only sum pairs of bytes into 16 bits, and widening those costs a second multiplication. So there a lane keeps
two 16-bit sums, each over half of a block's inputs. By Cauchy-Schwarz a sum is at most the product of the lengths of
its two halves, and the scales keep that product under 2**15. The offset of the weights may wrap around, as it cancels.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels.compiling import kernel
from cortex.inference.kernels.emit import F32, I8, I16, I32, I64, Array, Emitter, Value, emitted, vector
from cortex.inference.kernels.target import TARGET
from cortex.inference.kernels.vectors import FLOATS, INTS, ROUNDER, WIDTH, turn_lanes

Floats = NDArray[np.float32]
Packed = NDArray[np.uint8]
Quantised = NDArray[np.int8]

BLOCKS = (64, 32) if TARGET.short_sums else (128, 64, 32)  # a longer 16-bit sum would need coarser codes
PANEL = 64
TRAILER = 12  # the bytes after a block of activations
# x86 wants one side unsigned. Sums start from -offset * sum(activations), which cancels this.
WEIGHT_OFFSET = 128 if TARGET.vnni else 64 if TARGET.short_sums else 0
_LARGEST_WEIGHT = 63 if TARGET.short_sums else 127  # so that AVX2's sum of a pair cannot saturate
_WEIGHTS_LENGTH, _INPUTS_LENGTH = 146, 216  # of half a block. Rounding adds under 3, and 149 * 219 < 2**15


def aligned_floats(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + WIDTH, np.float32)
    skip = -spare.ctypes.data % 64 // 4
    return spare[skip : skip + size].reshape(shape)


def hadamard(size: int) -> Floats:
    """Sylvester's matrix of ones and minus ones, for a power of two."""
    return functools.reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * (size.bit_length() - 1))


def pack_table(table: Floats) -> tuple[NDArray[np.int16], Floats]:
    """Embeddings as 16-bit integers, and a scale for each row."""
    scales = np.maximum(np.abs(table).max(axis=1), 1e-20) / np.float32(32767)
    return np.rint(table / scales[:, None]).astype(np.int16), scales


def pack(matrix: Floats, block: int) -> Packed:
    """Quantise weights of shape (outputs, inputs). Outputs are padded with zeros to a whole panel."""
    outputs, inputs = matrix.shape
    padded = np.pad(matrix, ((0, -outputs % PANEL), (0, 0)))
    turned = (padded.reshape(-1, block) @ (hadamard(block) / block)).reshape(-1, PANEL, inputs // block, block)
    least = np.abs(turned).max(-1) / np.float32(_LARGEST_WEIGHT)
    if TARGET.short_sums:
        squares = np.square(turned).reshape(-1, block) @ np.eye(2, dtype=np.float32)[np.arange(block) // 2 % 2]
        least = np.maximum(least, np.sqrt(squares.max(-1)).reshape(least.shape) / np.float32(_WEIGHTS_LENGTH))
    # Scales are rounded up to bfloat16 before they are used, so that their short form costs no accuracy.
    short_scales = (least.view(np.uint32) >> 16) + 1
    turned /= (short_scales << 16).view(np.float32)[..., None]
    codes = np.rint(turned, out=turned).astype(np.int8).view(np.uint8) + np.uint8(WEIGHT_OFFSET)
    runs = codes.view(np.uint64 if TARGET.neon == "smmla" else np.uint32)
    lanes = np.ascontiguousarray(runs.transpose(0, 2, 3, 1)).reshape(len(codes), inputs // block, -1)
    scales = np.ascontiguousarray(short_scales.transpose(0, 2, 1), np.uint16)
    return np.concatenate([lanes.view(np.uint8), scales.view(np.uint8)], axis=-1)


def quantised_shape(inputs: int, block: int) -> tuple[int, int]:
    """The shape of one row of quantised activations."""
    return inputs // block, block + TRAILER


def _turn(e: Emitter, parts: list[Value]) -> list[Value]:
    """The fast Walsh-Hadamard transform: first within each vector, then between them."""
    parts = [turn_lanes(e, part) for part in parts]
    for span in (1 << power for power in range(len(parts).bit_length() - 1)):
        parts = [(e.ir.fsub if i & span else e.ir.fadd)(parts[i ^ span], part) for i, part in enumerate(parts)]
    return parts


def _two_halves(e: Emitter, values: Value) -> list[Value]:
    """The lanes that go into each of the two 16-bit sums."""
    return [e.shuffle(values, values, [lane for lane in range(WIDTH) if lane // 2 % 2 == half]) for half in (0, 1)]


def _peak(e: Emitter, parts: list[Value]) -> Value:
    """The size that the largest code stands for."""
    peaks, squares = FLOATS(1e-20), FLOATS(0.0)
    for part in parts:
        peaks = e.floats("maxnum", peaks, e.floats("fabs", part))
        squares = e.floats("fmuladd", part, part, squares)
    peak = e.reduce("fmax", peaks)
    for half in _two_halves(e, squares) if TARGET.short_sums else ():
        length = e.call("llvm.sqrt.f32", F32, e.reduce("fadd", half, F32(0)))
        peak = e.call("llvm.maxnum.f32", F32, peak, e.ir.fmul(length, F32(127 / _INPUTS_LENGTH)))
    return peak


def _quantise_block(e: Emitter, source: Value, out: Value, block: int, largest: Value) -> None:
    parts = _turn(e, [e.load(e.step(source, first, 4), FLOATS) for first in range(0, block, WIDTH)])
    peak = _peak(e, parts)
    factor = e.splat(e.ir.fdiv(largest, peak), WIDTH)
    # The rounder's own bits would add up along with the codes, so the sums start from minus that much.
    sums = INTS(int(np.float32(ROUNDER).view(np.int32)) * -len(parts) % 2**32)
    for index, part in enumerate(parts):
        codes = e.ir.bitcast(e.call("llvm.fmuladd.v16f32", FLOATS, part, factor, FLOATS(ROUNDER)), INTS)
        e.store(e.step(out, index, WIDTH), e.ir.trunc(codes, vector(I8, WIDTH)))
        sums = e.ir.add(sums, codes)
    e.store(e.step(out, block), e.ir.fmul(peak, e.ir.fdiv(F32(1), largest)))
    if TARGET.short_sums:
        for place, half in zip((block + 4, block + 6), _two_halves(e, sums), strict=True):
            e.store(e.step(out, place), e.ir.trunc(e.ir.mul(e.reduce("add", half), I32(-WEIGHT_OFFSET)), I16))
    else:
        e.store(e.step(out, block + 4), e.ir.mul(e.reduce("add", sums), I32(-WEIGHT_OFFSET)))


@emitted()
def _quantise_row(e: Emitter, values: Array, out: Array, row: Value, largest: Value) -> None:
    for block in e.cases(e.ir.sub(out.shape[2], I64(TRAILER)), BLOCKS):
        with e.loop(0, out.shape[1]) as index:
            source = e.at(values, row, e.ir.mul(index, I64(block)))
            _quantise_block(e, source, e.at(out, row, index), block, e.ir.sitofp(largest, F32))


@kernel
def quantise(values: Floats, out: Quantised, largest: int = 127) -> None:
    """Fill every row and block of `out` from the top left corner of `values`."""
    for row in range(len(out)):
        _quantise_row(values, out, row, largest)
