"""SHA-256 (FIPS 180-4) of many messages at once, one in each lane of a vector. Importing this imports numba.

With 16 lanes it outruns x86's own SHA instructions, and it needs no instruction that some processor lacks.
"""

from collections.abc import Iterator
from itertools import count, islice
from math import isqrt
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from cortex.inference.kernels.compiling import entry_point, kernel
from cortex.inference.kernels.emit import I8, I32, I64, Array, Emitter, Value, emitted, vector
from cortex.inference.kernels.target import TARGET
from cortex.memory.tape.entries import SALT_BYTES

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]
Joined = tuple[Bytes, Offsets]
"""Strings of bytes end to end, with where each starts and where the last ends."""

LANES = TARGET.lanes
PADDING = 72  # the most that padding adds to a message
_CACHED_BYTES = 200_000  # of records at a time, so that their messages stay in the second-level cache
_WORDS = vector(I32, LANES)


class Room(NamedTuple):
    padded: Bytes
    """Messages end to end."""
    starts: Offsets
    targets: Offsets
    """Where in `hashes` each message's hash goes."""
    hashes: Bytes
    """One for each piece, and after those one for each record."""
    counts: Offsets
    """How many hashes each record's tree has at the level that has been reached. 0 if it is malformed."""
    states: NDArray[np.uint32]
    """Eight words, by lane."""
    lanes: Offsets
    """Each lane's place in `padded`, and its message."""


def _fractions(root: int) -> Iterator[int]:
    """The first 32 bits after the point in each prime's square or cube root."""
    primes = (n for n in count(2) if all(n % divisor for divisor in range(2, isqrt(n) + 1)))
    return (int(prime ** (1 / root) % 1 * 2**32) for prime in primes)


_START, _ROUND = list(islice(_fractions(2), 8)), list(islice(_fractions(3), 64))


def _words(emit: Emitter, blocks: list[Value]) -> Iterator[Value]:
    """From a block for each lane to each of their 16 words, by lane."""
    halves = [[lane // 2 + half + lane % 2 * LANES for lane in range(LANES)] for half in (0, LANES // 2)]
    for offset in range(0, 64, 4 * LANES):
        rows = [emit.load(emit.step(block, offset), _WORDS) for block in blocks]
        for _ in range(LANES.bit_length() - 1):  # so many perfect shuffles transpose a square
            pairs = zip(rows, rows[LANES // 2 :], strict=False)
            rows = [emit.shuffle(upper, lower, half) for upper, lower in pairs for half in halves]
        yield from (emit.call(f"llvm.bswap.v{LANES}i32", _WORDS, row) for row in rows)


@emitted()
def _compress(emit: Emitter, padded: Array, lanes: Array, states: Array) -> None:
    """Take every lane's state over its next block."""
    xor, and_ = emit.ir.xor, emit.ir.and_

    def each(number: int) -> Value:
        return _WORDS([number] * LANES)

    def total(first: Value, *rest: Value) -> Value:
        return emit.ir.add(first, total(*rest)) if rest else first

    def turned(word: Value, *amounts: int) -> Value:
        first = emit.call(f"llvm.fshr.v{LANES}i32", _WORDS, word, word, each(amounts[0]))
        return xor(first, turned(word, *amounts[1:])) if amounts[1:] else first

    blocks = [emit.at(padded, emit.load(emit.at(lanes, 0, lane), I64)) for lane in range(LANES)]
    before = [emit.load(emit.at(states, word), _WORDS) for word in range(8)]
    slots = list(map(emit.variable, [*before, *_words(emit, blocks)]))
    constants = emit.ir.bitcast(emit.variable(ir.ArrayType(I32, 64)(_ROUND)), I8.as_pointer())
    with emit.loop(0, 64, 16) as first_round:  # written out in full, it takes four times as long to compile
        a, b, c, d, e, f, g, h, *w = map(emit.ir.load, slots)
        for n in range(16):
            constant = emit.splat(emit.load(emit.step(emit.step(constants, first_round, 4), 4 * n), I32), LANES)
            first = total(turned(e, 6, 11, 25), xor(g, and_(e, xor(f, g))), h, constant, w[n])
            second = total(turned(a, 2, 13, 22), xor(and_(a, b), and_(c, xor(a, b))))
            a, b, c, d, e, f, g, h = total(first, second), a, b, c, total(d, first), e, f, g
            low = xor(turned(w[n + 1], 7, 18), emit.ir.lshr(w[n + 1], each(3)))
            high = xor(turned(w[n + 14], 17, 19), emit.ir.lshr(w[n + 14], each(10)))
            w.append(total(high, low, w[n + 9], w[n]))
        for slot, value in zip(slots, [a, b, c, d, e, f, g, h, *w[16:]], strict=True):
            emit.ir.store(value, slot)
    for word in range(8):
        emit.store(emit.at(states, word), total(before[word], emit.ir.load(slots[word])))


@emitted()
def _begin(emit: Emitter, states: Array, lane: Value) -> None:
    for word, value in enumerate(_START):
        emit.store(emit.at(states, word, lane), I32(value))


@emitted()
def _finish(emit: Emitter, states: Array, lane: Value, out: Array, at: Value) -> None:
    for word in range(8):
        swapped = emit.call("llvm.bswap.i32", I32, emit.load(emit.at(states, word, lane), I32))
        emit.store(emit.step(emit.at(out, at), 4 * word), swapped)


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
def _hash_messages(room: Room, messages: int) -> None:
    """A lane that ends its message takes the next. One that has none hashes the first block, for nothing."""
    lanes, taken, done = room.lanes, 0, 0
    for lane in range(LANES):
        lanes[1, lane] = -1
    while done < messages:
        for lane in range(LANES):
            message = lanes[1, lane]
            if message >= 0:
                lanes[0, lane] += 64
                if lanes[0, lane] < room.starts[message + 1]:
                    continue
                _finish(room.states, lane, room.hashes, room.targets[message])
                done += 1
            lanes[0, lane], lanes[1, lane] = (room.starts[taken], taken) if taken < messages else (0, -1)
            taken += 1
            _begin(room.states, lane)
        _compress(room.padded, lanes, room.states)


@kernel
def _count_pieces(stored: Bytes, start: int, end: int, salt_bytes: int) -> int:
    """0 unless the lengths add up. They may be damaged, and nothing else checks them."""
    pieces = salt_bytes // SALT_BYTES
    length = 4 + 4 * pieces
    if salt_bytes % SALT_BYTES or length > end - start or _integer(stored, start) != pieces:
        return 0
    for piece in range(pieces):
        length += _integer(stored, start + 4 + 4 * piece)
    return pieces if length == end - start else 0


@kernel
def _lay_out_records(records: Joined, scoped: Joined, room: Room) -> int:
    """A message of each record after its scope, for as many as there are scopes. Being long, these go first."""
    (stored, starts), (scopes, scope_starts) = records, scoped
    first_target = len(room.hashes) - 32 * (len(starts) - 1)
    for n in range(len(scope_starts) - 1):
        at, scope, length = room.starts[n], scope_starts[n + 1] - scope_starts[n], starts[n + 1] - starts[n]
        _copy(room.padded, at, scopes, scope_starts[n], scope)
        room.padded[at + scope] = 0
        _copy(room.padded, at + scope + 1, stored, starts[n], length)
        room.starts[n + 1], room.targets[n] = _pad(room.padded, at, scope + 1 + length), first_target + 32 * n
    return max(len(scope_starts) - 1, 0)


@kernel
def _lay_out_pieces(records: Joined, salted: Joined, room: Room, messages: int) -> int:
    (stored, starts), (salts, salt_starts) = records, salted
    for n in range(len(starts) - 1):
        room.counts[n] = _count_pieces(stored, starts[n], starts[n + 1], salt_starts[n + 1] - salt_starts[n])
        start = starts[n] + 4 + 4 * room.counts[n]
        for piece in range(room.counts[n]):
            at, length = room.starts[messages], _integer(stored, starts[n] + 4 + 4 * piece)
            room.padded[at] = 0
            _copy(room.padded, at + 1, salts, salt_starts[n] + SALT_BYTES * piece, SALT_BYTES)
            _copy(room.padded, at + 1 + SALT_BYTES, stored, start, length)
            room.starts[messages + 1] = _pad(room.padded, at, 1 + SALT_BYTES + length)
            room.targets[messages] = 32 * (salt_starts[n] // SALT_BYTES + piece)
            messages, start = messages + 1, start + length
    return messages


@kernel
def _lay_out_level(salt_starts: Offsets, room: Room) -> int:
    """Pair the hashes of every record's tree, and carry an odd one up, as `merkle.root_of` does."""
    messages = 0
    for n in range(len(salt_starts) - 1):
        level, pairs = 32 * (salt_starts[n] // SALT_BYTES), room.counts[n] // 2
        for pair in range(pairs):
            at = room.starts[messages]
            room.padded[at] = 1
            _copy(room.padded, at + 1, room.hashes, level + 64 * pair, 64)
            room.starts[messages + 1], room.targets[messages] = _pad(room.padded, at, 65), level + 32 * pair
            messages += 1
        if room.counts[n] & 1:
            _copy(room.hashes, level + 32 * pairs, room.hashes, level + 64 * pairs, 32)
        room.counts[n] -= pairs
    return messages


@kernel
def _collect(salt_starts: Offsets, digested: int, room: Room, out: Bytes) -> None:
    digests = len(room.hashes) - 32 * (len(salt_starts) - 1)
    for n in range(len(salt_starts) - 1):
        if room.counts[n]:
            _copy(out, 48 * n, room.hashes, 32 * (salt_starts[n] // SALT_BYTES), 32)
            if n < digested:
                _copy(out, 48 * n + 32, room.hashes, digests + 32 * n, 16)


@entry_point
def hash_records(records: Joined, salted: Joined, scoped: Joined, room: Room, out: Bytes) -> None:
    """Write 48 bytes for each well-formed record: its content root, then its scoped digest if it has a scope."""
    starts, first = records[1], 0
    for stop in range(1, len(starts)):
        if starts[stop] - starts[first] >= _CACHED_BYTES or stop == len(starts) - 1:
            some, salts = (records[0], starts[first : stop + 1]), (salted[0], salted[1][first : stop + 1])
            digested = _lay_out_records(some, (scoped[0], scoped[1][first : stop + 1]), room)
            messages = _lay_out_pieces(some, salts, room, digested)
            while messages:
                _hash_messages(room, messages)
                messages = _lay_out_level(salts[1], room)
            _collect(salts[1], digested, room, out[48 * first :])
            first = stop
