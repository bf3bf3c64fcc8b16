"""The side tape: what was learnt about the text and cannot be recomputed from it. It lies outside the tape's root.

It points into the tape by passage keys and spans. The only words on it are a model's.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, NamedTuple
from zlib import crc32

from cortex.errors import StorageError
from cortex.memory.tape.sqlite import SQL_ERRORS, check_pages, explained
from cortex.memory.tape.storage import open_sqlite
from cortex.memory.tape.store import Tape

SIDE_FILE = "side.sqlite3"
_FORMAT_VERSION = 3
_SEALED_FORMAT = 2  # each row had a checksum, its seal. They are dropped at the next write
_PATIENCE_SECONDS = 60

_SCHEMA = """
CREATE TABLE IF NOT EXISTS partitions (
    version INTEGER PRIMARY KEY, size INTEGER NOT NULL, root BLOB NOT NULL, seed INTEGER NOT NULL,
    passages INTEGER NOT NULL, retired INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS members (
    version INTEGER NOT NULL, area INTEGER NOT NULL, size INTEGER NOT NULL, keys BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS members_by_area ON members (version, area);
CREATE TABLE IF NOT EXISTS ties (
    first INTEGER, second INTEGER, uses INTEGER NOT NULL, PRIMARY KEY (first, second)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS relations (
    first INTEGER, second INTEGER, spans TEXT NOT NULL, PRIMARY KEY (first, second)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS gists (passage INTEGER, model TEXT, lines TEXT NOT NULL, PRIMARY KEY (passage, model));
"""
COLUMNS = {
    "partitions": "version, size, root, seed, passages, retired",
    "members": "version, area, size, keys",
    "ties": "first, second, uses",
    "relations": "first, second, spans",
    "gists": "passage, model, lines",
}


class Partition(NamedTuple):
    """One division of the passages into communities, and the tape that it was made from."""

    version: int
    size: int
    root: bytes
    seed: int
    passages: int
    retired: int


class SideTape:
    """Readers never wait. A writer waits for another only if it is `patient`, and raises StorageError otherwise."""

    def __init__(self, tape: Tape, patient: bool = True) -> None:
        self.file = tape.folder / SIDE_FILE
        self._wait = _PATIENCE_SECONDS if patient else 0

    # Partitions

    def newest_partition(self) -> Partition | None:
        return next(map(Partition._make, self.rows("partitions", "ORDER BY version DESC LIMIT 1")), None)

    def place(self, partition: Partition, size: int, members: Mapping[int, bytes]) -> None:
        """Append passages to areas, as of a size of the tape. Their keys are little-endian 64-bit integers."""
        with self.writing() as sql:
            sql.execute(f"INSERT OR IGNORE {into('partitions')}", partition)
            rows = ((partition.version, area, size, keys) for area, keys in members.items())
            sql.executemany(f"INSERT {into('members')}", rows)

    def members(self, version: int, areas: range, after: int = 0) -> list[tuple[int, bytes]]:
        """What was appended to these areas once the tape had grown past `after`, in order."""
        clauses = "WHERE version = ? AND area >= ? AND area < ? AND size > ? ORDER BY area, rowid"
        rows = self.rows("members", clauses, version, areas.start, areas.stop, after)
        return [(area, keys) for _, area, _, keys in rows]

    # Ties between passages that closed an answer together

    def strengthen(self, pairs: Iterable[tuple[int, int]]) -> None:
        with self.writing() as sql:
            once = ((first, second, 1) for first, second in pairs)
            sql.executemany(f"INSERT {into('ties')} ON CONFLICT DO UPDATE SET uses = uses + 1", once)

    def ties(self, keys: Collection[int]) -> list[tuple[int, int, int]]:
        """Each tie from one of these passages, with how often it was used."""
        return self.rows("ties", "WHERE first IN (SELECT value FROM json_each(?))", json.dumps([*keys]))

    # Relations that were checked against the text

    def relate(self, relations: Iterable[tuple[int, int, Any]]) -> None:
        rows = [(first, second, json.dumps(spans)) for first, second, spans in relations]
        with self.writing() as sql:
            sql.executemany(f"INSERT OR IGNORE {into('relations')}", rows)

    def related(self) -> list[tuple[int, int]]:
        return [(first, second) for first, second, _ in self.rows("relations")]

    # Gists that a model wrote, each filed under a passage of its community

    def write_gist(self, passage: int, model: str, lines: Any) -> None:
        with self.writing() as sql:
            sql.execute(f"REPLACE {into('gists')}", (passage, model, json.dumps(lines)))

    def gists(self) -> list[tuple[int, str, Any]]:
        """Oldest first."""
        rows = self.rows("gists", "ORDER BY rowid")
        return [(passage, model, json.loads(lines)) for passage, model, lines in rows]

    # The file

    def rows(self, table: str, clauses: str = "", *values: Any) -> list[Any]:
        """Rows of a table's COLUMNS."""
        if not self.file.exists():
            return []
        with self._connected() as (sql, version):
            return sql.execute(f"SELECT {COLUMNS[table]} FROM {table} {clauses}", values).fetchall() if version else []

    def check(self) -> None:
        """Raise StorageError if any of it is damaged."""
        if self.file.exists():
            with self._connected() as (sql, version):
                check_pages(sql)
                if version == _SEALED_FORMAT:
                    _check_seals(sql)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        with self._connected() as (sql, version):
            if not version:
                self.file.chmod(0o600)
                sql.execute("PRAGMA journal_mode = WAL")
            with sql:
                sql.execute("BEGIN IMMEDIATE")
                if (version := _version(sql)) < _FORMAT_VERSION:
                    _upgrade(sql, version)
                yield sql

    @contextmanager
    def _connected(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        try:
            with closing(open_sqlite(self.file, timeout=self._wait)) as sql:
                if (version := _version(sql)) > _FORMAT_VERSION:
                    raise StorageError(f"{self.file} is from a later release. Upgrade Cortex.")
                yield sql, version
        except SQL_ERRORS as error:
            raise StorageError(
                f"The side tape at {self.file} cannot be used: {explained(error)}. If it is damaged, restore it from a "
                "backup, or delete it and lose old addresses, learnt ties and a model's gists. "
                "Your text stays on the tape."
            ) from error


def into(table: str) -> str:
    """What follows INSERT, for one row of a table's COLUMNS."""
    return f"INTO {table} ({COLUMNS[table]}) VALUES (?{', ?' * COLUMNS[table].count(',')})"


def _version(sql: sqlite3.Connection) -> int:
    """0 for a file that is still empty."""
    [(version, tables)] = sql.execute(
        "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
    )
    if version < 0 or bool(version) != bool(tables):
        raise sqlite3.DatabaseError("its header is not as it was written")
    return int(version)


def _upgrade(sql: sqlite3.Connection, version: int) -> None:
    statements = _SCHEMA.split(";\n")[:-1]
    for table in COLUMNS if version == _SEALED_FORMAT else ():
        statements += f"DROP TRIGGER unseal_{table}", f"DROP INDEX unsealed_{table}", f"ALTER TABLE {table} DROP seal"
    for statement in [*statements, f"PRAGMA user_version = {_FORMAT_VERSION}"]:
        sql.execute(statement)


def _check_seals(sql: sqlite3.Connection) -> None:
    for table, columns in COLUMNS.items():
        for *row, seal in sql.execute(f"SELECT {columns}, seal FROM {table}"):
            if seal != crc32(b"\0".join(each if isinstance(each, bytes) else str(each).encode() for each in row)):
                raise sqlite3.DatabaseError(f"a row of its {table} is not as it was written")
