"""Checks some entries in a row against their hashes, with a few queries and one call of the hasher for them all."""

import struct
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import zstandard

from cortex.errors import StorageError
from cortex.memory.tape.entries import (
    GENESIS,
    SALT_BYTES,
    Version,
    decode_label,
    pack_places,
    serialise,
)
from cortex.memory.tape.hashing import Buffer
from cortex.memory.tape.merkle import node_number
from cortex.memory.tape.store import Tape
from cortex.memory.tape.stream import MALFORMED, RecordEntry, VersionEntry, checked_entry
from cortex.verify import entry_hash, node_hash

Hasher = Callable[[Sequence[Buffer], Sequence[bytes], Sequence[str]], list[tuple[bytes, bytes]]]
_RECORD_TYPES = (int, str, int, int, int, bytes)  # SQLite lets a damaged column hold any type
_HASH = "typeof(hash) = 'blob' AND length(hash) = 32"
_BROKEN = (StorageError, MemoryError, zstandard.ZstdError, *MALFORMED)


class Stretch:
    """Each entry is chained to the stored leaf before it, so one bad entry condemns no other.

    Making one does all that needs the tape. `wrong_entries` spends its time outside the interpreter, on any thread.
    """

    def __init__(self, tape: Tape, entries: range) -> None:
        self._tape, self._entries = tape, entries
        self._nodes = nodes = _Nodes(tape, node_number(entries.start), node_number(entries.stop))
        self._leaves = [nodes[node_number(n)] if n >= 0 else GENESIS for n in range(entries.start - 1, entries.stop)]
        self._places = defaultdict[int, list[tuple[Any, ...]]](list)
        for row in self._rows("placements", "version"):
            self._places[row[0]].append(row[1:])
        erased = [row[0] for row in self._rows("tombstones")] if tape.has_tombstones() else []
        self._erased = {entry: self._is_well_buried(entry) for entry in erased}
        self._versions = list(self._sound_versions())
        self._records = [row for row in self._rows("records") if tuple(map(type, row[3:])) == _RECORD_TYPES]
        sql = "SELECT * FROM packs WHERE pack IN (SELECT value FROM json_each(:numbers))"
        self._packs = dict(tape.rows(sql, numbers=str(sorted({row[5] for row in self._records}))))

    def wrong_entries(self, hasher: Hasher) -> list[int]:
        packs, first = self._unpacked(), self._entries.start
        entries = [(row[0], packs.get(row[5], b"")[row[6] : row[6] + row[7]], row[8]) for row in self._records]
        entries += self._versions
        found = hasher([each[1] for each in entries], [each[2] for each in entries], [row[4] for row in self._records])
        intact = {
            entry
            for (entry, _, salts), (content, _) in zip(entries, found, strict=True)
            if entry_hash(self._leaves[entry - first], len(salts) // SALT_BYTES, content)
            == self._leaves[entry - first + 1]
        }
        for row, (entry, stored, salts), (_, digest) in zip(self._records, entries, found, strict=False):
            if entry in intact:
                label = 4 + 4 * (len(salts) // SALT_BYTES)
                text = label + int.from_bytes(stored[4:8], "little")
                if row[1:4] != (digest, decode_label(bytes(stored[label:text])).id, len(stored) - text):
                    intact.remove(entry)
        return [entry for entry in self._entries if not self._erased.get(entry, entry in intact)]

    def wrong_nodes(self) -> Iterator[tuple[int, int]]:
        """Each inner node that is not the hash of the two below it, after the entry that completed it."""
        nodes, first, stop = self._nodes, self._entries.start, self._entries.stop
        for height in range(1, stop.bit_length()):
            width = 1 << height
            for entry in range(first | width - 1, stop, width):
                # The right child was born just before its parent, and the left one before all of the right subtree.
                number = node_number(entry, height)
                if nodes[number] != node_hash(nodes[number - width], nodes[number - 1]):
                    yield entry, number

    def _unpacked(self) -> dict[int, memoryview]:
        unpacker, packs = zstandard.ZstdDecompressor(), {}
        with suppress(*_BROKEN):  # in one call, the interpreter is given up and waited for only once
            whole = unpacker.multi_decompress_to_buffer(list(self._packs.values()))
            return {number: memoryview(whole[n]) for n, number in enumerate(self._packs)}  # type: ignore[arg-type]
        for number, body in self._packs.items():
            with suppress(*_BROKEN):
                packs[number] = memoryview(unpacker.decompress(body))
        return packs

    def _sound_versions(self) -> Iterator[tuple[int, Buffer, bytes]]:
        """Those whose searchable columns, positions and originals agree with them."""
        for row in self._rows("versions"):
            entry, placed, salts, header = row[0], self._places[row[0]], row[-2], row[-1]
            try:
                version = Version.decode(header)
                if version.blocks:  # otherwise the original is its records, which are checked on their own
                    deque(self._tape.original(entry), maxlen=0)
                in_order = not placed or (placed[0][0], placed[-1][0]) == (0, len(placed) - 1)
                if in_order and row[1:-2] == version.search_keys() and isinstance(salts, bytes):
                    yield entry, serialise([header, pack_places([each[1:] for each in placed])]), salts
            except _BROKEN:
                continue

    def _is_well_buried(self, number: int) -> bool:
        try:
            entry = checked_entry(self._tape, number)
            if not isinstance(entry, VersionEntry):
                return not isinstance(entry, RecordEntry)
            keys = self._tape.rows("SELECT * FROM versions WHERE entry = :it", it=number)[0][1:-2]
            left = [(n, *place) for n, place in enumerate(entry.places) if not self._tape.is_erased(place[0])]
            return (keys, self._places[number]) == (Version.decode(entry.header).search_keys(), left)
        except _BROKEN:
            return False

    def _rows(self, table: str, column: str = "entry") -> list[Any]:
        sql = f"SELECT * FROM {table} WHERE {column} >= :start AND {column} < :stop"
        return self._tape.rows(sql, start=self._entries.start, stop=self._entries.stop)


class _Nodes(dict[int, bytes]):
    """A run of the tree's nodes, and any other on demand. A missing one is empty."""

    def __init__(self, tape: Tape, start: int, stop: int) -> None:
        sql = f"SELECT CAST(group_concat(hash, '') AS BLOB) FROM tree WHERE node >= :start AND node < :stop AND {_HASH}"
        joined = tape.value(sql, start=start, stop=stop) or b""  # as one row, which is several times quicker
        if len(joined) == 32 * (stop - start):
            super().__init__(zip(range(start, stop), struct.unpack("32s" * (stop - start), joined), strict=True))
        self._tape = tape

    def __missing__(self, number: int) -> bytes:
        return self._tape.value(f"SELECT hash FROM tree WHERE node = :number AND {_HASH}", number=number) or b""
