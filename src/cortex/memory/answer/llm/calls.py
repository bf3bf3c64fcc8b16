"""Replies that models have given, so that a long scan resumes and no call is paid for twice."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cortex.folders import make_private
from cortex.memory.lock import LOCK
from cortex.memory.tape import SQL_ERRORS, open_sqlite


class Calls:
    """A cache: when it cannot be read or written, the model is asked again."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, str]:
        with suppress(*SQL_ERRORS, OSError), self._opened() as calls:
            sql = f"SELECT key, reply FROM calls WHERE key IN ({','.join('?' * len(keys))})"
            return dict(calls.execute(sql, keys))
        return {}

    def keep(self, key: bytes, reply: str) -> None:
        with suppress(*SQL_ERRORS, OSError), self._opened() as calls:
            calls.execute("REPLACE INTO calls VALUES (?, ?)", (key, reply))
            calls.execute("DELETE FROM calls WHERE rowid <= last_insert_rowid() - ?", (LOCK.choir.cached_calls,))

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        make_private(self._file.parent)
        with closing(open_sqlite(self._file)) as calls:
            calls.execute("PRAGMA synchronous = OFF")
            calls.execute("CREATE TABLE IF NOT EXISTS calls (key BLOB PRIMARY KEY, reply TEXT NOT NULL)")
            yield calls
