"""SHA-256 (FIPS 180-4) in compiled code, and the tape's hashes made of it. Importing this imports numba."""

from collections.abc import Iterator
from itertools import chain, count, islice
from math import isqrt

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
Joined = tuple[Bytes, Offsets]
"""Strings of bytes end to end, with where each starts and where the last ends."""
Room = tuple[Bytes, Offsets, Bytes, Bytes]
"""Padded messages, their starts, two states, and a level of a tree."""

PADDING = 72  # the most that padding adds to a message
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
HAS_EXTENSIONS = "+sha" in (get_host_cpu_features() if _FEATURES is None else _FEATURES).split(",")


def _fractions(root: int) -> Iterator[int]:
    """The first 32 bits after the point in each prime's square or cube root."""
    primes = (n for n in count(2) if all(n % divisor for divisor in range(2, isqrt(n) + 1)))
    return (int(prime ** (1 / root) % 1 * 2**32) for prime in primes)


_START, _ROUND = list(islice(_fractions(2), 8)), list(islice(_fractions(3), 64))
_WORDS, _STATE = vector(I32, 4), vector(I32, 8)
_ORDER = [5, 4, 1, 0, 7, 6, 3, 2] if HAS_EXTENSIONS else list(range(8))  # of the words A to H in a state


def _big_endian(emit: Emitter, word: Value) -> Value:
    return emit.call("llvm.bswap.i32" if word.type == I32 else f"llvm.bswap.v{word.type.count}i32", word.type, word)


def _block_with_extensions(emit: Emitter, state: list[Value], block: Value) -> list[Value]:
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


def _advance(emit: Emitter, padded: Array, starts: list[Value], length: Value, states: list[Value]) -> None:
    """Take each state over `length` bytes from its start."""
    kind, size, step = (_WORDS, 16, _block_with_extensions) if HAS_EXTENSIONS else (I32, 4, _block_by_words)
    homes = [[emit.step(state, offset) for offset in range(0, 32, size)] for state in states]
    lanes = [[emit.variable(emit.load(home, kind)) for home in each] for each in homes]
    with emit.loop(0, length, 64) as offset:
        for start, slots in zip(starts, lanes, strict=True):
            before = list(map(emit.ir.load, slots))
            after = step(emit, before, emit.step(emit.at(padded, start), offset))
            for slot, old, new in zip(slots, before, after, strict=True):
                emit.ir.store(emit.ir.add(old, new), slot)
    for home, slot in zip(chain(*homes), chain(*lanes), strict=True):
        emit.store(home, emit.ir.load(slot))


@emitted()
def _advance_one(emit: Emitter, padded: Array, start: Value, length: Value, states: Array, lane: Value) -> None:
    _advance(emit, padded, [start], length, [emit.at(states, lane)])


@emitted()
def _advance_both(emit: Emitter, padded: Array, first: Value, second: Value, length: Value, states: Array) -> None:
    """A round's instruction waits for the round before, so a second message runs in the gaps almost for nothing."""
    if HAS_EXTENSIONS:
        _advance(emit, padded, [first, second], length, [emit.at(states, 0), emit.at(states, 1)])
        return
    with emit.loop(0, 2) as lane:
        start = emit.ir.select(emit.ir.trunc(lane, ir.IntType(1)), second, first)
        _advance(emit, padded, [start], length, [emit.at(states, lane)])


@emitted()
def _begin(emit: Emitter, states: Array, lane: Value) -> None:
    emit.store(emit.at(states, lane), _STATE([_START[word] for word in _ORDER]))


@emitted()
def _finish(emit: Emitter, states: Array, lane: Value, out: Array, at: Value) -> None:
    state = emit.load(emit.at(states, lane), _STATE)
    emit.store(emit.at(out, at), _big_endian(emit, emit.shuffle(state, state, list(map(_ORDER.index, range(8))))))


@emitted()
def _copy(emit: Emitter, target: Array, at: Value, source: Array, start: Value, length: Value) -> None:
    ends = emit.at(target, at), emit.at(source, start)
    emit.call("llvm.memmove.p0.p0.i64", ir.VoidType(), *ends, length, ir.IntType(1)(0))


@emitted(types.int64)
def _pad(emit: Emitter, padded: Array, start: Value, length: Value) -> Value:
    """Returns where the padded message ends."""
    end = emit.ir.add(start, emit.ir.and_(emit.ir.add(length, I64(PADDING)), I64(-64)))
    emit.store(emit.step(emit.at(padded, start), length), vector(I8, PADDING)([0x80] + [0] * (PADDING - 1)))
    bits = emit.call("llvm.bswap.i64", I64, emit.ir.shl(length, I64(3)))
    emit.store(emit.step(emit.at(padded, end), -8), bits)
    return end


@emitted(types.int64)
def _integer(emit: Emitter, source: Array, at: Value) -> Value:
    return emit.ir.zext(emit.load(emit.at(source, at), I32), I64)


@kernel
def _hash_each(room: Room, count: int) -> None:
    """Hash the padded messages two at a time, from both ends of the row towards its middle."""
    padded, ends, states, level = room
    low, high = 0, count - 1
    front, back = ends[low], ends[high]
    _begin(states, 0)
    _begin(states, 1)
    while low < high:
        length = min(ends[low + 1] - front, ends[high + 1] - back)
        _advance_both(padded, front, back, length, states)
        front, back = front + length, back + length
        if front == ends[low + 1]:
            _finish(states, 0, level, 32 * low)
            _begin(states, 0)
            low += 1
        if back == ends[high + 1]:
            _finish(states, 1, level, 32 * high)
            _begin(states, 1)
            high -= 1
            back = ends[high]
    if low == high:
        lane, start = int(back > front), max(front, back)
        _advance_one(padded, start, ends[low + 1] - start, states, lane)
        _finish(states, lane, level, 32 * low)


@kernel
def _lay_out(stored: Bytes, start: int, end: int, salts: Bytes, salt: int, pieces: int, room: Room) -> bool:
    """Make a message of each salted piece. The bytes may be damaged, so each length is checked before it is used."""
    padded, ends = room[0], room[1]
    piece = start + 4 + 4 * pieces
    if pieces < 1 or piece > end or _integer(stored, start) != pieces:
        return False
    for n in range(pieces):
        length = _integer(stored, start + 4 + 4 * n)
        if piece + length > end:
            return False
        padded[ends[n]] = 0
        _copy(padded, ends[n] + 1, salts, salt + SALT_BYTES * n, SALT_BYTES)
        _copy(padded, ends[n] + 1 + SALT_BYTES, stored, piece, length)
        ends[n + 1] = _pad(padded, ends[n], 1 + SALT_BYTES + length)
        piece += length
    return piece == end


@kernel
def _fold(room: Room, count: int) -> None:
    """Reduce the level's hashes to their Merkle root, as `merkle.root_of` does."""
    padded, ends, _, level = room
    while count > 1:
        for n in range(count // 2):
            padded[ends[n]] = 1
            _copy(padded, ends[n] + 1, level, 64 * n, 64)
            ends[n + 1] = _pad(padded, ends[n], 65)
        _hash_each(room, count // 2)
        if count & 1:
            _copy(level, 32 * (count // 2), level, 32 * (count - 1), 32)
        count = (count + 1) // 2


@entry_point
def hash_records(records: Joined, salted: Joined, scoped: Joined, room: Room, out: Bytes) -> None:
    """For each well-formed record, write its content root and then the hash of its scope, a zero byte and itself."""
    (stored, starts), (salts, salt_starts), (scopes, scope_starts) = records, salted, scoped
    padded, ends, _, level = room
    for n in range(len(starts) - 1):
        pieces, spare = divmod(salt_starts[n + 1] - salt_starts[n], SALT_BYTES)
        if spare or not _lay_out(stored, starts[n], starts[n + 1], salts, salt_starts[n], pieces, room):
            continue
        at, scope, length = ends[pieces], scope_starts[n + 1] - scope_starts[n], starts[n + 1] - starts[n]
        _copy(padded, at, scopes, scope_starts[n], scope)
        padded[at + scope] = 0
        _copy(padded, at + scope + 1, stored, starts[n], length)
        ends[pieces + 1] = _pad(padded, at, scope + 1 + length)
        _hash_each(room, pieces + 1)
        _copy(out, 64 * n + 32, level, 32 * pieces, 32)
        _fold(room, pieces)
        _copy(out, 64 * n, level, 0, 32)
