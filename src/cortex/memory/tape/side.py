"""The side tape: what was learnt about the text and cannot be recomputed from it. It lies outside the tape's root.

It points into the tape by passage keys and spans. The only words on it are a model's.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from cortex.errors import StorageError
from cortex.memory.tape.store import Tape

SIDE_FILE = "side.sqlite3"
_FORMAT_VERSION = 1
_PATIENCE_SECONDS = 60

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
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
PRAGMA user_version = {_FORMAT_VERSION};
COMMIT;
"""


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
        return next(map(Partition._make, self._rows("SELECT * FROM partitions ORDER BY version DESC LIMIT 1")), None)

    def place(self, partition: Partition, size: int, members: Mapping[int, bytes]) -> None:
        """Append passages to areas, as of a size of the tape. Their keys are little-endian 64-bit integers."""
        with self._writing() as sql:
            sql.execute("INSERT OR IGNORE INTO partitions VALUES (?, ?, ?, ?, ?, ?)", partition)
            rows = ((partition.version, area, size, keys) for area, keys in members.items())
            sql.executemany("INSERT INTO members VALUES (?, ?, ?, ?)", rows)

    def members(self, version: int, areas: range, after: int = 0) -> list[tuple[int, bytes]]:
        """What was appended to these areas once the tape had grown past `after`, in order."""
        sql = """SELECT area, keys FROM members WHERE version = ? AND area >= ? AND area < ? AND size > ?
                 ORDER BY area, rowid"""
        return self._rows(sql, version, areas.start, areas.stop, after)

    # Ties between passages that closed an answer together

    def strengthen(self, pairs: Iterable[tuple[int, int]]) -> None:
        with self._writing() as sql:
            sql.executemany("INSERT INTO ties VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET uses = uses + 1", pairs)

    def ties(self, keys: Collection[int]) -> list[tuple[int, int, int]]:
        """Each tie from one of these passages, with how often it was used."""
        return self._rows("SELECT * FROM ties WHERE first IN (SELECT value FROM json_each(?))", json.dumps([*keys]))

    # Relations that were checked against the text

    def relate(self, relations: Iterable[tuple[int, int, Any]]) -> None:
        rows = [(first, second, json.dumps(spans)) for first, second, spans in relations]
        with self._writing() as sql:
            sql.executemany("INSERT OR IGNORE INTO relations VALUES (?, ?, ?)", rows)

    def related(self) -> list[tuple[int, int]]:
        return self._rows("SELECT first, second FROM relations")

    # Gists that a model wrote, each filed under a passage of its community

    def write_gist(self, passage: int, model: str, lines: Any) -> None:
        with self._writing() as sql:
            sql.execute("REPLACE INTO gists VALUES (?, ?, ?)", (passage, model, json.dumps(lines)))

    def gists(self) -> list[tuple[int, str, Any]]:
        """Oldest first."""
        rows = self._rows("SELECT * FROM gists ORDER BY rowid")
        return [(passage, model, json.loads(lines)) for passage, model, lines in rows]

    def _rows(self, query: str, *values: Any) -> list[Any]:
        if not self.file.exists():
            return []
        with self._connected() as (sql, is_new):
            return [] if is_new else sql.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as (sql, is_new):
            if is_new:
                self.file.chmod(0o600)
                sql.executescript(_SCHEMA)
            with sql:
                yield sql

    @contextmanager
    def _connected(self) -> Iterator[tuple[sqlite3.Connection, bool]]:
        try:
            with closing(sqlite3.connect(self.file, timeout=self._wait)) as sql:
                [(version,)] = sql.execute("PRAGMA user_version")
                if version > _FORMAT_VERSION:
                    raise StorageError(f"{self.file} is from a later release. Upgrade Cortex.")
                yield sql, version == 0
        except sqlite3.Error as error:
            raise StorageError(
                f"The side tape at {self.file} cannot be used: {error}. If it is damaged, restore it from a backup, "
                "or delete it and lose old addresses, learnt ties and a model's gists. Your text stays on the tape."
            ) from error
