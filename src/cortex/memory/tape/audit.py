"""Re-hashes the whole tape and names whatever is not as it was written."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from cortex import progress
from cortex.errors import StorageError
from cortex.memory.tape import hashing, merkle
from cortex.memory.tape.batch_verify import Stretch
from cortex.memory.tape.side import SideTape
from cortex.memory.tape.store import Tape

_STRETCH = 512  # entries checked together: 8 MB of text at most
_COMPILED_FROM_BYTES = 16 << 20  # of tape. Below this, hashlib is done before numba has loaded
_THREADS = 2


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
    rebuilt: list[str] = field(default_factory=list)
    """The indexes or checksums that were damaged, and have been made again."""


def audit(tape: Tape) -> Audit:
    """This thread reads, and the others hash. More readers would only take turns at the interpreter, row by row."""
    is_large = tape.file.stat().st_size > _COMPILED_FROM_BYTES
    hasher = hashing.hashes if is_large else hashing.plain_hashes
    hasher([], [], [])  # compiles, if it must, where the user sees it
    with tape.snapshot() as frozen, tape.snapshot() as other, ThreadPoolExecutor(_THREADS) as pool:
        size, of_database = frozen.size(), pool.submit(list, _check_database(other))
        damaged: list[Damage] = []
        hashing_now = deque[Future[list[int]]]()
        wrong: list[int] = []
        with progress.task("Re-hashing the tape", size) as advance:
            for start in range(0, size, _STRETCH):
                entries = range(start, min(start + _STRETCH, size))
                for stretch in _stretches(frozen, entries, wrong, damaged):
                    hashing_now.append(pool.submit(stretch.wrong_entries, hasher))
                while len(hashing_now) > 2 * _THREADS:
                    wrong += hashing_now.popleft().result()
                advance(len(entries))
        wrong += (entry for each in hashing_now for entry in each.result())
        if wrong:
            frozen.reconnect()  # outside a transaction, each read gets past a bad page
        damaged = [*(_describe(frozen, entry) for entry in sorted(wrong)), *damaged, *of_database.result()]
        erased = frozen.value("SELECT count(*) FROM tombstones WHERE places IS NULL") if frozen.has_tombstones() else 0
        return Audit(not damaged, size, None if damaged else frozen.root(size).hex(), damaged, erased)


def _stretches(tape: Tape, entries: range, unreadable: list[int], damaged: list[Damage]) -> Iterator[Stretch]:
    """One stretch, or where SQLite cannot read some page, as many as it takes to go round that."""
    try:
        stretch = Stretch(tape, entries)
        for entry, number in list(stretch.wrong_nodes()):
            damaged.append(Damage(f"node {number} of the hash tree does not match the entries under it", entry))
        yield stretch
    except StorageError:
        tape.reconnect()
        tape.rows("BEGIN")
        if len(entries) == 1:
            unreadable += entries
        else:
            for half in entries[: len(entries) // 2], entries[len(entries) // 2 :]:
                yield from _stretches(tape, half, unreadable, damaged)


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
    findings: list[str] = []
    try:
        findings += (row[0] for row in tape.rows("PRAGMA cipher_integrity_check"))  # nothing, unless it is encrypted
        if tape.value("SELECT max(node) >= :end FROM tree", end=merkle.node_number(tape.size())):
            yield Damage("the hash tree covers entries that are missing from the end of the tape")
        findings += (row[0] for row in tape.rows("PRAGMA integrity_check"))
    except StorageError as error:
        findings.append(str(error))
    yield from (Damage(f"the database file is damaged: {finding}") for finding in findings if finding != "ok")
    if findings != ["ok"]:
        tape.reconnect()
    for check in tape.signing_key, SideTape(tape).check:
        try:
            check()
        except StorageError as error:
            yield Damage(str(error))
