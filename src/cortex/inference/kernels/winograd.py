"""Winograd's inner product (1968), which trades half of the multiplications for additions:

    w·a + v·b = (w + b)·(v + a) - w·v - a·b

The last two terms belong to one output or to one row, so each is worked out once, and sums start from them. The sums
are exactly the plain ones. It pays on AMD's Zen 5, where only two of the four vector pipes multiply.

The additions must fit in a byte, so it serves only 4-bit weights, with activations that leave room for a level.
VNNI's unsigned side is w + b, which keeps the weights' offset, while v is stored without it.
"""

from cortex.inference.kernels import int4
from cortex.inference.kernels.emit import I8, I32, I64, Array, Emitter, Value, emitted, vector
from cortex.inference.kernels.int4 import REGISTER, SCALE_BYTES
from cortex.inference.kernels.int8 import PANEL, TRAILER, WEIGHT_OFFSET
from cortex.inference.kernels.target import TARGET

# Of each 8 runs of four inputs, six go in pairs. The other two are multiplied plainly, so that all four pipes are busy.
PAIRS, SINGLES = ((0, 1), (2, 3), (4, 5)), (6, 7)
PERIOD = 4 * (2 * len(PAIRS) + len(SINGLES))  # inputs
LARGEST_INPUT = 127 - int(int4.LEVELS[-1])
ROW_TERM = 8  # its place in the trailer of a block of activations
OUTPUT_TERMS = 4 * PANEL  # the bytes that follow the scales of an unpacked block

_REGISTERS = PANEL // TARGET.lanes


def dot(e: Emitter, sums: Value, unsigned: Value, signed: Value) -> Value:
    return e.call(f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}", sums.type, sums, unsigned, signed)


@emitted()
def write_row_terms(e: Emitter, codes: Array) -> None:
    """For each block of activations: minus a·b, and minus what the weights' offset adds."""
    if not TARGET.winograd:
        return
    ints, octets, partners = vector(I32, PERIOD // 4), vector(I8, PERIOD), dict(PAIRS)
    offsets = octets([0 if place // 4 in partners.values() else WEIGHT_OFFSET for place in range(PERIOD)])
    block = e.ir.sub(codes.shape[2], I64(TRAILER))
    with e.loop(0, codes.shape[0]) as row, e.loop(0, codes.shape[1]) as index:
        start, sums = e.at(codes, row, index), e.variable(ints(0))
        with e.loop(0, block, PERIOD) as first:
            runs = e.load(e.step(start, first), ints)
            others = e.shuffle(runs, ints(0), [partners.get(run, ints.count) for run in range(ints.count)])
            unsigned = e.ir.add(e.ir.bitcast(others, octets), offsets)
            e.ir.store(dot(e, e.ir.load(sums), unsigned, e.ir.bitcast(runs, octets)), sums)
        e.store(e.step(e.step(start, block), ROW_TERM), e.ir.neg(e.reduce("add", e.ir.load(sums))))


def unpack(e: Emitter, source: Value, block: Value, target: Value) -> None:
    """Write a block of 4-bit weights as int8, and leave room for its scales before each output's w·v."""
    slots = [e.variable(vector(I32, TARGET.lanes)(0)) for _ in range(_REGISTERS)]
    with e.loop(0, block, PERIOD) as first:

        def copy(run: int, register: int, offset: int) -> Value:
            number = run * _REGISTERS + register
            weights = int4.load_register(e, e.step(source, first, PANEL // 2), number, offset)
            e.store(e.step(e.step(target, first, PANEL), number, REGISTER), weights)
            return weights

        for low, high in PAIRS:
            for register, slot in enumerate(slots):
                e.ir.store(dot(e, e.ir.load(slot), copy(low, register, WEIGHT_OFFSET), copy(high, register, 0)), slot)
        for run in SINGLES:
            for register in range(_REGISTERS):
                copy(run, register, WEIGHT_OFFSET)
    terms = e.step(e.step(target, block, PANEL), SCALE_BYTES)
    for register, slot in enumerate(slots):
        e.store(e.step(terms, register, REGISTER), e.ir.load(slot))
