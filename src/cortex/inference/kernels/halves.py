"""float16 at plain addresses. A KV cache is many small arrays, which kernels reach through a table of addresses."""

from llvmlite import ir

from cortex.inference.kernels.emit import F32, I16, I32, LINE, Emitter, Value, emitted, vector
from cortex.inference.kernels.target import TARGET
from cortex.inference.kernels.vectors import FLOATS, INTS, VECTOR, WIDTH

_LARGEST = 65504.0
# Where a processor may lack the instruction, LLVM calls a library that the JIT cannot link. Moving the bits and
# multiplying by the difference between the two formats' exponent biases does the same.
_BY_HAND, _BIAS = not TARGET.native_halves, 2.0**112


def read_halves(e: Emitter, pointer: Value, count: int) -> Value:
    floats, ints = vector(F32, count), vector(I32, count)
    if not _BY_HAND:
        return e.ir.fpext(e.load(pointer, vector(ir.HalfType(), count)), floats)
    moved = e.ir.shl(e.ir.sext(e.load(pointer, vector(I16, count)), ints), ints(13))
    return e.ir.fmul(e.ir.bitcast(e.ir.and_(moved, ints(0x8FFFE000)), floats), floats(_BIAS))


def _narrow(e: Emitter, values: Value) -> Value:
    values = e.floats("minnum", e.floats("maxnum", values, FLOATS(-_LARGEST)), FLOATS(_LARGEST))
    if not _BY_HAND:
        return e.ir.fptrunc(values, vector(ir.HalfType(), WIDTH))
    bits = e.ir.add(e.ir.bitcast(e.ir.fmul(values, FLOATS(1 / _BIAS)), INTS), INTS(0x1000))
    sign = e.ir.and_(e.ir.lshr(bits, INTS(16)), INTS(0x8000))
    return e.ir.trunc(e.ir.or_(e.ir.lshr(bits, INTS(13)), sign), vector(I16, WIDTH))


@emitted(VECTOR)
def load_halves(e: Emitter, address: Value, index: Value) -> Value:
    return read_halves(e, e.step(e.pointer(address), index, 2), WIDTH)


@emitted()
def store_halves(e: Emitter, address: Value, index: Value, values: Value) -> None:
    e.store(e.step(e.pointer(address), index, 2), _narrow(e, values))


@emitted()
def store_column(e: Emitter, address: Value, index: Value, values: Value) -> None:
    """Like `store_halves`, but down a column of a matrix that is one vector wide."""
    halves, top = _narrow(e, values), e.step(e.pointer(address), index, 2)
    for lane in range(WIDTH):
        e.store(e.step(top, lane, 2 * WIDTH), e.ir.extract_element(halves, I32(lane)))


@emitted()
def prefetch(e: Emitter, address: Value, count: Value) -> None:
    """Start `count` bytes on their way from memory."""
    with e.loop(0, count, LINE) as offset:
        e.prefetch(e.step(e.pointer(address), offset))
