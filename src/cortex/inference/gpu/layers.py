"""What a layer does between its products, with each run of small steps fused into one kernel.

A program takes a `tile` of the `count` rows or vectors. The residual state stays in float32.
"""

# These are in Triton's language, whose types its own compiler checks.
# mypy: ignore-errors

import triton
import triton.language as tl

from cortex.inference.gpu.codes import BLOCK
from cortex.inference.gpu.fields import ROW

_LARGEST_HALF = tl.constexpr(65504.0)
_LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit(do_not_specialize=["count"])
def embed(
    rows, words, state, frequencies, turns, count, amplitude, hidden: tl.constexpr, size: tl.constexpr,
    width: tl.constexpr, tile: tl.constexpr,
):  # fmt: skip
    """Look up each row's token, and work out its RoPE cosines and sines for all the layers."""
    row, columns = tl.program_id(0) * tile + tl.arange(0, tile)[:, None], tl.arange(0, width)[None, :]
    real, pairs = row < count, tl.arange(0, size // 2)[None, :]
    inside, token = real & (columns < hidden), tl.load(rows + row * ROW.width + ROW.token, real, 0)
    tl.store(state + row * hidden + columns, tl.load(words + token * hidden + columns, inside).to(tl.float32), inside)
    angles = tl.load(rows + row * ROW.width + ROW.position, real, 0).to(tl.float32) * tl.load(frequencies + pairs)
    tl.store(turns + row * size + pairs, tl.cos(angles) * amplitude, real)
    tl.store(turns + row * size + size // 2 + pairs, tl.sin(angles) * amplitude, real)


@triton.jit(do_not_specialize=["count"])
def add_and_norm(
    state, update, gains, out, count, epsilon, hidden: tl.constexpr, width: tl.constexpr, tile: tl.constexpr
):
    """Add `update`, unless it is None, to the state, and write the state's RMS norm to `out`."""
    row, columns = tl.program_id(0) * tile + tl.arange(0, tile)[:, None], tl.arange(0, width)[None, :]
    places, inside = row * hidden + columns, (row < count) & (columns < hidden)
    values, gain = tl.load(state + places, inside, 0.0), tl.load(gains + columns, columns < hidden).to(tl.float32)
    if update is not None:
        values += tl.load(update + places, inside, 0.0).to(tl.float32)
        tl.store(state + places, values, inside)
    tl.store(out + places, values * tl.rsqrt(tl.sum(values * values, 1) / hidden + epsilon)[:, None] * gain, inside)


@triton.jit(do_not_specialize=["count", "layer"])
def place(
    rows, qkv, turns, head_norms, queries, count, layer, epsilon, heads: tl.constexpr, kv_heads: tl.constexpr,
    size: tl.constexpr, tile: tl.constexpr,
):  # fmt: skip
    """Give keys and queries their positions. Write keys and values to the cache, and scale queries for attention."""
    vector, channels = tl.program_id(0) * tile + tl.arange(0, tile)[:, None], tl.arange(0, size)[None, :]
    real, row, head = vector < count, vector // (heads + 2 * kv_heads), vector % (heads + 2 * kv_heads)
    is_query, is_value, across = head < heads, head >= heads + kv_heads, channels ^ size // 2
    plain = tl.load(qkv + vector * size + channels, real, 0.0).to(tl.float32)
    own, partner = plain, tl.load(qkv + vector * size + across, real, 0.0).to(tl.float32)
    if head_norms is not None:
        factor = tl.rsqrt(tl.sum(plain * plain, 1) / size + epsilon)[:, None]
        gains = head_norms + tl.where(is_query, 0, size)
        own *= factor * tl.load(gains + channels).to(tl.float32)
        partner *= factor * tl.load(gains + across).to(tl.float32)
    cosines = turns + row * size + channels % (size // 2)
    partner = tl.where(channels < size // 2, -partner, partner)
    turned = own * tl.load(cosines, real, 0.0) + partner * tl.load(cosines + size // 2, real, 0.0)
    tl.store(queries + (row * heads + head) * size + channels, turned * (_LOG2_E / size**0.5), real & is_query)

    fields = rows + row * ROW.width
    home, slot = tl.load(fields + ROW.home, real, 0), tl.load(fields + ROW.slot, real, 0)
    record = (layer * kv_heads + head % kv_heads) * 2 * BLOCK * size
    places = record + tl.where(is_value, slot * size + channels, (size + channels) * BLOCK + slot)
    held = tl.clamp(tl.where(is_value, plain, turned), -_LARGEST_HALF, _LARGEST_HALF)
    tl.store(home.to(tl.pointer_type(tl.float16)) + places, held, (home != 0) & ~is_query)


@triton.jit(do_not_specialize=["count"])
def gate(both, out, count, inner: tl.constexpr, tile: tl.constexpr):
    """SiLU of each row's first half, times its second."""
    places = tl.program_id(0) * tile + tl.arange(0, tile)
    row = places // inner
    gates = tl.load(both + places + row * inner, row < count, 0.0).to(tl.float32)
    others = tl.load(both + places + (row + 1) * inner, row < count, 0.0).to(tl.float32)
    tl.store(out + places, gates * others / (1 + tl.exp(-tl.maximum(gates, -80.0))), row < count)


@triton.jit(do_not_specialize=["count"])
def multiply(
    values, codes, scales, bias, out, count, outputs: tl.constexpr, inputs: tl.constexpr, panel: tl.constexpr,
    step: tl.constexpr, tile: tl.constexpr,
):  # fmt: skip
    """The product with a matrix of int8 codes that has a scale for each output. The grid is (tile, panel)."""
    row, output = tl.program_id(0) * tile + tl.arange(0, tile), tl.program_id(1) * panel + tl.arange(0, panel)
    # Spare rows and outputs repeat the last, so that the loop's loads need no mask when `step` divides the inputs.
    left = codes + tl.minimum(output, outputs - 1).to(tl.int64)[:, None] * inputs + tl.arange(0, step)[None, :]
    right = values + tl.minimum(row, count - 1)[None, :] * inputs + tl.arange(0, step)[:, None]
    sums = tl.zeros([panel, tile], tl.float32)
    for start in range(0, inputs, step):
        sums = tl.dot(tl.load(left + start).to(values.dtype.element_ty), tl.load(right + start), sums)
    sums *= tl.load(scales + output, output < outputs)[:, None]
    if bias is not None:
        sums += tl.load(bias + output, output < outputs).to(tl.float32)[:, None]
    tl.store(out + row[None, :] * outputs + output[:, None], sums, (row < count)[None, :] & (output < outputs)[:, None])
