"""SQLite with a checksum on every page, which is compared whenever the page is read from the file.

That is SQLite's own cksumvfs. The standard library's binding cannot load it everywhere, so this is APSW.
"""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, cast

import apsw
import apsw.sqlite_extra

_CHECKSUM_BYTES = 8  # cksumvfs acts on a file that reserves exactly this much of each page
SQL_ERRORS = (sqlite3.Error, apsw.Error, UnicodeDecodeError)  # SQLite's message may quote a damaged name


class _Connection(apsw.Connection):
    """With as much of sqlite3's interface as the memory uses, since an encrypted one has that interface."""

    def executescript(self, script: str) -> None:
        self.execute(script).fetchall()

    def __enter__(self) -> "_Connection":
        return self

    def __exit__(self, failure: object = None, *details: object) -> None:  # type: ignore[override]
        if self.in_transaction:
            self.execute("ROLLBACK" if failure else "COMMIT")


def connect(file: Path | str, *, timeout: float = 5, uri: bool = False, **sqlite3_only: Any) -> sqlite3.Connection:
    """A new file gets checksums. No transaction begins by itself, and any thread may use the connection."""
    _load_cksumvfs()
    flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE | apsw.SQLITE_OPEN_URI * uri
    connection = _Connection(str(file), flags, "cksmvfs")
    connection.set_busy_timeout(round(timeout * 1000))
    if not (uri or Path(file).stat().st_size):
        connection.reserve_bytes(reserve=_CHECKSUM_BYTES)
        connection.execute("BEGIN IMMEDIATE; COMMIT")  # the first page announces them, so it must be written first
    return cast(sqlite3.Connection, connection)


def lacks_checksums(connection: sqlite3.Connection) -> bool:
    """Never true of an encrypted file, whose pages have an HMAC."""
    return connection.execute("PRAGMA checksum_verification").fetchall() == [("0",)]


def check_pages(connection: sqlite3.Connection) -> None:
    """Read every page that is in use, and raise at the first that is damaged."""
    if (finding := connection.execute("PRAGMA integrity_check(1)").fetchall()[0][0]) != "ok":
        raise sqlite3.DatabaseError(finding)


def add_checksums(connection: sqlite3.Connection) -> None:
    cast(apsw.Connection, connection).reserve_bytes(reserve=_CHECKSUM_BYTES)
    renew_checksums(connection)


def renew_checksums(connection: sqlite3.Connection) -> None:
    """Write every page again, in one transaction, whatever its checksum was. An encrypted file is left alone."""
    if isinstance(connection, _Connection):
        connection.executescript("PRAGMA checksum_verification = OFF; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def error_code(error: BaseException) -> int:
    """SQLite's extended result code, or 0."""
    return int(getattr(error, "extendedresult", None) or getattr(error, "sqlite_errorcode", 0))


def explained(error: BaseException) -> str:
    """SQLite calls a wrong checksum a "disk I/O error"."""
    return "a page does not match its checksum" if error_code(error) == sqlite3.SQLITE_IOERR_DATA else str(error)


@cache
def _load_cksumvfs() -> None:
    with closing(apsw.Connection(":memory:")) as loader:
        apsw.sqlite_extra.load(loader, "cksumvfs")
