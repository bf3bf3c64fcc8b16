"""The BERT network, which is also RoBERTa's and DeBERTa's: a whole forward pass in one compiled call.

Sequences lie end to end with no padding. A layer has two phases. Attention is shared out by sequence and head.
All the rest treats each token alone, so a thread takes a batch of rows through it while they are in its cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels import attention
from cortex.inference.kernels.compiling import entry_point, kernel
from cortex.inference.kernels.crew import CREW, THREADS, Seat, tasks
from cortex.inference.kernels.int8 import PANEL, Floats, Packed, Quantised, aligned_floats, quantise, quantised_shape
from cortex.inference.kernels.matmul import TILE_ROWS, matmul
from cortex.inference.kernels.vectors import WIDTH, gelu, load, splat, store, total

Ints = NDArray[np.int32]

_FEWEST_ROWS, _MOST_ROWS = 16, 96  # that are worth another thread, and that one task takes
_STRIP = 128  # columns of the feed-forward layer that exist as floats at once


class Weights(NamedTuple):
    """Each field after the embeddings has the layer as its first axis. A norm is two rows: gain and shift."""

    words: NDArray[np.int16]
    word_scales: Floats
    positions: Floats
    segments: Floats
    first_norm: Floats
    qkv: Packed
    qkv_bias: Floats
    gaps: Floats
    merge: Packed
    merge_bias: Floats
    merge_norm: Floats
    up: Packed
    up_bias: Floats
    down: Packed
    down_bias: Floats
    down_norm: Floats


class _Scratch(NamedTuple):
    """What one thread works in. The first axis is the thread."""

    narrow: Quantised
    wide: Quantised
    floats: Floats
    attention: Floats


@kernel
def _add_and_norm(state: Floats, update: Floats, norm: Floats, epsilon: float) -> None:
    size = state.shape[1]
    for row in range(len(state)):
        sums = splat(0.0)
        for column in range(0, size, WIDTH):
            values = load(state, row, column) + load(update, row, column)
            store(state, row, column, values)
            sums = sums + values
        mean, squares = splat(total(sums) / size), splat(0.0)
        for column in range(0, size, WIDTH):
            centred = load(state, row, column) - mean
            squares = squares + centred * centred
        factor = splat(1 / math.sqrt(total(squares) / size + epsilon))
        for column in range(0, size, WIDTH):
            normal = (load(state, row, column) - mean) * factor
            store(state, row, column, normal * load(norm, 0, column) + load(norm, 1, column))


@kernel
def _embed(weights: Weights, tokens: Ints, state: Floats, update: Floats, epsilon: float) -> None:
    for row in range(len(state)):
        word, position, segment = tokens[row, 0], tokens[row, 1], tokens[row, 2]
        scale = weights.word_scales[word]
        for column in range(state.shape[1]):
            state[row, column] = np.float32(weights.words[word, column]) * scale
        for column in range(0, state.shape[1], WIDTH):
            store(
                update, row, column, load(weights.positions, position, column) + load(weights.segments, segment, column)
            )
    _add_and_norm(state, update, weights.first_norm, epsilon)


@kernel
def _finish_layer(
    weights: Weights,
    layer: int,
    context: Floats,
    state: Floats,
    narrow: Quantised,
    wide: Quantised,
    floats: Floats,
    epsilon: float,
) -> None:
    """Everything after attention: merge the heads, then the feed-forward layer."""
    quantise(context, narrow)
    matmul(weights.merge[layer], narrow, weights.merge_bias[layer], floats)
    _add_and_norm(state, floats, weights.merge_norm[layer], epsilon)
    quantise(state, narrow)
    inner = weights.up_bias.shape[1]
    block = inner // wide.shape[1]
    for first in range(0, inner, _STRIP):
        last = min(first + _STRIP, inner)
        matmul(weights.up[layer, first // PANEL : last // PANEL], narrow, weights.up_bias[layer, first:], floats)
        for row in range(len(state)):
            for column in range(0, last - first, WIDTH):
                store(floats, row, column, gelu(load(floats, row, column)))
        quantise(floats, wide[:, first // block : last // block])
    matmul(weights.down[layer], wide, weights.down_bias[layer], floats)
    _add_and_norm(state, floats, weights.down_norm[layer], epsilon)


@kernel
def _rows_per_task(rows: int, threads: int) -> int:
    """Whole tiles, in tasks that divide evenly among the threads."""
    count = -(-rows // (_MOST_ROWS * threads)) * threads
    return -(-rows // (count * TILE_ROWS)) * TILE_ROWS


@entry_point
def _forward(
    seat: Seat,
    weights: Weights,
    heads: int,
    epsilon: float,
    tokens: Ints,
    starts: Ints,
    state: Floats,
    qkv: Floats,
    context: Floats,
    out: Floats,
    scratch: _Scratch,
) -> None:
    layers, size, sequences = len(weights.qkv), state.shape[1], len(starts) - 1
    narrow, wide, floats = scratch.narrow[seat.number], scratch.wide[seat.number], scratch.floats[seat.number]
    head_size = size // heads
    # A round of rows finishes the layer before and projects this one's queries, keys and values.
    for layer in range(layers + 1):
        rows = len(out) if layer == layers else len(tokens)
        step = _rows_per_task(rows, len(scratch.floats))
        for task in tasks(seat, -(-rows // step)):
            top, bottom = task * step, min((task + 1) * step, rows)
            part, codes = state[top:bottom], narrow[: bottom - top]
            if layer == layers:  # only the rows that are wanted go through the rest of the last layer
                part = out[top:bottom]
                for row in range(top, bottom):
                    for column in range(0, size, WIDTH):
                        store(out, row, column, load(state, starts[row] if rows < len(tokens) else row, column))
            if layer == 0:
                _embed(weights, tokens[top:bottom], part, floats, epsilon)
            else:
                _finish_layer(weights, layer - 1, context[top:], part, codes, wide[: len(part)], floats, epsilon)
            if layer < layers:
                quantise(part, codes)
                matmul(weights.qkv[layer], codes, weights.qkv_bias[layer], qkv[top:])
        first_only = layer == layers - 1 and len(out) < len(tokens)
        for task in tasks(seat, sequences * heads if layer < layers else 0):
            sequence, head = divmod(task, heads)
            top, bottom, left = starts[sequence], starts[sequence + 1], head * head_size
            ours = qkv[top:bottom, 3 * left :]
            target = context[sequence : sequence + 1, left:] if first_only else context[top:bottom, left:]
            keys, values = ours[:, head_size:], ours[:, 2 * head_size : 3 * head_size]
            attention.attend(ours, keys, values, weights.gaps[layer, head], target, scratch.attention[seat.number])


def forward(weights: Weights, heads: int, epsilon: float, sequences: list[Ints], first_only: bool) -> Floats:
    """The last hidden state of every token, or of each sequence's first. A token is (word, position, segment)."""
    tokens = np.concatenate(sequences)
    starts = np.cumsum([0, *map(len, sequences)], dtype=np.int32)
    size, inner = weights.words.shape[1], weights.up_bias.shape[1]
    block = size // weights.qkv.shape[2]
    longest, relative = max(map(len, sequences)), weights.gaps.size > 0
    threads = min(THREADS, len(tokens) // _FEWEST_ROWS + 1)
    # Rows get a spare cache line, because a stride with a large power of two in it crowds a few cache sets.
    scratch = _Scratch(
        np.empty((threads, _MOST_ROWS, *quantised_shape(size, block)), np.int8),
        np.empty((threads, _MOST_ROWS, *quantised_shape(inner, block)), np.int8),
        aligned_floats(threads, _MOST_ROWS, max(size, _STRIP) + WIDTH),
        aligned_floats(threads, *attention.scratch_shape(size // heads, longest, relative)),
    )
    state, context = aligned_floats(2, len(tokens), size)
    qkv = aligned_floats(len(tokens) + attention.STRIP, 3 * size + WIDTH)
    out = aligned_floats(len(sequences) if first_only else len(tokens), size)
    CREW.run(threads, _forward, weights, heads, epsilon, tokens, starts, state, qkv, context, out, scratch)
    return out
