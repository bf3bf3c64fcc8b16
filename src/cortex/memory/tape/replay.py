"""Writes a stream of entries onto another tape, with the salts and times that they came with."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import zstandard

from cortex.memory.tape import database, merkle
from cortex.memory.tape.entries import Version, decode_label, pack_places, scoped_digest, serialise
from cortex.memory.tape.store import Tape
from cortex.memory.tape.stream import Block, Item, RecordEntry, Tombstone, VersionEntry
from cortex.memory.tape.writer import write_lock

_COMMIT_ENTRIES = 10_000  # keeps the write-ahead log short


@contextmanager
def replaying(folder: Path, wait_seconds: float, signing_key: bytes | None = None) -> Iterator["Replay"]:
    """Hold the write lock of the tape in `folder`, which is made if need be. Commit when the block ends well."""
    with closing(Tape(folder)) as tape, write_lock(folder, wait_seconds), database.plain_errors(tape.file):
        replay = Replay(tape)
        tape.keep_signing_key(signing_key or tape.signing_key())
        yield replay
        replay.commit()


class Replay:
    """Each entry becomes the tape's next, whatever number it had. A version's places must be in this tape's numbers."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self._sql = tape.connection
        self._sql.executescript("PRAGMA cache_size = -16000; BEGIN IMMEDIATE")
        self._frontier = merkle.Frontier(tape.subtree, tape.size())
        self._previous, self._committed = tape.leaf_before(self.size), self.size
        self._compress = zstandard.ZstdCompressor(level=1).compress
        self._pack, self._pack_number = bytearray(), 0

    @property
    def size(self) -> int:
        return self._frontier.size

    def append(self, item: Item) -> None:
        if isinstance(item, Block):
            row = scoped_digest(item.scope, item.content), self._compress(item.content)
            self._sql.execute("INSERT OR IGNORE INTO blocks VALUES (?, ?)", row)
            return
        if isinstance(item, RecordEntry):
            self._store_record(item)
        elif isinstance(item, VersionEntry):
            store_version(self.tape, item._replace(entry=self.size))
        else:
            store_tombstone(self._sql, item._replace(entry=self.size))
        self._previous = item.leaf(self._previous)
        self._sql.executemany("INSERT INTO tree VALUES (?, ?)", self._frontier.append(self._previous))
        if isinstance(item, VersionEntry) and self.size - self._committed >= _COMMIT_ENTRIES:
            self.commit()

    def commit(self) -> None:
        """The last entry must be a version, as after any write."""
        self._flush()
        self._sql.execute("COMMIT")
        self._sql.execute("BEGIN IMMEDIATE")
        self._committed = self.size

    def _store_record(self, record: RecordEntry) -> None:
        stored, label = serialise(record.pieces), decode_label(record.pieces[0])
        if not self._pack:
            self._pack_number = self.size
        keys = scoped_digest(record.scope, stored), label.id, sum(map(len, record.pieces[1:])), record.scope
        row = self.size, *keys, self._pack_number, len(self._pack), len(stored), record.salts
        self._sql.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        self._pack += stored
        if len(self._pack) >= database.PACK_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._pack:
            self._sql.execute("INSERT INTO packs VALUES (?, ?)", (self._pack_number, self._compress(self._pack)))
            self._pack = bytearray()


def store_version(tape: Tape, entry: VersionEntry) -> None:
    """An erased record has no row in `placements`, so no query of what is served needs to know of erasure."""
    version, sql = Version.decode(entry.header), tape.connection
    row = entry.entry, *version.search_keys(), entry.salts, entry.header
    sql.execute("REPLACE INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    places = [(entry.entry, position, *place) for position, place in enumerate(entry.places)]
    if entry.erased_header:
        _bury(sql, entry.entry, version.scope, 2, entry.erased_header, pack_places(entry.places), entry.seal())
        sql.execute("DELETE FROM placements WHERE version = ?", [entry.entry])
        places = [place for place in places if not tape.is_erased(place[2])]
    sql.executemany("INSERT INTO placements VALUES (?, ?, ?, ?)", places)


def store_tombstone(sql: sqlite3.Connection, tombstone: Tombstone) -> None:
    _bury(sql, *tombstone, None, tombstone.seal())


def _bury(sql: sqlite3.Connection, *row: object) -> None:
    database.make_room_for_erasure(sql)
    sql.execute("REPLACE INTO tombstones VALUES (?, ?, ?, ?, ?, ?)", row)
