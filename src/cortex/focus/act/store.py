"""The one database of layer 5. The daemon, the commands and the web page may all have it open."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cortex.errors import StorageError

_FORMAT = 1
_FILE_CLOCK_SECONDS = 0.05  # two writes closer than this may get the same time
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS choices (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS consent (kind TEXT, card TEXT, t REAL, approved INTEGER, UNIQUE (kind, card));
CREATE TABLE IF NOT EXISTS undo (card TEXT PRIMARY KEY, snapshot TEXT);
CREATE TABLE IF NOT EXISTS cards (
    card TEXT PRIMARY KEY, t REAL, title TEXT, kinds TEXT,
    decision_id TEXT, policy_arm TEXT, propensity REAL, outcome TEXT, rating TEXT
);
CREATE TABLE IF NOT EXISTS states (start REAL PRIMARY KEY, end REAL, state TEXT);
PRAGMA user_version = {_FORMAT};
"""


class Store:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "actions.db"

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk by the end of the block."""
        try:
            with closing(sqlite3.connect(self._file)) as database, database:
                database.row_factory = sqlite3.Row
                database.execute("PRAGMA secure_delete = ON")  # an undone tab's address does not linger in the file
                [version] = database.execute("PRAGMA user_version").fetchone()
                if version > _FORMAT:
                    raise StorageError(f"{self._file} was written by a newer release of Cortex. Upgrade to read it.")
                if version < _FORMAT:
                    database.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
                yield database
        except sqlite3.DatabaseError as error:
            raise StorageError(f"{self._file} cannot be used: {error}.") from error

    def revision(self) -> object:
        """Equal to an earlier one only if nobody has written since. It costs far less than a query."""
        try:
            written = self._file.stat().st_mtime
        except OSError:
            return object()
        return written if abs(time.time() - written) > _FILE_CLOCK_SECONDS else object()

    def run(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self.transaction() as database:
            return database.execute(statement, values).fetchall()
