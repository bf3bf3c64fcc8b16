"""Entries on their way onto the tape. Hashing and inserting many together costs a fraction of doing each alone."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import zstandard

from cortex.memory.lock import LOCK
from cortex.memory.tape import merkle
from cortex.memory.tape.entries import SALT_BYTES, Version, pack_places, serialise
from cortex.memory.tape.hashing import content_roots, plain_content_roots
from cortex.memory.tape.store import Tape
from cortex.memory.tape.vouching import sound_end
from cortex.verify import entry_hash

_PACK_BYTES = 12_000  # small records are compressed together, which takes a third less space and time
_ROWS_AT_ONCE = (100, 10, 1)  # few sizes, so that each statement is prepared once
_WIDTHS = {"packs": 2, "records": 9, "versions": 8, "placements": 4, "tree": 2, "stamps": 2}


class Batch:
    """The tape does not show what is put here until `flush`."""

    def __init__(self, tape: Tape) -> None:
        self.size = sound_end(tape)
        self._sql = tape.connection
        self._compress = zstandard.ZstdCompressor(level=1).compress
        self._frontier = merkle.Frontier(tape.subtree, self.size)
        self._previous = tape.leaf_before(self.size)
        self._flushed_bytes = 0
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
            self._pack_name = self.size  # a pack is named after its first record
        self._entries[digest] = entry = self.size
        salts = self._enter(stored, pieces)
        place = self._pack_name, len(self._pack), len(stored)
        self._values["records"] += (entry, digest, id, length, scope, *place, salts)
        self._pack += stored
        if len(self._pack) >= _PACK_BYTES:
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
        if len(self._stored) >= LOCK.batches.entries or self._bytes >= LOCK.batches.entry_bytes:
            self.flush()

    def flush(self) -> None:
        self._close_pack()
        self._flushed_bytes += self._bytes + len(self._stored) * LOCK.batches.overhead_bytes
        roots_of = content_roots if self._flushed_bytes > LOCK.batches.compiled_from_bytes else plain_content_roots
        leaves = []
        for salts, root in zip(self._salts, roots_of(self._stored, self._salts), strict=True):
            leaves.append(leaf := entry_hash(self._previous, len(salts) // SALT_BYTES, root))
            self._previous = leaf
        self._values["tree"] = [value for leaf in leaves for node in self._frontier.append(leaf) for value in node]
        for table in _WIDTHS:
            self._insert(table)
        self._clear()

    def _clear(self) -> None:
        self._values: dict[str, list[Any]] = {table: [] for table in _WIDTHS}  # each table's rows, end to end
        self._entries: dict[bytes, int] = {}  # by digest
        self._stored: list[bytes] = []
        self._salts: list[bytes] = []
        self._bytes = 0
        self._pack, self._pack_name = bytearray(), 0

    def _enter(self, stored: bytes, pieces: int) -> bytes:
        salts = os.urandom(SALT_BYTES * pieces)
        self._stored.append(stored)
        self._salts.append(salts)
        self._bytes += len(stored)
        self.size += 1
        return salts

    def _close_pack(self) -> None:
        if self._pack:
            self._values["packs"] += (self._pack_name, self._compress(self._pack))
            self._pack = bytearray()

    def _insert(self, table: str) -> None:
        for count, some in _portions(self._values[table], _WIDTHS[table]):
            self._sql.execute(_inserting(table, count), some)
        self._values[table].clear()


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
