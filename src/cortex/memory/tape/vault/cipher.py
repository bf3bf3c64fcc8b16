"""SQLite files under SQLCipher: AES-256 and an HMAC on every page, in the write-ahead log too."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlcipher3

from cortex.errors import StorageError
from cortex.memory.tape.storage import sync
from cortex.memory.tape.vault.keys import Key

# The binding copies sqlite3's errors and does not share them. This lets one `except` serve both kinds of memory.
for _name in ("InterfaceError", "DatabaseError", "OperationalError", "IntegrityError", "ProgrammingError"):
    getattr(sqlcipher3, _name).__bases__ += (getattr(sqlite3, _name),)


class _Cursor(sqlcipher3.Cursor):  # type: ignore[misc]
    """If a page that fails its HMAC ends a long value, SQLCipher gives zeros for it, and fails only the next read."""

    def fetchall(self) -> Any:
        return self._checked(super().fetchall())

    def fetchmany(self, *size: int) -> Any:
        return self._checked(super().fetchmany(*size))

    def fetchone(self) -> Any:
        return self._checked(super().fetchone())

    def __next__(self) -> Any:
        return self._checked(super().__next__())

    def _checked(self, fetched: Any) -> Any:
        if fetched and sqlcipher3.Cursor(self.connection).execute("PRAGMA cipher_status").fetchall() != [("1",)]:
            error = sqlite3.DatabaseError("a page does not match its HMAC")
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error
        return fetched


class _Keyed(sqlcipher3.Connection):  # type: ignore[misc]
    def execute(self, sql: str, values: Any = ()) -> Any:
        return _Cursor(self).execute(sql, values)


def connect(key: Key | None, file: Path | str, **options: Any) -> sqlite3.Connection:
    """With no key it opens a plain file, to which an encrypted one can be attached."""
    connection: sqlite3.Connection = sqlcipher3.connect(
        file, factory=_Keyed if key else sqlcipher3.Connection, **options
    )
    connection.execute("PRAGMA cipher_log_level = NONE")  # it would print three lines for each read of a bad page
    if key:
        connection.execute(f'PRAGMA key = "{_literal(key)}"')
    connection.execute("PRAGMA temp_store = MEMORY")  # temporary files are not encrypted
    return connection


def copy(source: sqlite3.Connection, target: Path, key: Key | None) -> None:
    """Write all that `source` holds to a new file under another key, or none, and read that back."""
    _check_pages(source)
    target.touch(mode=0o600, exist_ok=False)
    source.execute("ATTACH ? AS copy KEY ?", (str(target), _literal(key) if key else ""))
    source.execute("PRAGMA copy.journal_mode = OFF")  # a copy that is cut short is thrown away
    for setting in ("auto_vacuum", "application_id", "user_version"):
        [(value,)] = source.execute(f"PRAGMA main.{setting}")
        source.execute(f"PRAGMA copy.{setting} = {value}")
    source.execute("SELECT sqlcipher_export('copy')").fetchall()
    source.execute("DETACH copy")
    with closing(connect(key, target)) as written:
        _check_pages(written)
        if _row_counts(written) != _row_counts(source):
            raise StorageError(f"{target} does not hold what was written to it.")
        written.execute("PRAGMA journal_mode = WAL")
    sync(target)


def _literal(key: Key) -> str:
    """A raw key, which SQLCipher does not stretch again for each connection."""
    return f"x'{key.derive('sqlite').hex()}'"


def _check_pages(connection: sqlite3.Connection) -> None:
    if finding := connection.execute("PRAGMA cipher_integrity_check").fetchone():
        raise sqlite3.DatabaseError(finding[0])


def _row_counts(connection: sqlite3.Connection) -> dict[str, int]:
    tables = connection.execute("SELECT name FROM main.sqlite_schema WHERE type = 'table'").fetchall()
    return {name: connection.execute(f'SELECT count(*) FROM main."{name}"').fetchone()[0] for (name,) in tables}
