"""The SQLite file under the tape: its schema, its format version, and its errors in plain words."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from cortex.errors import StorageError
from cortex.folders import make_private
from cortex.memory.tape.storage import open_sqlite

FORMAT_VERSION = 2
PACK_BYTES = 12_000  # small records are compressed together, which takes a third less space and time
_FIRST_FORMAT = 1  # a tape keeps it until something is erased, so that earlier releases still open it
_APPLICATION_ID = int.from_bytes(b"CRTX")
_ADVICE = dict.fromkeys([sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR], "The disk is full, or failing.")
_ADVICE |= dict.fromkeys(
    [sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN], "Its folder must be writable, even to read."
)
_ADVICE |= dict.fromkeys([sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED], "Another process holds it. Try again.")

# Erasure aside, rows are only ever inserted, except in `stamps`: a cache of what the file system said.
_SCHEMA = """
CREATE TABLE secrets (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE tree (node INTEGER PRIMARY KEY, hash BLOB NOT NULL);
CREATE TABLE records (
    entry INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, id TEXT, text_bytes INTEGER NOT NULL, scope TEXT NOT NULL,
    pack INTEGER NOT NULL, start INTEGER NOT NULL, length INTEGER NOT NULL, salts BLOB NOT NULL);
CREATE INDEX records_by_id ON records (id) WHERE id IS NOT NULL;
CREATE TABLE packs (pack INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE versions (
    entry INTEGER PRIMARY KEY, path TEXT NOT NULL, added_at TEXT NOT NULL, sha256 BLOB, gone INTEGER NOT NULL,
    has_unread INTEGER NOT NULL, salts BLOB NOT NULL, header BLOB NOT NULL);
CREATE INDEX versions_by_path ON versions (path);
CREATE INDEX versions_by_content ON versions (sha256);
CREATE INDEX versions_with_unread ON versions (entry) WHERE has_unread;
CREATE TABLE placements (
    version INTEGER, position INTEGER, record INTEGER NOT NULL, line INTEGER,
    PRIMARY KEY (version, position)) WITHOUT ROWID;
CREATE INDEX placements_by_record ON placements (record);
CREATE TABLE blocks (digest BLOB NOT NULL UNIQUE, body BLOB NOT NULL);
CREATE TABLE stamps (path TEXT PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID;
"""
_ERASURE_TABLES = [
    "erasures (erasure INTEGER PRIMARY KEY, erased_at TEXT NOT NULL, finished INTEGER NOT NULL)",
    """tombstones (entry INTEGER PRIMARY KEY, scope TEXT NOT NULL, pieces INTEGER NOT NULL, hash BLOB NOT NULL,
                   places BLOB, seal BLOB NOT NULL)""",
    """fingerprints (fingerprint INTEGER, entry INTEGER, erasure INTEGER NOT NULL, role INTEGER NOT NULL,
                     among INTEGER NOT NULL, PRIMARY KEY (fingerprint, entry)) WITHOUT ROWID""",
]


def make_room_for_erasure(connection: sqlite3.Connection) -> None:
    """Go on to format 2, within the caller's transaction."""
    if connection.execute("PRAGMA user_version").fetchone()[0] == _FIRST_FORMAT:
        for table in _ERASURE_TABLES:
            connection.execute(f"CREATE TABLE {table}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def connect(file: Path) -> sqlite3.Connection:
    """Open a tape, making an empty one if there is none."""
    with plain_errors(file):
        if not file.exists():
            _create(file)
        connection = open_sqlite(file, timeout=60, isolation_level=None, check_same_thread=False)
        [(application, version)] = connection.execute("SELECT * FROM pragma_application_id, pragma_user_version")
        if application != _APPLICATION_ID or version > FORMAT_VERSION:
            connection.close()
            if application != _APPLICATION_ID:
                raise StorageError(f"{file} is not a Cortex tape.")
            raise StorageError(f"{file} has format {version}; this release reads {FORMAT_VERSION}. Upgrade Cortex.")
        # A commit must be on the disk when it returns, on macOS too.
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 4000000"
        )
        connection.execute("PRAGMA cache_size = -16000")  # holds the upper levels of a large tape's b-trees
        return connection


def _create(file: Path) -> None:
    """Build it under another name, so that nobody ever opens half a schema."""
    with FileLock(make_private(file.parent) / "create.lock", mode=0o600):
        if file.exists():
            return
        draft = file.with_suffix(".new")
        for leftover in file.parent.glob(draft.name + "*"):
            leftover.unlink()
        draft.touch(mode=0o600)
        with closing(open_sqlite(draft, isolation_level=None)) as connection:
            connection.executescript(
                f"BEGIN; PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {_FIRST_FORMAT}; {_SCHEMA}"
            )
            connection.execute("INSERT INTO secrets VALUES ('signing key', ?)", [os.urandom(32)])
            connection.execute("COMMIT")
            connection.execute("PRAGMA journal_mode = WAL")
        draft.replace(file)


@contextmanager
def plain_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote a damaged name
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        advice = _ADVICE.get(code, "If it is damaged, restore it from a backup.")
        raise StorageError(f"The tape at {file} cannot be used: {error}. {advice}") from error
