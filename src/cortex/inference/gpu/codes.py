"""The way from a page's codes to their levels, in registers."""

# These are in Triton's language, whose types its own compiler checks.
# mypy: ignore-errors

from dataclasses import replace

import numpy as np
import triton
import triton.language as tl

from cortex.inference.kernels import pages

BLOCK, PAGE, GROUP, NORMS = map(tl.constexpr, (pages.BLOCK, pages.PAGE, pages.GROUP, pages.NORMS))
INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


@triton.jit
def pointer(address, kind: tl.constexpr):
    """Blocks, pages and the parts of a record all start on 16 bytes, and saying so allows wide loads."""
    return tl.multiple_of(address.to(tl.pointer_type(kind)), 16)


@triton.jit
def _prmt(low, high, choices):
    """Four of the eight bytes of two words, by the low four nibbles of `choices`, each of which must be under 8."""
    return tl.inline_asm_elementwise("prmt.b32 $0, $1, $2, $3;", "=r,r,r,r", [low, high, choices], tl.int32, True, 1)


def _prmt_on_host(low, high, choices):
    """For the interpreter, which runs no assembly. As in PTX, a nibble from 8 up gives its byte's sign eight times."""
    both = np.ascontiguousarray(np.stack([low.handle.data, high.handle.data], -1)).view(np.int8)
    nibbles = choices.handle.data[..., None] >> np.arange(0, 16, 4)
    picked = np.take_along_axis(both, nibbles & 7, -1)
    picked = np.ascontiguousarray(np.where(nibbles & 8, picked >> 7, picked))
    return tl.tensor(replace(choices.handle, data=picked.view(np.int32)[..., 0]), choices.type)


_pick = _prmt_on_host if INTERPRETED else _prmt


@triton.jit
def _four_levels(codes, flips, bits: tl.constexpr, table: tl.constexpr):
    """The levels of the low four nibbles, in two words. The table stays in registers, so a code costs no load."""
    zero = tl.zeros_like(codes)
    low, high = _pick(zero + table[0], zero + table[1], codes), _pick(zero + table[2], zero + table[3], codes)
    if bits == 4:
        high ^= _pick(zero + 0x8000, zero, flips)
    return _pick(low, high, zero + 0x5140), _pick(low, high, zero + 0x7362)


@triton.jit
def shuffled(count: tl.constexpr):
    """The order of the depth in `levels_at`: of each 32, the first halves of four words and then their second halves.

    A tensor core takes four numbers from each of four threads in turn, so in this order a thread unpacks whole words
    straight into its operand, and the levels never pass through shared memory.
    """
    places = tl.arange(0, count)
    return tl.max_contiguous(tl.multiple_of(places & ~28 | (places & 12) << 1 | (places & 16) >> 2, 4), 4)


@triton.jit
def levels_at(stage, columns, depth: tl.constexpr, bits: tl.constexpr, table: tl.constexpr):
    """The levels of a stage's codes, as (column, depth), with the depth shuffled."""
    places = columns[:, None] + tl.arange(0, depth // GROUP)[None, :] * columns.shape[0]
    if bits == 4:  # the upper eight levels mirror the lower eight
        codes = tl.load(pointer(stage + NORMS, tl.int32) + places)
        flips = codes >> 3 & 0x11111111
        codes = (codes ^ flips * 7) & 0x77777777
    else:
        packed = pointer(stage + NORMS, tl.uint8) + places * bits
        codes = tl.load(packed).to(tl.int32)
        for byte in tl.static_range(1, bits):
            codes |= tl.load(packed + byte).to(tl.int32) << 8 * byte
        for step in tl.static_range(3):  # move each code to a nibble of its own: four at once, then two, then one
            mask = ((1 << (4 >> step) * bits) - 1) * (1, 0x10001, 0x1010101)[step]
            codes = codes & mask | (codes >> (4 >> step) * bits & mask) << (16 >> step)
        flips = codes
    first, second = _four_levels(codes, flips, bits, table)
    third, fourth = _four_levels(codes >> 16, flips >> 16, bits, table)
    pairs = tl.join(tl.join(first, third), tl.join(second, fourth))
    halves = tl.join(pairs.to(tl.int16), (pairs >> 16).to(tl.int16)).to(tl.float16, bitcast=True)
    return (
        halves.reshape(columns.shape[0], depth // 32, 4, 2, 4).permute(0, 1, 3, 2, 4).reshape(columns.shape[0], depth)
    )
