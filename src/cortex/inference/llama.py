"""The Llama network, and its relatives': one compiled call takes rows of any sequences to logits.

Threads share a product by its outputs, so each weight is read once a pass. Every thread quantises the product's
inputs for itself, which is quicker than waiting for another to do it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels.cached_attention import Head, attend, soften
from cortex.inference.kernels.compiling import entry_point, inlined, kernel
from cortex.inference.kernels.crew import THREADS, Seat, tasks
from cortex.inference.kernels.halves import store_column, store_halves
from cortex.inference.kernels.int8 import PANEL, Floats, Packed, Quantised, aligned_floats, quantised_shape
from cortex.inference.kernels.matmul import UNPACKED_BYTES, matmul, quantise_for
from cortex.inference.kernels.pages import BLOCK, PAGE, Addresses, Layout
from cortex.inference.kernels.tiles import ROWS
from cortex.inference.kernels.vectors import WIDTH, exp2, load, maximum, splat, store, total

Longs = NDArray[np.int64]

_LOG2_E = math.log2(math.e)
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


class Stack(NamedTuple):
    """One kind of matrix, for every layer."""

    int8: Packed
    int4: Packed
    places: Longs  # each layer's index in `int8`, or the complement of its index in `int4`


MATRICES = "qkv", "merge", "up", "down"


class Weights(NamedTuple):
    """The first axis is the layer. Widths are padded with zeros: a head's to 16, and all others to a panel."""

    norms: Floats  # two rows a layer, for attention and the feed-forward layer, then the last norm
    head_norms: Floats  # two rows a layer, for queries and keys; no rows if the model has no such norms
    post_norms: Floats  # two rows a layer, for what attention and the feed-forward layer add; or no rows
    qkv: Stack
    qkv_bias: Floats
    merge: Stack
    merge_bias: Floats
    up: Stack  # a block of the gate's outputs, then the same block of the other half's, and so on
    up_bias: Floats
    down: Stack
    down_bias: Floats
    unembed: Packed  # has no layer axis
    unembed_bias: Floats
    windows: Longs
    rotary: Longs  # each layer's table of RoPE, counted from 1, or 0 for none


class Sizes(NamedTuple):
    hidden: int
    heads: int
    kv_heads: int
    head: int
    words: int
    epsilon: float
    gelu: bool


class Batch(NamedTuple):
    """The rows of one pass. Those of a sequence are consecutive."""

    state: Floats
    turns: Floats  # (row, table, 2, pair): RoPE's cosines and sines
    slots: Longs  # each row's place in its cache
    homes: Addresses  # the block with that place
    # Queries that share a KV head are numbered row by row, and taken in tiles: (first, count, pages, blocks, end).
    # The last three say where in `addresses` the sequence's pages and blocks start, and where they end.
    tiles: Longs
    addresses: Addresses
    wanted: Longs  # the rows that get outputs


class Outputs(NamedTuple):
    logits: Floats  # a vector wider than the padded vocabulary
    logit_entropy: Floats
    attention_entropy: Floats  # (row, layer, head), for every row
    hidden: Floats


class Scratch(NamedTuple):
    qkv: Floats
    context: Floats
    update: Floats
    wide: Quantised
    # The rest have the thread as their first axis.
    normal: Floats
    narrow: Quantised
    mixed: Quantised
    strip: Floats
    scores: Floats
    work: Floats
    ends: Longs
    unpacked: Packed


def layers_of(weights: Weights, start: int, stop: int) -> Weights:
    """A network of only these layers. Its last norm is the model's only if they are the last."""
    fields = weights._asdict()
    fields |= {name: fields[name][2 * start :] for name in ("norms", "head_norms", "post_norms")}
    fields |= {name: fields[name][start:stop] for name in ("windows", "rotary", *(f"{x}_bias" for x in MATRICES))}
    return Weights(**fields | {x: fields[x]._replace(places=fields[x].places[start:stop]) for x in MATRICES})


def make_scratch(weights: Weights, sizes: Sizes, rows: int, context: int) -> Scratch:
    def codes(stack: Stack, *shape: int) -> Quantised:
        blocks, block = stack.int8.shape[2], stack.int8.shape[3] // PANEL - 2
        return np.zeros((*shape, *quantised_shape(blocks * block, block)), np.int8)

    # Rows get a spare cache line, because a stride with a large power of two in it crowds a few cache sets.
    hidden, head = weights.norms.shape[1] + WIDTH, -(-sizes.head // PAGE) * PAGE
    return Scratch(
        qkv=aligned_floats(rows, weights.qkv_bias.shape[1] + WIDTH),
        context=aligned_floats(rows, sizes.heads * head + WIDTH),
        update=aligned_floats(rows, hidden),
        wide=codes(weights.down, rows),
        normal=aligned_floats(THREADS, rows, hidden),
        narrow=codes(weights.qkv, THREADS, rows),
        mixed=codes(weights.merge, THREADS, rows),
        strip=aligned_floats(THREADS, rows, 4 * PANEL + WIDTH),
        scores=aligned_floats(THREADS, ROWS, (max(context, sizes.words) // PAGE + 3) * PAGE + WIDTH),
        work=aligned_floats(THREADS, 4, ROWS, head),
        ends=np.zeros((THREADS, 16), np.int64),
        unpacked=aligned_floats(THREADS, UNPACKED_BYTES // 4).view(np.uint8),
    )


@inlined
def _matrix(stack: Stack, layer: int) -> Packed:
    place = stack.places[layer]
    matrix: Packed = stack.int8[place] if place >= 0 else stack.int4[~place]
    return matrix


@kernel
def _norm(values: Floats, row: int, left: int, gains: Floats, size: int, epsilon: float, out: Floats) -> None:
    """RMS norm of as much of a row, from `left` on, as `gains` is wide."""
    squares = splat(0.0)
    for column in range(left, left + gains.shape[1], WIDTH):
        squares = squares + load(values, row, column) * load(values, row, column)
    factor = splat(1 / math.sqrt(total(squares) / size + epsilon))
    for column in range(0, gains.shape[1], WIDTH):
        store(out, row, left + column, load(values, row, left + column) * factor * load(gains, 0, column))


@kernel
def _prepare(matrix: Packed, state: Floats, gains: Floats, sizes: Sizes, normal: Floats, codes: Quantised) -> None:
    for row in range(len(codes)):
        _norm(state, row, 0, gains, sizes.hidden, sizes.epsilon, normal)
    quantise_for(matrix, normal, codes)


@kernel
def _project(
    matrix: Packed, bias: Floats, codes: Quantised, task: int, count: int, out: Floats, unpacked: Packed
) -> tuple[int, int]:
    """One of `count` shares of a product. Gives the columns that it wrote."""
    first, last = len(matrix) * task // count, len(matrix) * (task + 1) // count
    matmul(matrix[first:last], codes, bias[first * PANEL :], out[:, first * PANEL :], unpacked)
    return first * PANEL, last * PANEL


@kernel
def _add(state: Floats, update: Floats, columns: tuple[int, int]) -> None:
    for row in range(len(state)):
        for column in range(columns[0], columns[1], WIDTH):
            store(state, row, column, load(state, row, column) + load(update, row, column))


@kernel
def _add_normalised(state: Floats, update: Floats, row: int, gains: Floats, sizes: Sizes) -> None:
    _norm(update, row, 0, gains, sizes.hidden, sizes.epsilon, update)
    _add(state[row : row + 1], update[row:], (0, gains.shape[1]))


@kernel
def _place(weights: Weights, sizes: Sizes, size: int, layer: int, kv_head: int, batch: Batch, qkv: Floats) -> None:
    """Give one KV head's keys and queries their positions, and write its keys and values to the cache."""
    group, half = sizes.heads // sizes.kv_heads, batch.turns.shape[3]
    table = weights.rotary[layer] - 1
    key, value = (sizes.heads + kv_head) * size, (sizes.heads + sizes.kv_heads + kv_head) * size
    for row in range(len(batch.slots)):
        for member in range(group + 1):
            left = key if member == group else (kv_head * group + member) * size
            if len(weights.head_norms):
                gains = weights.head_norms[2 * layer + (member == group) :]
                _norm(qkv, row, left, gains, sizes.head, sizes.epsilon, qkv)
            low, high = qkv[row, left:], qkv[row, left + half :]
            for pair in range(half if table >= 0 else 0):
                cosine, sine = batch.turns[row, table, 0, pair], batch.turns[row, table, 1, pair]
                low[pair], high[pair] = low[pair] * cosine - high[pair] * sine, high[pair] * cosine + low[pair] * sine
        record = batch.homes[row] + (layer * sizes.kv_heads + kv_head) * 4 * BLOCK * size
        slot = batch.slots[row] % BLOCK
        for column in range(0, size, WIDTH):
            store_halves(record, slot * size + column, load(qkv, row, value + column))
            store_column(record, (size + column) * BLOCK + slot, load(qkv, row, key + column))


@kernel
def _attend_tile(
    task: int,
    layer: int,
    window: int,
    sizes: Sizes,
    layout: Layout,
    batch: Batch,
    entropy: Floats,
    scratch: Scratch,
    thread: int,
) -> None:
    kv_head, tile = task // len(batch.tiles), batch.tiles[task % len(batch.tiles)]
    group, size, first, count = sizes.heads // sizes.kv_heads, layout.size, tile[0], tile[1]
    work, ends = scratch.work[thread], scratch.ends[thread, :count]
    vectors, entropies, scale = work[3], work[2, 0, 1:], splat(_LOG2_E / math.sqrt(sizes.head))
    for query in range(count):
        row, head = (first + query) // group, kv_head * group + (first + query) % group
        ends[query] = batch.slots[row] + 1
        for column in range(0, size, WIDTH):
            store(vectors, query, column, load(scratch.qkv, row, head * size + column) * scale)
    pages, blocks = batch.addresses[tile[2] : tile[3]], batch.addresses[tile[3] : tile[4]]
    cached = Head(layout, pages, blocks, layer * sizes.kv_heads + kv_head)
    attend(cached, ends, window, vectors, entropies, scratch.scores[thread], work)
    for query in range(count):
        row, head = (first + query) // group, kv_head * group + (first + query) % group
        entropy[row, layer, head] = entropies[query]
        for column in range(0, size, WIDTH):
            store(scratch.context, row, head * size + column, load(vectors, query, column))


@kernel
def _widen(
    matrix: Packed,
    bias: Floats,
    codes: Quantised,
    task: int,
    count: int,
    gelu: bool,
    strip: Floats,
    down: Packed,
    wide: Quantised,
    unpacked: Packed,
) -> None:
    """One share of the feed-forward layer's first half. A block is gated and quantised while it is in cache."""
    blocks = wide.shape[1]
    panels = len(matrix) // blocks
    block = panels * PANEL // 2
    for index in range(blocks * task // count, blocks * (task + 1) // count):
        matmul(matrix[index * panels : (index + 1) * panels], codes, bias[2 * index * block :], strip[:, 0:], unpacked)
        for row in range(len(codes)):
            for column in range(0, block, WIDTH):
                gate = load(strip, row, column)
                # SiLU is x * sigmoid(x), and GELU's tanh form is x times the sigmoid of a cubic.
                logit = gate * (splat(_GELU_LINEAR) + gate * gate * splat(_GELU_CUBIC)) if gelu else gate
                active = gate / (splat(1.0) + exp2(maximum(logit, splat(-40.0)) * splat(-_LOG2_E)))
                store(strip, row, column, active * load(strip, row, block + column))
        quantise_for(down, strip, wide[:, index : index + 1])


@entry_point
def forward(
    seat: Seat, weights: Weights, sizes: Sizes, layout: Layout, batch: Batch, out: Outputs, scratch: Scratch
) -> None:
    thread, shares, state = seat.number, len(scratch.normal), batch.state
    rows, wanted, layers = len(state), len(batch.wanted), len(weights.windows)
    normal, narrow, mixed = scratch.normal[thread], scratch.narrow[thread, :rows], scratch.mixed[thread, :rows]
    wide, update, strip, unpacked = scratch.wide[:rows], scratch.update, scratch.strip[thread], scratch.unpacked[thread]
    # A norm needs whole rows, so it waits for every share of the product.
    post_rows = rows if len(weights.post_norms) else 0
    for layer in range(layers):
        qkv, merge = _matrix(weights.qkv, layer), _matrix(weights.merge, layer)
        up, down = _matrix(weights.up, layer), _matrix(weights.down, layer)
        for task in tasks(seat, shares):
            _prepare(qkv, state, weights.norms[2 * layer :], sizes, normal, narrow)
            _project(qkv, weights.qkv_bias[layer], narrow, task, shares, scratch.qkv, unpacked)
        for task in tasks(seat, sizes.kv_heads):
            _place(weights, sizes, layout.size, layer, task, batch, scratch.qkv)
        if layer == layers - 1 and not wanted:  # only its keys and values are needed
            break
        for task in tasks(seat, sizes.kv_heads * len(batch.tiles)):
            _attend_tile(
                task, layer, weights.windows[layer], sizes, layout, batch, out.attention_entropy, scratch, thread
            )
        for task in tasks(seat, shares):
            quantise_for(merge, scratch.context, mixed)
            columns = _project(merge, weights.merge_bias[layer], mixed, task, shares, update, unpacked)
            if not post_rows:
                _add(state, update, columns)
        for task in tasks(seat, post_rows):
            _add_normalised(state, update, task, weights.post_norms[2 * layer :], sizes)
        for task in tasks(seat, shares):
            _prepare(up, state, weights.norms[2 * layer + 1 :], sizes, normal, narrow)
            _widen(up, weights.up_bias[layer], narrow, task, shares, sizes.gelu, strip, down, wide, unpacked)
        for task in tasks(seat, shares):
            columns = _project(down, weights.down_bias[layer], wide, task, shares, update, unpacked)
            if not post_rows:
                _add(state, update, columns)
        for task in tasks(seat, post_rows):
            _add_normalised(state, update, task, weights.post_norms[2 * layer + 1 :], sizes)
    for task in tasks(seat, wanted):
        row = batch.wanted[task]
        _prepare(
            weights.unembed,
            state[row:],
            weights.norms[2 * layers :],
            sizes,
            out.hidden[task:],
            scratch.narrow[0, task : task + 1],
        )
    for task in tasks(seat, shares if wanted else 0):
        _project(weights.unembed, weights.unembed_bias, scratch.narrow[0, :wanted], task, shares, out.logits, unpacked)
    for task in tasks(seat, wanted):
        _, out.logit_entropy[task] = soften(out.logits[task:], 0, 0, sizes.words, _LOG2_E, scratch.scores[thread])
    for _task in tasks(seat, 0):
        pass
