"""Appends to the tape. One process writes at a time, and a file goes on whole or not at all."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import zstandard
from filelock import FileLock, Timeout

from cortex import progress
from cortex.errors import StorageError
from cortex.memory.lock import LOCK
from cortex.memory.tape import database, paragraphs
from cortex.memory.tape.batch import Batch
from cortex.memory.tape.clock import next_stamp
from cortex.memory.tape.document import Document, Label, Unread
from cortex.memory.tape.entries import NOT_STORED, Record, Version, encode_label, scoped_digest, serialise
from cortex.memory.tape.sqlite import SQL_ERRORS
from cortex.memory.tape.store import Tape

_BLOCK_BYTES = 1 << 20  # originals are stored in blocks named by their hash, so a growing log stores its start once
_LOOKED_UP_AT_ONCE = 100


class Busy(StorageError):
    """Another writer holds the tape."""


@contextmanager
def write_lock(folder: Path, wait_seconds: float, name: str = "write") -> Iterator[None]:
    """The operating system releases it when its holder dies, so a killed writer leaves nothing to clean up."""
    lock = FileLock(folder / f"{name}.lock", mode=0o600)
    try:
        try:
            lock.acquire(timeout=min(wait_seconds, 1))
        except Timeout:
            if wait_seconds <= 1:
                raise
            progress.note("Waiting for another write to this memory to finish.")
            lock.acquire(timeout=wait_seconds - 1)
    except Timeout:
        raise Busy(f"Another process is still writing to this memory after {wait_seconds:g} s.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def writing(folder: Path, wait_seconds: float) -> Iterator["Writer"]:
    """Hold the write lock. Whatever has not been committed when the block ends is dropped."""
    with write_lock(folder, wait_seconds), closing(Tape(folder)) as tape, database.plain_errors(tape.file):
        yield Writer(tape)
        # A server keeps the log in being, and SQLite would apply it to a backup that is put in the tape's place.
        with suppress(*SQL_ERRORS):  # the write is safe in the log, and a reader may still need that
            tape.connection.executescript("ROLLBACK; PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE)")


class Writer:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        """Sees this writer's entries once they are flushed, before they are committed."""
        self.on_record: Callable[[Record, Version, int], None] = lambda record, version, position: None
        """Called with each new record as it is appended, so that an index need not read it back."""
        self.uncommitted_bytes = 0
        self._sql = tape.connection
        self._sql.executescript(f"PRAGMA cache_size = -{LOCK.batches.page_cache_bytes >> 10}; BEGIN IMMEDIATE")
        self._batch = Batch(tape)
        tape.keep_signing_key(tape.signing_key())
        self._compress = zstandard.ZstdCompressor(level=1).compress
        self._clock = tape.value("SELECT added_at FROM versions ORDER BY entry DESC LIMIT 1") or ""

    @property
    def size(self) -> int:
        return self._batch.size

    def flush(self) -> None:
        self._batch.flush()

    def commit(self) -> None:
        """Once this returns, everything appended survives a kill or a power cut."""
        self.flush()
        self._sql.execute("COMMIT")
        self._sql.execute("BEGIN IMMEDIATE")
        self.uncommitted_bytes = 0

    def append(self, version: Version, original: bytes = b"", contents: Iterable[Document | Unread] = ()) -> Version:
        """Append a file's new records, then the version that lists all of its records."""
        records, lines = array("Q"), array("Q")
        waiting: list[tuple[Label, list[bytes]]] = []
        unread = list(version.unread)
        matched: int | None = 0  # how much of the original the text has spelled out, while the two are the same
        for content in contents:
            if isinstance(content, Unread):
                unread.append(content)
                continue
            text, label, line = content.text.encode(), content.label, content.line or 0
            if matched is not None:
                matched = matched + len(text) if original.startswith(text, matched) else None
            start = 0
            for record in (cut := paragraphs.cut(text)):
                waiting.append((label, record))
                lines.append(line)
                if record is not cut[-1] and line and not label.extracted:
                    end = start + sum(map(len, record))
                    start, line = end, line + text.count(b"\n", start, end)
                if len(waiting) == _LOOKED_UP_AT_ONCE:
                    self._store_records(version, waiting, records)
        self._store_records(version, waiting, records)
        if any(NOT_STORED in each.cause for each in unread):
            original = b""

        self._clock = next_stamp(self._clock)
        blocks = () if matched == len(original) else tuple(self._store_blocks(version.scope, original))
        version = version._replace(size=len(original), blocks=blocks, unread=tuple(unread), added_at=self._clock)
        self._batch.add_version(version, records, lines)
        self.uncommitted_bytes += len(original) + 1000
        return version

    def set_stamp(self, path: str, stamp: str) -> None:
        self._batch.add_stamp(path, stamp)

    def _store_records(self, version: Version, waiting: list[tuple[Label, list[bytes]]], entries: "array[int]") -> None:
        """Empty `waiting`, and add each record's entry, new or old, to `entries`."""
        batch, scope = self._batch, version.scope
        records = [[encode_label(label), *text] for label, text in waiting]
        serialised = list(map(serialise, records))
        digests = [scoped_digest(scope, stored) for stored in serialised]
        known = batch.entries_of(digests)
        for (label, _), pieces, stored, digest in zip(waiting, records, serialised, digests, strict=True):
            if (entry := known.get(digest)) is None:
                known[digest] = entry = batch.size
                text_bytes = len(stored) - 4 * (1 + len(pieces)) - len(pieces[0])  # less the lengths and the label
                salts = batch.add_record(stored, len(pieces), digest, label.id, text_bytes, scope)
                self.on_record(Record(entry, label, pieces, salts), version, len(entries))
            entries.append(entry)
        waiting.clear()
        batch.flush_if_full()

    def _store_blocks(self, scope: str, original: bytes) -> Iterator[str]:
        for start in range(0, len(original), _BLOCK_BYTES):
            block = original[start : start + _BLOCK_BYTES]
            digest = scoped_digest(scope, block)
            if not self._sql.execute("SELECT 1 FROM blocks WHERE digest = ?", (digest,)).fetchone():
                self._sql.execute("INSERT INTO blocks VALUES (?, ?)", (digest, self._compress(block)))
            yield digest.hex()
