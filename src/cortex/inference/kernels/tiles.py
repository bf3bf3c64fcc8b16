"""Products of a few rows of floats with a KV cache's blocks and pages, which are decoded in registers.

Every sum runs in the order of its terms, so a row's result does not depend on the rows beside it.
"""

from collections.abc import Callable
from itertools import product

from cortex.inference.kernels.emit import F32, I8, I32, I64, Array, Emitter, Value, emitted, vector
from cortex.inference.kernels.halves import read_halves
from cortex.inference.kernels.pages import BLOCK, CODE_BITS, GROUP, read_words
from cortex.inference.kernels.target import TARGET

_LANES = TARGET.lanes
_FLOATS, _INTS = vector(F32, _LANES), vector(I32, _LANES)
ROWS, _REGISTERS = (5, 4) if _LANES == 16 else (4, 2)  # as many sums as leave registers for decoding

# Given the first row and the column of a group, starts on it. The result then gives each of its rows in turn.
_Reader = Callable[[Value, Value], Callable[[], Value]]


def _multiply(e: Emitter, left: Array, out: Array, rows: Value, inner: Value, columns: Value, reader: _Reader) -> None:
    for height in e.cases(rows, range(ROWS, 0, -1)):
        with e.loop(0, columns, _REGISTERS * _LANES) as first:
            starts = [e.ir.add(first, I64(register * _LANES)) for register in range(_REGISTERS)]
            cells = {(row, at): e.at(out, row, starts[at]) for row, at in product(range(height), range(_REGISTERS))}
            slots = {cell: e.variable(e.load(pointer, _FLOATS)) for cell, pointer in cells.items()}
            with e.loop(0, inner, GROUP) as top:
                sources = [reader(top, start) for start in starts]
                with e.loop(top, e.ir.add(top, I64(GROUP))) as index:
                    parts = [source() for source in sources]
                    factors = [e.splat(e.load(e.at(left, row, index), F32), _LANES) for row in range(height)]
                    for (row, at), slot in slots.items():
                        sums = e.call(f"llvm.fmuladd.v{_LANES}f32", _FLOATS, factors[row], parts[at], e.ir.load(slot))
                        e.ir.store(sums, slot)
            for cell, slot in slots.items():
                e.store(cells[cell], e.ir.load(slot))


def _look_up(e: Emitter, table: list[Value], levels: Value, words: Value) -> Value:
    """The levels that the low four bits of each lane stand for."""
    if _LANES == 16:
        return e.call("llvm.x86.avx512.permvar.sf.512", _FLOATS, table[0], words)
    if _LANES == 8:
        low, high = (e.call("llvm.x86.avx2.permps", _FLOATS, half, words) for half in table)
        return e.ir.select(e.ir.icmp_signed("<", e.ir.shl(words, _INTS(28)), _INTS(0)), high, low)
    found, codes = _FLOATS(None), e.ir.and_(words, _INTS(15))
    if TARGET.neon:  # tbl picks bytes, so a code becomes the places of its level's four
        places = e.ir.add(e.ir.mul(codes, _INTS(0x04040404)), _INTS(0x03020100))
        operands = (e.ir.bitcast(value, vector(I8, 16)) for value in (*table, places))
        return e.ir.bitcast(e.call("llvm.aarch64.neon.tbl4.v16i8", vector(I8, 16), *operands), _FLOATS)
    for lane in map(I32, range(_LANES)):
        code = e.ir.zext(e.ir.extract_element(codes, lane), I64)
        found = e.ir.insert_element(found, e.load(e.step(levels, code, 4), F32), lane)
    return found


@emitted()
def add_codes_product(
    e: Emitter,
    left: Array,
    out: Array,
    rows: Value,
    inner: Value,
    columns: Value,
    codes: Value,
    bits: Value,
    levels: Array,
) -> None:
    """out += left @ the (inner, columns) matrix of codes at an address."""
    table = [e.load(e.at(levels, first), _FLOATS) for first in range(0, 16, _LANES)]
    shift = e.splat(e.ir.trunc(bits, I32), _LANES)

    def reader(top: Value, column: Value) -> Callable[[], Value]:
        group = e.step(e.pointer(codes), e.ir.add(e.ir.mul(e.ir.udiv(top, I64(GROUP)), columns), column), bits)
        slot = e.variable(_INTS(0))
        for used in e.cases(bits, CODE_BITS):
            e.ir.store(read_words(e, group, used, _LANES), slot)

        def next_row() -> Value:
            words = e.ir.load(slot)
            e.ir.store(e.ir.lshr(words, shift), slot)
            return _look_up(e, table, levels.data, words)

        return next_row

    _multiply(e, left, out, rows, inner, columns, reader)


@emitted()
def add_blocks_product(
    e: Emitter,
    left: Array,
    out: Array,
    rows: Value,
    inner: Value,
    columns: Value,
    blocks: Array,
    offset: Value,
    keys: Value,
) -> None:
    """out += left @ the matrices at `offset` in some blocks: side by side if they are keys, else one under another."""
    width = e.ir.select(keys, I64(BLOCK), columns)

    def reader(top: Value, column: Value) -> Callable[[], Value]:
        position = e.ir.select(keys, column, top)
        within = e.ir.urem(position, I64(BLOCK))
        block = e.pointer(e.ir.add(e.load(e.at(blocks, e.ir.udiv(position, I64(BLOCK))), I64), offset))
        index = e.ir.add(e.ir.mul(e.ir.select(keys, top, within), width), e.ir.select(keys, within, column))
        slot = e.variable(e.step(block, index, 2))

        def next_row() -> Value:
            pointer = e.ir.load(slot)
            e.ir.store(e.step(pointer, width, 2), slot)
            return read_halves(e, pointer, _LANES)

        return next_row

    _multiply(e, left, out, rows, inner, columns, reader)
