"""Hashes many records at once, in compiled code that leaves the interpreter free for other threads."""

import struct
from collections.abc import Sequence
from itertools import accumulate

from cortex.memory.tape import merkle
from cortex.memory.tape.entries import SALT_BYTES, deserialise, salted_hashes, serialise

MALFORMED_ROOT = bytes(32)


def content_roots(stored: Sequence[bytes], salts: Sequence[bytes]) -> list[bytes]:
    """The root over each serialised record's salted pieces, or MALFORMED_ROOT.

    The first call of a process loads numba, which pays only from some tens of megabytes on.
    """
    import numpy as np

    from cortex.memory.tape.sha256 import PADDING, hash_records

    def joined(parts: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
        ends = np.fromiter(accumulate(map(len, parts), initial=0), np.int64)
        return np.frombuffer(b"".join(parts), np.uint8), ends

    if len(stored) != len(salts):
        raise ValueError("each record needs its salts")
    message = np.empty(max([64, *map(len, stored)]) + 1 + SALT_BYTES + PADDING, np.uint8)
    level = np.empty(max([0, *map(len, salts)]) // SALT_BYTES * 32, np.uint8)
    roots = np.zeros(32 * len(stored), np.uint8)
    hash_records(*joined(stored), *joined(salts), (message, level), roots)
    packed = roots.tobytes()
    return [packed[start : start + 32] for start in range(0, len(packed), 32)]


def plain_content_roots(stored: Sequence[bytes], salts: Sequence[bytes]) -> list[bytes]:
    """The same with hashlib, for small jobs."""
    return [_plain_root(*each) for each in zip(stored, salts, strict=True)]


def _plain_root(stored: bytes, salts: bytes) -> bytes:
    try:
        pieces = deserialise(stored)
    except struct.error:
        return MALFORMED_ROOT
    if not pieces or len(salts) != SALT_BYTES * len(pieces) or serialise(pieces) != stored:
        return MALFORMED_ROOT
    return merkle.root_of(salted_hashes(salts, pieces))
