"""Re-hashes the whole tape and names whatever is not as it was written."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, cast

import zstandard

from cortex import progress
from cortex.errors import StorageError
from cortex.memory.tape import hashing, merkle
from cortex.memory.tape.entries import GENESIS, SALT_BYTES, Version, decode_label, scoped_digest
from cortex.memory.tape.store import Tape
from cortex.memory.tape.stream import MALFORMED, Tombstone, VersionEntry, stored_entry
from cortex.verify import entry_hash, node_hash

_STRETCH = 1024  # entries checked together: 16 MB of text at most
_COMPILED_FROM_BYTES = 32 << 20  # below this, hashlib is done before numba has loaded
_MOST_THREADS = 4  # more only queue for the interpreter
_BROKEN = (StorageError, MemoryError, zstandard.ZstdError, *MALFORMED)

Roots = Callable[[Sequence[bytes], Sequence[bytes]], list[bytes]]


@dataclass(frozen=True)
class Damage:
    problem: str
    entry: int | None = None
    record_id: str | None = None
    source: str | None = None


@dataclass(frozen=True)
class Audit:
    ok: bool
    entries: int
    root: str | None
    damaged: list[Damage]
    erased: int = 0
    """How many records are tombstones."""


def audit(tape: Tape) -> Audit:
    size = tape.size()
    is_large = tape.file.stat().st_size > _COMPILED_FROM_BYTES // 2  # text is stored at about half its size
    roots = hashing.content_roots if is_large else hashing.plain_content_roots
    roots([], [])  # compiles, if it must, where the user sees it
    stretches = [range(start, min(start + _STRETCH, size)) for start in range(0, size, _STRETCH)]
    with _Readers(tape, min(os.cpu_count() or 1, _MOST_THREADS) if is_large else 1) as readers:
        of_database = readers.submit(readers.run, _check_database)
        checks = [partial(_check_stretch, entries=entries, roots=roots) for entries in stretches]
        damaged: list[Damage] = []
        with progress.task("Re-hashing the tape", size) as advance:
            for entries, found in zip(stretches, readers.map(readers.run, checks), strict=True):
                damaged += found
                advance(len(entries))
        damaged += of_database.result()
    erased = tape.value("SELECT count(*) FROM tombstones WHERE places IS NULL") if tape.has_tombstones() else 0
    return Audit(not damaged, size, None if damaged else tape.root(size).hex(), damaged, erased)


class _Readers(ThreadPoolExecutor):
    """Threads with a connection each. A check is one transaction, so an erasure meanwhile does not look like damage."""

    def __init__(self, tape: Tape, count: int) -> None:
        super().__init__(count)
        self._idle = SimpleQueue[Tape]()
        for _ in range(count):
            self._idle.put(Tape(tape.folder))

    def run(self, check: Callable[[Tape], Iterator[Damage]]) -> list[Damage]:
        tape = self._idle.get()
        try:
            tape.rows("BEGIN")
            return list(check(tape))
        finally:
            tape.connection.rollback()
            self._idle.put(tape)

    def __exit__(self, *exception: object) -> None:
        self.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().close()


def _check_stretch(tape: Tape, entries: range, roots: Roots) -> Iterator[Damage]:
    try:
        stretch = _Stretch(tape, entries)
        intact = {*stretch.intact_records(roots), *stretch.intact_versions(), *stretch.intact_tombstones()}
    except StorageError:  # SQLite cannot read some page: find out which entries lie on it
        if len(entries) == 1:
            yield _describe(tape, entries.start)
            return
        for half in entries[: len(entries) // 2], entries[len(entries) // 2 :]:
            yield from _check_stretch(tape, half, roots)
        return
    for entry in entries:
        if entry not in intact:
            yield _describe(tape, entry)
        for number in stretch.wrong_nodes(entry):
            yield Damage(f"node {number} of the hash tree does not match the entries under it", entry)


class _Stretch:
    """Some entries in a row. Each is chained to the stored leaf before it, so one bad entry condemns no other."""

    def __init__(self, tape: Tape, entries: range) -> None:
        self._tape, self._entries = tape, entries
        low, high = merkle.node_number(max(entries.start - 1, 0)), merkle.node_number(entries.stop)
        self._nodes = dict(tape.rows("SELECT * FROM tree WHERE node >= :low AND node < :high", low=low, high=high))
        self._erased = {row[0] for row in self._rows("tombstones")} if tape.has_tombstones() else set()
        self._places = defaultdict[int, list[Any]](list)
        for version, *place in self._rows("placements", "version"):
            self._places[version].append(place)

    def intact_records(self, roots: Roots) -> Iterator[int]:
        rows = self._rows("records")
        numbers = str(sorted({row[5] for row in rows if isinstance(row[5], int)}))
        sql = "SELECT * FROM packs WHERE pack IN (SELECT value FROM json_each(:numbers))"
        packs, unpack = {}, zstandard.ZstdDecompressor().decompress
        for number, body in self._tape.rows(sql, numbers=numbers):
            with suppress(*_BROKEN):
                packs[number] = unpack(body)
        entries, records, salted = [], [], []
        for entry, digest, record_id, text_bytes, scope, pack, start, length, salts in rows:
            try:
                stored = packs[pack][start : start + length]
                label_start = 4 + 4 * (len(salts) // SALT_BYTES)
                text_start = label_start + int.from_bytes(stored[4:8], "little")
                found = scoped_digest(scope, stored), decode_label(stored[label_start:text_start]).id
            except _BROKEN:
                continue
            if found == (digest, record_id) and len(stored) - text_start == text_bytes and isinstance(salts, bytes):
                entries.append(entry)
                records.append(stored)
                salted.append(salts)
        for entry, salts, root in zip(entries, salted, roots(records, salted), strict=True):
            hashed = partial(entry_hash, pieces=len(salts) // SALT_BYTES, content_root=root)
            if entry not in self._erased and self._is_leaf(entry, hashed):
                yield entry

    def intact_versions(self) -> Iterator[int]:
        for entry, *keys, salts, header in self._rows("versions"):
            with suppress(*_BROKEN):
                version, placed = Version.decode(header), self._places[entry]
                stored = VersionEntry(entry, salts, header, [(record, line) for _, record, line in placed])
                gaps: set[int] = set()
                if entry in self._erased:
                    stored = cast(VersionEntry, stored_entry(self._tape, entry))
                    gaps = {record for record, _ in stored.places if self._tape.is_erased(record)}
                expected = [[position, *place] for position, place in enumerate(stored.places) if place[0] not in gaps]
                if version.blocks:  # otherwise the original is its records, which are checked on their own
                    deque(self._tape.original(entry), maxlen=0)
                if (tuple(keys), placed) == (version.search_keys(), expected) and self._is_leaf(entry, stored.leaf):
                    yield entry

    def intact_tombstones(self) -> Iterator[int]:
        for entry in self._erased:
            with suppress(*_BROKEN):
                stored = stored_entry(self._tape, entry)
                if isinstance(stored, Tombstone) and self._is_leaf(entry, stored.leaf):
                    yield entry

    def wrong_nodes(self, entry: int) -> Iterator[int]:
        """Of the nodes that this entry completed, those that are not the hash of the two below them."""
        if not entry & 1:
            return
        leaf = merkle.node_number(entry)
        for height in range(1, (~entry & (entry + 1)).bit_length()):
            left = self._node(merkle.node_number(entry - (1 << height - 1), height - 1))
            if self._node(leaf + height) != node_hash(left, self._node(leaf + height - 1)):
                yield leaf + height

    def _is_leaf(self, entry: int, hashed_after: Callable[[bytes], bytes]) -> bool:
        previous = self._node(merkle.node_number(entry - 1)) if entry else GENESIS
        return hashed_after(previous) == self._node(merkle.node_number(entry))

    def _node(self, number: int) -> bytes:
        node = self._nodes.get(number) or self._tape.value("SELECT hash FROM tree WHERE node = :it", it=number)
        return node if isinstance(node, bytes) else b""

    def _rows(self, table: str, column: str = "entry") -> list[Any]:
        sql = f"SELECT * FROM {table} WHERE {column} >= :start AND {column} < :stop"
        return self._tape.rows(sql, start=self._entries.start, stop=self._entries.stop)


def _describe(tape: Tape, entry: int) -> Damage:
    is_version, record_id, source = False, None, None
    with suppress(StorageError):
        is_version = bool(tape.rows("SELECT 1 FROM versions WHERE entry = :entry", entry=entry))
        record_id = tape.value("SELECT id FROM records WHERE entry = :entry", entry=entry)
    with suppress(StorageError, IndexError):
        source = tape.version(entry if is_version else tape.last_placement(entry, 2**62).version).source
    if is_version:
        return Damage("a file's description or stored copy does not match its hash", entry, None, source)
    return Damage("a record does not match its hash", entry, str(record_id or f"r{entry}"), source)


def _check_database(tape: Tape) -> Iterator[Damage]:
    """SQLite's own check covers its b-tree indexes, which decide what is served."""
    try:
        if tape.value("SELECT max(node) >= :end FROM tree", end=merkle.node_number(tape.size())):
            yield Damage("the hash tree covers entries that are missing from the end of the tape")
        findings = [row[0] for row in tape.rows("PRAGMA integrity_check")]
    except StorageError as error:
        findings = [str(error)]
    yield from (Damage(f"the database file is damaged: {finding}") for finding in findings if finding != "ok")
