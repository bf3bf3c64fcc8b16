"""Entries on their way onto the tape. Hashing and inserting many together costs a fraction of doing each alone."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from io import BytesIO
from typing import Any

import zstandard

from cortex.memory.lock import LOCK
from cortex.memory.tape import merkle
from cortex.memory.tape.database import PACK_BYTES
from cortex.memory.tape.entries import SALT_BYTES, Version, pack_places, serialise
from cortex.memory.tape.hashing import content_roots, plain_content_roots
from cortex.memory.tape.store import Tape
from cortex.verify import entry_hash

_RANDOM_BYTES = 1 << 15  # asked of the system at once
_ROWS_AT_ONCE = (100, 10, 1)  # few sizes, so that each statement is prepared once
_WIDTHS = {"packs": 2, "records": 9, "versions": 8, "placements": 4, "tree": 2, "stamps": 2}

_Sealed = tuple[list[tuple[int, bytes]], list[Any]]
"""Each entry's number of pieces and their root, and the rows of the packs."""


class Batch:
    """The tape does not show what is put here until `flush`."""

    def __init__(self, tape: Tape) -> None:
        self.size = tape.size()
        self._sql = tape.connection
        self._frontier = merkle.Frontier(tape.subtree, self.size)
        self._previous = tape.leaf_before(self.size)
        self._values: dict[str, list[Any]] = {table: [] for table in _WIDTHS}  # each table's rows, end to end
        self._sealer = ThreadPoolExecutor(1, "cortex-tape")  # its thread starts when needed, and ends with the batch
        self._sealed: Callable[[], _Sealed] | None = None
        self._passed_bytes = 0
        self._randomness = BytesIO()
        self._clear()

    def entries_of(self, digests: Sequence[bytes]) -> dict[bytes, int]:
        """Which of these records are on the tape or on their way, and where."""
        known = {digest: self._entries[digest] for digest in self._entries.keys() & digests}
        for count, some in _portions(digests, 1):
            known.update(self._sql.execute(_finding(count), some))
        return known

    def add_record(self, stored: bytes, pieces: int, digest: bytes, id: str | None, length: int, scope: str) -> bytes:
        """Returns the salts that it will be hashed with."""
        if not self._pack:
            self._pack_name = self.size
        self._entries[digest] = entry = self.size
        salts = self._enter(stored, pieces)
        place = self._pack_name, len(self._pack), len(stored)
        self._values["records"] += (entry, digest, id, length, scope, *place, salts)
        self._pack += stored
        if len(self._pack) >= PACK_BYTES:
            self._close_pack()
        return salts

    def add_version(self, version: Version, records: Sequence[int], lines: Sequence[int]) -> None:
        """A line of 0 stands for none."""
        entry, header = self.size, version.encode()
        salts = self._enter(serialise([header, pack_places(zip(records, lines, strict=True))]), 2)
        self._values["versions"] += (entry, *version.search_keys(), salts, header)
        placements = self._values["placements"]
        for position, record in enumerate(records):
            placements += (entry, position, record, lines[position] or None)
            if len(placements) > 4 * LOCK.batches.entries:
                self._insert("placements")

    def add_stamp(self, path: str, stamp: str) -> None:
        self._values["stamps"] += (path, stamp)

    def flush_if_full(self) -> None:
        """Bound what is held. The tape may still not show it."""
        if len(self._stored) >= LOCK.batches.entries or self._bytes >= LOCK.batches.entry_bytes:
            self._pass_on()

    def flush(self) -> None:
        self._pass_on()
        self._collect()

    def _pass_on(self) -> None:
        """Insert the rows. A large job's hashes and packs are made on another thread, and inserted a batch later."""
        self._close_pack()
        self._collect()
        was_large = self._passed_bytes > LOCK.batches.compiled_from_bytes
        self._passed_bytes += self._bytes + len(self._stored) * LOCK.batches.overhead_bytes
        is_large = self._passed_bytes > LOCK.batches.compiled_from_bytes
        work = partial(
            _seal, content_roots if is_large else plain_content_roots, self._stored, self._salts, self._packs
        )
        # The first use of the hasher may compile it, which the user is told on this thread.
        self._sealed = self._sealer.submit(work).result if was_large and len(self._stored) > 1 else work
        for table in ("records", "versions", "placements", "stamps"):
            self._insert(table)
        self._clear()

    def _collect(self) -> None:
        if self._sealed:
            (contents, self._values["packs"]), self._sealed = self._sealed(), None
            tree = self._values["tree"]
            for pieces, root in contents:
                self._previous = entry_hash(self._previous, pieces, root)
                for node in self._frontier.append(self._previous):
                    tree += node
            self._insert("packs")
            self._insert("tree")

    def _clear(self) -> None:
        self._entries: dict[bytes, int] = {}  # by digest
        self._stored: list[bytes] = []
        self._salts: list[bytes] = []
        self._bytes = 0
        self._packs: dict[int, bytearray] = {}  # each is named after its first record
        self._pack, self._pack_name = bytearray(), 0

    def _enter(self, stored: bytes, pieces: int) -> bytes:
        if len(salts := self._randomness.read(size := SALT_BYTES * pieces)) < size:
            self._randomness = BytesIO(os.urandom(max(size, _RANDOM_BYTES)))
            salts = self._randomness.read(size)
        self._stored.append(stored)
        self._salts.append(salts)
        self._bytes += len(stored)
        self.size += 1
        return salts

    def _close_pack(self) -> None:
        if self._pack:
            self._packs[self._pack_name] = self._pack
            self._pack = bytearray()

    def _insert(self, table: str) -> None:
        for count, some in _portions(self._values[table], _WIDTHS[table]):
            self._sql.execute(_inserting(table, count), some)
        self._values[table].clear()


def _seal(
    roots_of: Callable[[list[bytes], list[bytes]], list[bytes]],
    stored: list[bytes],
    salts: list[bytes],
    packs: dict[int, bytearray],
) -> _Sealed:
    contents = list(zip([len(each) // SALT_BYTES for each in salts], roots_of(stored, salts), strict=True))
    if not packs:
        return contents, []
    # In one call, because a thread that keeps coming back for the interpreter holds up the other.
    bodies = zstandard.ZstdCompressor(level=1).multi_compress_to_buffer(list(packs.values()))
    return contents, [value for place, name in enumerate(packs) for value in (name, bodies[place].tobytes())]


def _portions(values: Sequence[Any], width: int) -> Iterator[tuple[int, Sequence[Any]]]:
    """The values of as many rows as one statement takes, with the number of those rows."""
    start = 0
    for count in _ROWS_AT_ONCE:
        while (end := start + count * width) <= len(values):
            yield count, values[start:end]
            start = end


@cache
def _inserting(table: str, count: int) -> str:
    # With OR FAIL, SQLite keeps no journal for undoing half a statement. Any failure drops the whole transaction.
    row = f"({', '.join('?' * _WIDTHS[table])})"
    return f"INSERT OR {'REPLACE' if table == 'stamps' else 'FAIL'} INTO {table} VALUES {', '.join([row] * count)}"


@cache
def _finding(count: int) -> str:
    return f"SELECT digest, entry FROM records WHERE digest IN ({', '.join('?' * count)})"
