"""SHA-256 (FIPS 180-4) in compiled code, and the tape's hashes made of it. Importing this imports numba."""

from collections.abc import Iterator
from itertools import count, islice
from math import isqrt
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import config
from numba.core.codegen import get_host_cpu_features
from numpy.typing import NDArray

from cortex.inference.kernels.compiling import entry_point, kernel
from cortex.inference.kernels.emit import I8, I32, I64, Array, Emitter, Value, emitted, vector
from cortex.memory.tape.entries import SALT_BYTES

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]

PADDING = 72  # the most that padding adds to a message
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
HAS_EXTENSIONS = "+sha" in (get_host_cpu_features() if _FEATURES is None else _FEATURES).split(",")


def _fractions(root: int) -> Iterator[int]:
    """The first 32 bits after the point in each prime's square or cube root."""
    primes = (n for n in count(2) if all(n % divisor for divisor in range(2, isqrt(n) + 1)))
    return (int(prime ** (1 / root) % 1 * 2**32) for prime in primes)


_START, _ROUND = list(islice(_fractions(2), 8)), list(islice(_fractions(3), 64))
_WORDS = vector(I32, 4)


def _big_endian(emit: Emitter, word: Value) -> Value:
    return emit.call("llvm.bswap.v4i32" if word.type == _WORDS else "llvm.bswap.i32", word.type, word)


def _block_with_extensions(emit: Emitter, state: list[Value], block: Value) -> list[Value]:
    """The state is the words F E B A and H G D C, as x86's SHA instructions take them."""

    def run(name: str, *values: Value) -> Value:
        return emit.call(f"llvm.x86.sha256{name}", _WORDS, *values)

    w = [_big_endian(emit, emit.load(emit.step(block, 16 * n), _WORDS)) for n in range(4)]
    for n in range(4, 16):
        mixed = emit.ir.add(run("msg1", w[n - 4], w[n - 3]), emit.shuffle(w[n - 2], w[n - 1], [1, 2, 3, 4]))
        w.append(run("msg2", mixed, w[n - 1]))
    front, back = state
    for n in range(16):
        keyed = emit.ir.add(w[n], _WORDS(_ROUND[4 * n : 4 * n + 4]))
        back = run("rnds2", back, front, keyed)
        front = run("rnds2", front, back, emit.shuffle(keyed, keyed, [2, 3, 0, 0]))
    return [front, back]


def _block_by_words(emit: Emitter, state: list[Value], block: Value) -> list[Value]:
    """The state is the words A to H."""
    xor, and_ = emit.ir.xor, emit.ir.and_

    def total(first: Value, *rest: Value) -> Value:
        return emit.ir.add(first, total(*rest)) if rest else first

    def turned(word: Value, *amounts: int) -> Value:
        first = emit.call("llvm.fshr.i32", I32, word, word, I32(amounts[0]))
        return xor(first, turned(word, *amounts[1:])) if amounts[1:] else first

    w = [_big_endian(emit, emit.load(emit.step(block, 4 * n), I32)) for n in range(16)]
    a, b, c, d, e, f, g, h = state
    for n in range(64):
        if n >= 16:
            low = xor(turned(w[n - 15], 7, 18), emit.ir.lshr(w[n - 15], I32(3)))
            high = xor(turned(w[n - 2], 17, 19), emit.ir.lshr(w[n - 2], I32(10)))
            w.append(total(w[n - 16], low, w[n - 7], high))
        first = total(h, turned(e, 6, 11, 25), xor(g, and_(e, xor(f, g))), I32(_ROUND[n]), w[n])
        second = total(turned(a, 2, 13, 22), xor(and_(a, b), and_(c, xor(a, b))))
        a, b, c, d, e, f, g, h = total(first, second), a, b, c, total(d, first), e, f, g
    return [a, b, c, d, e, f, g, h]


@emitted()
def _compress(emit: Emitter, padded: Array, length: Value, out: Array, at: Value) -> None:
    lanes = [[5, 4, 1, 0], [7, 6, 3, 2]]
    start = [_WORDS([_START[n] for n in each]) for each in lanes] if HAS_EXTENSIONS else list(map(I32, _START))
    slots = list(map(emit.variable, start))
    with emit.loop(0, length, 64) as offset:
        before = list(map(emit.ir.load, slots))
        after = (_block_with_extensions if HAS_EXTENSIONS else _block_by_words)(emit, before, emit.at(padded, offset))
        for slot, old, new in zip(slots, before, after, strict=True):
            emit.ir.store(emit.ir.add(old, new), slot)
    state = list(map(emit.ir.load, slots))
    if HAS_EXTENSIONS:
        state = [emit.shuffle(state[0], state[1], order) for order in ([3, 2, 7, 6], [1, 0, 5, 4])]
    for n, word in enumerate(state):
        emit.store(emit.step(emit.at(out, at), n, 32 // len(state)), _big_endian(emit, word))


@emitted()
def _copy(emit: Emitter, target: Array, at: Value, source: Array, start: Value, length: Value) -> None:
    ends = emit.at(target, at), emit.at(source, start)
    emit.call("llvm.memmove.p0.p0.i64", ir.VoidType(), *ends, length, ir.IntType(1)(0))


@emitted(types.int64)
def _pad(emit: Emitter, message: Array, length: Value) -> Value:
    """Returns the padded length."""
    padded = emit.ir.and_(emit.ir.add(length, I64(PADDING)), I64(-64))
    emit.store(emit.at(message, length), vector(I8, PADDING)([0x80] + [0] * (PADDING - 1)))
    bits = emit.call("llvm.bswap.i64", I64, emit.ir.shl(length, I64(3)))
    emit.store(emit.at(message, emit.ir.sub(padded, I64(8))), bits)
    return padded


@emitted(types.int64)
def _integer(emit: Emitter, source: Array, at: Value) -> Value:
    return emit.ir.zext(emit.load(emit.at(source, at), I32), I64)


@kernel
def _digest(message: Bytes, length: int, out: Bytes, at: int) -> None:
    _compress(message, _pad(message, length), out, at)


@kernel
def _content_root(stored: Bytes, start: int, end: int, salts: Bytes, salt: int, pieces: int, room: Any) -> bool:
    """Leave the root at the start of `level`. The bytes may be damaged, so each length is checked before it is used."""
    message, level = room
    piece = start + 4 + 4 * pieces
    if pieces < 1 or piece > end or _integer(stored, start) != pieces:
        return False
    message[0] = 0
    for n in range(pieces):
        length = _integer(stored, start + 4 + 4 * n)
        if piece + length > end:
            return False
        _copy(message, 1, salts, salt + SALT_BYTES * n, SALT_BYTES)
        _copy(message, 1 + SALT_BYTES, stored, piece, length)
        _digest(message, 1 + SALT_BYTES + length, level, 32 * n)
        piece += length
    message[0] = 1
    while pieces > 1:
        for n in range(pieces // 2):
            _copy(message, 1, level, 64 * n, 64)
            _digest(message, 65, level, 32 * n)
        if pieces & 1:
            _copy(level, 32 * (pieces // 2), level, 32 * (pieces - 1), 32)
        pieces = (pieces + 1) // 2
    return piece == end


@entry_point
def hash_records(stored: Bytes, ends: Offsets, salts: Bytes, salt_ends: Offsets, room: Any, roots: Bytes) -> None:
    """Write the content root of each well-formed record. Both lists of ends begin with 0."""
    for n in range(len(ends) - 1):
        pieces, spare = divmod(salt_ends[n + 1] - salt_ends[n], SALT_BYTES)
        if not spare and _content_root(stored, ends[n], ends[n + 1], salts, salt_ends[n], pieces, room):
            _copy(roots, 32 * n, room[1], 0, 32)
