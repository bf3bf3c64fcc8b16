"""Hashes many records at once, in compiled code that leaves the interpreter free for other threads."""

import struct
from collections.abc import Sequence
from itertools import accumulate, zip_longest

from cortex.memory.tape import merkle
from cortex.memory.tape.entries import SALT_BYTES, deserialise, salted_hashes, scoped_digest, serialise

Buffer = bytes | memoryview
MALFORMED_ROOT = bytes(32)


def hashes(stored: Sequence[Buffer], salts: Sequence[bytes], scopes: Sequence[str]) -> list[tuple[bytes, bytes]]:
    """For each serialised entry, the root over its salted pieces, or MALFORMED_ROOT, and its scoped digest.

    There may be fewer scopes than entries, and the rest then get zeros for a digest.
    The first call of a process loads numba, which pays only from some tens of megabytes on.
    """
    import numpy as np

    from cortex.memory.tape.sha256 import LANES, PADDING, Joined, Room, hash_records

    def joined(parts: Sequence[Buffer]) -> Joined:
        starts = np.fromiter(accumulate(map(len, parts), initial=0), np.int64)
        return np.frombuffer(b"".join(parts), np.uint8), starts

    if not len(stored) == len(salts) >= len(scopes):
        raise ValueError("each entry needs its salts")
    inputs = joined(stored), joined(salts), joined(list(map(str.encode, scopes)))
    length, salt_bytes, scope_bytes = (len(content) for content, _ in inputs)
    messages = salt_bytes // SALT_BYTES + len(stored) + 1
    room = Room(
        padded=np.empty(2 * length + scope_bytes + messages * (1 + SALT_BYTES + PADDING), np.uint8),
        starts=np.zeros(messages, np.int64),
        targets=np.empty(messages, np.int64),
        hashes=np.empty(32 * messages, np.uint8),
        counts=np.empty(len(stored), np.int64),
        states=np.empty((8, LANES), np.uint32),
        lanes=np.empty((2, LANES), np.int64),
    )
    hash_records(*inputs, room, out := np.zeros(48 * len(stored), np.uint8))
    return list(struct.iter_unpack("32s16s", out.tobytes()))


def plain_hashes(stored: Sequence[Buffer], salts: Sequence[bytes], scopes: Sequence[str]) -> list[tuple[bytes, bytes]]:
    """The same with hashlib, for small jobs."""
    entries = list(map(bytes, stored))
    digests = map(scoped_digest, scopes, entries)
    return list(zip_longest(plain_content_roots(entries, salts), digests, fillvalue=bytes(16)))


def content_roots(stored: Sequence[bytes], salts: Sequence[bytes]) -> list[bytes]:
    return [root for root, _ in hashes(stored, salts, ())]


def plain_content_roots(stored: Sequence[bytes], salts: Sequence[bytes]) -> list[bytes]:
    return [_plain_root(*each) for each in zip(stored, salts, strict=True)]


def _plain_root(stored: bytes, salts: bytes) -> bytes:
    try:
        pieces = deserialise(stored)
    except struct.error:
        return MALFORMED_ROOT
    if not pieces or len(salts) != SALT_BYTES * len(pieces) or serialise(pieces) != stored:
        return MALFORMED_ROOT
    return merkle.root_of(salted_hashes(salts, pieces))
