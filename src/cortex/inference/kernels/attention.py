"""Attention in which every token sees every other, for one head of one sequence, in float32."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from cortex.inference.kernels.compiling import kernel
from cortex.inference.kernels.emit import F32, I64, Array, Emitter, emitted, vector
from cortex.inference.kernels.int8 import Floats
from cortex.inference.kernels.target import TARGET
from cortex.inference.kernels.vectors import WIDTH, exp2, largest, load, maximum, splat, store, total, transpose

QUERIES = 8  # taken at once
STRIP = 32  # head sizes are a multiple of this, and keys are padded to one


@emitted()
def _multiply(e: Emitter, left: Array, right: Array, out: Array) -> None:
    """out = left @ right, for QUERIES rows of `left` and whole strips of `right`."""
    lanes = TARGET.lanes
    floats = vector(F32, lanes)
    height = QUERIES if TARGET.accumulators >= 2 * QUERIES else QUERIES // 2
    with e.loop(0, right.shape[1], 2 * lanes) as column, e.loop(0, QUERIES, height) as top:
        rows = [e.ir.add(top, I64(row)) for row in range(height)]
        columns = [column, e.ir.add(column, I64(lanes))]
        slots = {cell: e.variable(floats(0.0)) for cell in product(range(height), range(2))}
        with e.loop(0, right.shape[0]) as inner:
            parts = [e.load(e.at(right, inner, first), floats) for first in columns]
            factors = [e.splat(e.load(e.at(left, row, inner), F32), lanes) for row in rows]
            for (row, part), slot in slots.items():
                e.ir.store(
                    e.call(f"llvm.fmuladd.v{lanes}f32", floats, factors[row], parts[part], e.ir.load(slot)), slot
                )
        for (row, part), slot in slots.items():
            e.store(e.at(out, rows[row], columns[part]), e.ir.load(slot))


def scratch_shape(head_size: int, longest: int, relative: bool) -> tuple[int, int]:
    """The floats that `attend` works in. An odd number of cache lines a row keeps rows out of each other's sets."""
    rows = head_size + 2 * QUERIES + 1 + relative * (longest + 2 * WIDTH)
    return rows, (max(longest, head_size) // STRIP + 1 + relative) * STRIP + WIDTH


def table_gaps(longest: int) -> NDArray[np.int64]:
    """How far after a token the other lies, for each column of a table of gaps. The middle column is no gap."""
    reach = (longest // STRIP + 2) * STRIP + WIDTH // 2
    return np.arange(-reach, reach)


@kernel
def _by_gap(rows: Floats, first: int, others: int, table: Floats, out: Floats) -> None:
    """out[row, other] = rows[first + row] @ the table's column for the gap between the two, for QUERIES rows.

    One product covers every gap that these rows have. Each row then slides by its own place in it.
    """
    left = table.shape[1] // 2 - first - QUERIES
    _multiply(rows[first:], table[:, left : left + (others + QUERIES + STRIP - 1) // STRIP * STRIP], out)
    for row in range(QUERIES):
        for other in range(0, others, WIDTH):
            store(out, row, other, load(out, row, other + QUERIES - row))


@kernel
def _add(source: Floats, out: Floats, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(0, columns, WIDTH):
            store(out, row, column, load(out, row, column) + load(source, row, column))


@kernel
def attend(queries: Floats, keys: Floats, values: Floats, gaps: Floats, out: Floats, scratch: Floats) -> None:
    """out = softmax(queries @ keys.T) @ values, with 2 as the softmax's base, for as many queries as `out` has rows.

    `gaps` is empty, or holds DeBERTa's two tables. A score then gains the query's product with the key of its gap,
    and the key's product with the query of its gap.

    Up to STRIP rows past the end of `queries` and `keys` are read, and ignored.
    """
    length, size = values.shape
    padded = (length + STRIP - 1) // STRIP * STRIP
    turned, scores, mixed = scratch[:size, :padded], scratch[size:], scratch[size + QUERIES :]
    shares = scratch[size + 2 * QUERIES]
    for key in range(0, length, WIDTH):
        for column in range(0, size, WIDTH):
            transpose(keys[key:, column:], turned[column:, key:])
    band, from_keys = scratch[size + 2 * QUERIES + 1 :], scratch[size + 2 * QUERIES + 1 + WIDTH :]
    for key in range(0, length if len(gaps) else 0, WIDTH):
        for row in range(0, WIDTH, QUERIES):
            _by_gap(keys, key + row, len(out), gaps[1], band[row:])
        for query in range(0, len(out), WIDTH):
            transpose(band[:, query:], from_keys[query:, key:])
    for top in range(0, len(out), QUERIES):
        rows = min(QUERIES, len(out) - top)
        _multiply(queries[top:], turned, scores)
        if len(gaps):
            _by_gap(queries, top, length, gaps[0], band)
            _add(band, scores, rows, length)
            _add(from_keys[top:], scores, rows, length)
        for row in range(rows):
            store(scores, row, length, splat(-1e30))
        for row in range(rows):
            peaks = load(scores, row, 0)
            for key in range(WIDTH, length, WIDTH):
                peaks = maximum(peaks, load(scores, row, key))
            shares[row] = largest(peaks)
        for row in range(rows):
            peak, sums = splat(shares[row]), splat(0.0)
            for key in range(0, length, WIDTH):
                weights = exp2(load(scores, row, key) - peak)
                store(scores, row, key, weights)
                sums = sums + weights
            shares[row] = np.float32(1) / total(sums)
        _multiply(scores, values, mixed)
        for row in range(rows):
            for column in range(0, size, WIDTH):
                store(out, top + row, column, load(mixed, row, column) * splat(shares[row]))
