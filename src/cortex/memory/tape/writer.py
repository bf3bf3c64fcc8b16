"""Appends to the tape. One process writes at a time, and a file goes on whole or not at all."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import zstandard
from filelock import FileLock, Timeout

from cortex import progress
from cortex.errors import StorageError
from cortex.memory.tape import database, merkle, paragraphs
from cortex.memory.tape.document import Document, Label, Unread
from cortex.memory.tape.entries import (
    SALT_BYTES,
    Placement,
    Record,
    Version,
    encode_label,
    salted_hashes,
    scoped_digest,
    serialise,
    version_pieces,
)
from cortex.memory.tape.store import Tape, timestamp
from cortex.verify import entry_hash

_BLOCK_BYTES = 1 << 20  # originals are stored in blocks named by their hash, so a growing log stores its start once
_PACK_BYTES = 12_000  # small records are compressed together, which takes a third less space and time
_RECORD_WITH_DIGEST = "SELECT entry FROM records WHERE digest = ?"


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


class Writer:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        """Sees this writer's entries before they are committed."""
        self.on_record: Callable[[Record, Version, int], None] = lambda record, version, position: None
        """Called with each new record as it is appended, so that an index need not read it back."""
        self.uncommitted_bytes = 0
        self._pack = bytearray()
        self._packed: dict[bytes, tuple[Any, ...]] = {}  # the rows of the records in it, by digest
        self._nodes: list[tuple[int, bytes]] = []
        self._sql = tape.connection
        self._sql.executescript("PRAGMA cache_size = -16000; BEGIN IMMEDIATE")
        self._compress = zstandard.ZstdCompressor(level=1).compress
        self._frontier = merkle.Frontier(tape.subtree, tape.size())
        self._previous = tape.leaf_before(self.size)
        self._clock = tape.value("SELECT added_at FROM versions ORDER BY entry DESC LIMIT 1") or ""

    @property
    def size(self) -> int:
        return self._frontier.size

    def commit(self) -> None:
        """Once this returns, everything appended survives a kill or a power cut."""
        self._flush()
        self._sql.execute("COMMIT")
        self._sql.execute("BEGIN IMMEDIATE")
        self.uncommitted_bytes = 0

    def append(self, version: Version, original: bytes = b"", contents: Iterable[Document | Unread] = ()) -> Version:
        """Append a file's new records, then the version that lists all of its records."""
        placed: list[tuple[int, int | None]] = []
        unread = list(version.unread)
        matched: int | None = 0  # how much of the original the text has spelled out, while the two are the same
        for content in contents:
            if isinstance(content, Unread):
                unread.append(content)
                continue
            text, line = content.text.encode(), content.line
            matched = matched + len(text) if matched is not None and original.startswith(text, matched) else None
            for record in paragraphs.cut(text):
                placed.append((self._store_record(version, len(placed), content.label, record), line))
                if line and not content.label.extracted:
                    line += b"".join(record).count(b"\n")

        # The clock never runs backwards on the tape, or a date would not name one moment.
        self._clock = max(self._clock, timestamp(datetime.now(UTC)))
        blocks = () if matched == len(original) else tuple(self._store_blocks(version.scope, original))
        version = version._replace(size=len(original), blocks=blocks, unread=tuple(unread), added_at=self._clock)
        self._store_version(version, [Placement(self.size, n, *place) for n, place in enumerate(placed)])
        self.uncommitted_bytes += len(original) + 1000
        return version

    def stamp(self, path: str) -> str | None:
        return self.tape.value("SELECT stamp FROM stamps WHERE path = :path", path=path)  # type: ignore[no-any-return]

    def set_stamp(self, path: str, stamp: str) -> None:
        self._sql.execute("REPLACE INTO stamps VALUES (?, ?)", (path, stamp))

    def _store_record(self, version: Version, position: int, label: Label, text: list[bytes]) -> int:
        pieces = [encode_label(label), *text]
        stored = serialise(pieces)
        digest = scoped_digest(version.scope, stored)
        known = self._packed.get(digest) or self._sql.execute(_RECORD_WITH_DIGEST, (digest,)).fetchone()
        if known:
            return int(known[0])
        entry, salts = self._chain(pieces)
        pack = next(iter(self._packed.values()))[0] if self._packed else entry  # named after its first record
        place = pack, len(self._pack), len(stored)
        self._packed[digest] = (entry, digest, label.id, sum(map(len, text)), version.scope, *place, salts)
        self._pack += stored
        if len(self._pack) >= _PACK_BYTES:
            self._flush()
        self.on_record(Record(entry, label, pieces, salts), version, position)
        return entry

    def _flush(self) -> None:
        if rows := list(self._packed.values()):
            self._sql.execute("INSERT INTO packs VALUES (?, ?)", (rows[0][0], self._compress(self._pack)))
            self._sql.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._sql.executemany("INSERT INTO tree VALUES (?, ?)", self._nodes)
        self._pack, self._packed, self._nodes = bytearray(), {}, []

    def _store_blocks(self, scope: str, original: bytes) -> Iterator[str]:
        for start in range(0, len(original), _BLOCK_BYTES):
            block = original[start : start + _BLOCK_BYTES]
            digest = scoped_digest(scope, block)
            if not self._sql.execute("SELECT 1 FROM blocks WHERE digest = ?", (digest,)).fetchone():
                self._sql.execute("INSERT INTO blocks VALUES (?, ?)", (digest, self._compress(block)))
            yield digest.hex()

    def _store_version(self, version: Version, placements: list[Placement]) -> None:
        header = version.encode()
        entry, salts = self._chain(version_pieces(header, placements))
        self._sql.execute(
            "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (entry, *version.search_keys(), salts, header)
        )
        self._sql.executemany("INSERT INTO placements VALUES (?, ?, ?, ?)", placements)

    def _chain(self, pieces: list[bytes]) -> tuple[int, bytes]:
        """Add the next leaf. Returns its entry number and the salts that it was hashed with."""
        entry, salts = self.size, os.urandom(SALT_BYTES * len(pieces))
        self._previous = entry_hash(self._previous, len(pieces), merkle.root_of(salted_hashes(salts, pieces)))
        self._nodes += self._frontier.append(self._previous)
        return entry, salts
