"""The SQLite file under the tape: its schema, its format version, and its errors in plain words."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from cortex.errors import StorageError
from cortex.folders import make_private
from cortex.memory.tape.sqlite import SQL_ERRORS, error_code, explained
from cortex.memory.tape.storage import open_sqlite

FORMAT_VERSION = 3  # earlier releases must refuse a tape with page checksums, as they would write without them
PACK_BYTES = 12_000  # small records are compressed together, which takes a third less space and time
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
HAS_TOMBSTONES = "SELECT 1 FROM sqlite_schema WHERE name = 'tombstones'"
_ERASURE_TABLES = [
    "erasures (erasure INTEGER PRIMARY KEY, erased_at TEXT NOT NULL, finished INTEGER NOT NULL)",
    """tombstones (entry INTEGER PRIMARY KEY, scope TEXT NOT NULL, pieces INTEGER NOT NULL, hash BLOB NOT NULL,
                   places BLOB, seal BLOB NOT NULL)""",
    """fingerprints (fingerprint INTEGER, entry INTEGER, erasure INTEGER NOT NULL, role INTEGER NOT NULL,
                     among INTEGER NOT NULL, PRIMARY KEY (fingerprint, entry)) WITHOUT ROWID""",
]


class BadPage(StorageError):
    """A page of the tape does not match its checksum."""


def make_room_for_erasure(connection: sqlite3.Connection) -> None:
    """Add the tables of the first erasure, within the caller's transaction."""
    if not connection.execute(HAS_TOMBSTONES).fetchall():
        for table in _ERASURE_TABLES:
            connection.execute(f"CREATE TABLE {table}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def connect(file: Path, verified: bool = True) -> sqlite3.Connection:
    """Open a tape, making an empty one if there is none. Unless `verified`, page checksums are not compared."""
    with plain_errors(file):
        if not file.exists():
            _create(file)
        connection = open_sqlite(file, timeout=60, check_same_thread=False)
        if not verified:
            connection.executescript("PRAGMA checksum_verification = OFF")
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
        with closing(open_sqlite(draft)) as connection:
            connection.executescript(
                f"BEGIN; PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; {_SCHEMA}"
            )
            connection.execute("INSERT INTO secrets VALUES ('signing key', ?)", [os.urandom(32)])
            connection.execute("COMMIT")
            connection.execute("PRAGMA journal_mode = WAL")
        draft.replace(file)


@contextmanager
def plain_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except SQL_ERRORS as error:
        if (code := error_code(error)) == sqlite3.SQLITE_IOERR_DATA:
            raise BadPage(
                f"The tape at {file} is damaged: {explained(error)}. `cortex audit` says whether anything is lost."
            ) from error
        advice = _ADVICE.get(code & 0xFF, "If it is damaged, restore it from a backup.")
        raise StorageError(f"The tape at {file} cannot be used: {error}. {advice}") from error
