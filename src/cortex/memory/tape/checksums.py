"""Gives page checksums to tapes that lack them, and renews those that another program's SQLite has left out of date.

Either is done only once an audit has found the contents sound, or a new checksum would hide damage.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from cortex import progress
from cortex.errors import StorageError
from cortex.memory.tape import database, sqlite
from cortex.memory.tape.audit import Audit, audit
from cortex.memory.tape.side import SIDE_FILE
from cortex.memory.tape.storage import open_sqlite
from cortex.memory.tape.store import TAPE_FILE, Tape
from cortex.memory.tape.writer import write_lock


def ensure_checksums(folder: Path, wait_seconds: float) -> None:
    """Call this before opening the tape. If it cannot be done now, the tape is used as it is."""
    if not _unprotected(folder):
        return
    with write_lock(folder, wait_seconds, "checksums"):
        if not (files := _unprotected(folder)):
            return
        Tape(folder, verified=False).close()  # refuses a later format
        try:
            with _alone_in(folder / TAPE_FILE):  # tried first, to spare the audit
                pass
            with closing(Tape(folder, verified=False)) as tape:
                if not audit(tape).ok:
                    raise StorageError("It is damaged, and `cortex audit` lists where.")
            with progress.task("Giving the tape checksums"):
                for file in files:
                    _add_checksums(file)
        except StorageError as error:
            progress.note(f"This memory's pages cannot be given checksums yet. {error}")


def audit_and_renew(tape: Tape) -> Audit:
    """A checksum condemns a whole page. The hashes tell which entries on it are damaged, if any is."""
    with suppress(database.BadPage):
        if (found := audit(tape)).ok:
            return found
    with closing(Tape(tape.folder, verified=False)) as unverified:
        if not (found := audit(unverified)).ok:
            return found
        with database.plain_errors(tape.file):
            sqlite.renew_checksums(unverified.connection)
    tape.reconnect()
    return replace(found, rebuilt=["page checksum"])


def _unprotected(folder: Path) -> list[Path]:
    """The files with no checksums, and the tape if a wrong one on its first page keeps even `audit` from opening it."""
    files = []
    for file in filter(Path.exists, [folder / SIDE_FILE, folder / TAPE_FILE]):
        try:
            with closing(open_sqlite(file)) as sql:
                sql.executescript("SELECT count(*) FROM sqlite_schema")
                if sqlite.lacks_checksums(sql):
                    files.append(file)
        except sqlite.SQL_ERRORS as error:  # whoever reads the file will report it
            if file.name == TAPE_FILE and sqlite.error_code(error) == sqlite3.SQLITE_IOERR_DATA:
                files.append(file)
    return files


def _add_checksums(file: Path) -> None:
    with _alone_in(file) as sql:
        if file.name == TAPE_FILE:
            sql.execute(f"PRAGMA user_version = {database.FORMAT_VERSION}")
        sqlite.add_checksums(sql)


@contextmanager
def _alone_in(file: Path) -> Iterator[sqlite3.Connection]:
    """A connection that was opened before a file had checksums would go on writing without them."""
    with database.plain_errors(file), closing(open_sqlite(file, timeout=0.5)) as sql:
        sql.executescript("PRAGMA checksum_verification = OFF; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; END")
        yield sql
