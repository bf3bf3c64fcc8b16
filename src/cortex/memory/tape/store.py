"""Reads the tape. Only erasure changes what is on it, so its size names a moment, and readers need no locks."""

import sqlite3
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from cortex.errors import InputError, StorageError
from cortex.memory.tape import database, merkle
from cortex.memory.tape.entries import (
    ERASED,
    GENESIS,
    Placement,
    Record,
    StoredRecord,
    Version,
    scoped_digest,
)
from cortex.memory.tape.sqlite import SQL_ERRORS, error_code

TAPE_FILE = "tape.sqlite3"
_UNREPLACED = """v.entry < :size AND NOT EXISTS (
    SELECT 1 FROM versions later WHERE later.path = v.path AND later.entry > v.entry AND later.entry < :size)"""
_REPLACED = """SELECT v.entry FROM versions v JOIN (
    SELECT path, max(entry) AS last FROM versions WHERE +entry < :size GROUP BY path HAVING count(*) > 1) USING (path)
    WHERE v.entry < last"""
_PAGE = 1000
_PLACES = 8  # a licence can be in ten thousand files
unpack = lru_cache(maxsize=16)(zstandard.decompress)  # neighbouring records share a pack


class Holdings(NamedTuple):
    files: int
    records: int
    text_bytes: int
    retired_records: int


def timestamp(moment: datetime) -> str:
    """The tape's spelling of a time, which sorts as text."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


class Tape:
    """A connection that threads may share."""

    file_stamp: tuple[int, ...] = ()
    """It changes when a LiveTape may have become another tape. What is cached about a tape must depend on it."""

    def __init__(self, folder: Path, verified: bool = True) -> None:
        """Unless `verified`, page checksums are not compared. That is only for what has a hash of its own."""
        self.folder, self._verified = folder, verified
        self.file = folder / TAPE_FILE
        self.connection = database.connect(self.file, self._verified)
        self._turn = threading.Lock()

    def close(self) -> None:
        with self._turn:
            self.connection.close()

    def reconnect(self) -> None:
        """After one bad page, a connection to an encrypted tape refuses all the others too."""
        self.connection, spoilt = database.connect(self.file, self._verified), self.connection
        spoilt.close()

    def rows(self, sql: str, **values: Any) -> list[Any]:
        with self._turn:
            try:
                return self.connection.execute(sql, values).fetchall()
            except SQL_ERRORS as error:
                if error_code(error) == sqlite3.SQLITE_CORRUPT and not self.connection.in_transaction:
                    self.reconnect()
                with database.plain_errors(self.file):  # entered only now, to keep it off the hot path
                    raise

    def value(self, sql: str, **values: Any) -> Any:
        rows = self.rows(sql, **values)
        return rows[0][0] if rows else None

    def _unverified_rows(self, sql: str, **values: Any) -> list[Any]:
        """For text that has a digest, so that a bad page costs only the text on it that has changed."""
        with closing(Tape(self.folder, verified=False)) as unverified:
            return unverified.rows(sql, **values)

    @contextmanager
    def snapshot(self) -> Iterator["Tape"]:
        """The tape as it is now, on a connection of its own, whatever is added or erased meanwhile."""
        with closing(Tape(self.folder, self._verified)) as frozen:
            frozen.rows("BEGIN")
            frozen.size()  # the first read fixes what the transaction sees
            yield frozen

    def signing_key(self) -> bytes:
        secrets = dict(self.rows("SELECT * FROM secrets"))
        key = secrets.get("signing key")
        if isinstance(key, bytes) and len(key) == 32:
            digest = sha256(key).digest()
            if secrets.get("signing key's digest", digest) == digest:
                return key
        raise damaged("The signing key")

    def keep_signing_key(self, key: bytes) -> None:
        """Store it, within the caller's transaction, with a digest that shows any damage to it."""
        rows = ("signing key", key), ("signing key's digest", sha256(key).digest())
        self.connection.executemany("INSERT INTO secrets VALUES (?, ?) ON CONFLICT DO UPDATE SET value = ?2", rows)

    # Erasure

    def has_tombstones(self) -> bool:
        return bool(self.rows(database.HAS_TOMBSTONES))

    def erasures(self) -> int:
        """How many erasures there have been. They leave the size and the root as they were."""
        return int(self.value("SELECT count(*) FROM erasures")) if self.has_tombstones() else 0

    def is_erased(self, entry: int) -> bool:
        return self.has_tombstones() and bool(self.rows("SELECT 1 FROM tombstones WHERE entry = :it", it=entry))

    # Moments

    def size(self) -> int:
        """How many entries there are. Every write ends with a version."""
        return int(self.value("SELECT ifnull(max(entry) + 1, 0) FROM versions"))

    # The tree

    def node(self, number: int) -> bytes:
        node = self.value("SELECT hash FROM tree WHERE node = :number", number=number)
        if not isinstance(node, bytes):
            raise damaged(f"Node {number} of the hash tree")
        return node

    def leaf_before(self, entry: int) -> bytes:
        return self.node(merkle.node_number(entry - 1)) if entry else GENESIS

    def subtree(self, start: int, end: int) -> bytes:
        return merkle.stored_root(self.node, start, end)

    def root(self, size: int) -> bytes:
        return self.subtree(0, size) if size else merkle.EMPTY_ROOT

    # Records

    def record(self, entry: int) -> Record:
        sql = "SELECT digest, scope, start, length, salts, body FROM records JOIN packs USING (pack) WHERE entry = :it"
        try:
            try:
                rows = self.rows(sql, it=entry)
            except database.BadPage:
                self.rows("SELECT * FROM records WHERE entry = :it", it=entry)  # the digest does not cover this row
                rows = self._unverified_rows(sql, it=entry)
            [(digest, scope, start, length, salts, pack)] = rows
            stored = unpack(pack)[start : start + length]
            if scoped_digest(scope, stored) == digest:
                return StoredRecord(entry, stored, salts)
        except (ValueError, TypeError, AttributeError, MemoryError, zstandard.ZstdError):
            pass
        raise Erased(f"Record r{entry} was erased.") if self.is_erased(entry) else damaged(f"Record r{entry}")

    def records_named(self, record_id: str) -> list[int]:
        """The records with this `id`, oldest first. Without one of its own, a record is named by its entry."""
        entry = int(record_id[1:]) if record_id[:1] == "r" and record_id[1:].isdecimal() and len(record_id) < 18 else -1
        named = self.rows("SELECT entry FROM records WHERE id = :id ORDER BY entry", id=record_id)
        return [row[0] for row in named or self.rows("SELECT entry FROM records WHERE entry = :entry", entry=entry)]

    def added_at(self, record: int) -> str:
        """When a record first reached the tape: the time of the version that was written with it."""
        return str(self.value("SELECT added_at FROM versions WHERE entry > :it ORDER BY entry LIMIT 1", it=record))

    def first_source(self, record: int) -> str:
        """The name of the file with which a record first reached the tape."""
        return self.version(self.value("SELECT min(version) FROM placements WHERE record = :it", it=record)).source

    # Placements

    def serving(self, record: int, size: int, every: bool = False) -> list[Placement]:
        """The newest few places where a record is served, or `every` one."""
        # The row must agree with the index that led to it, or one changed byte there would name another file.
        rows = self.rows(
            f"""SELECT own.* FROM placements p CROSS JOIN versions v ON v.entry = p.version
                CROSS JOIN placements own ON (own.version, own.position, +own.record) = (p.version, p.position, :record)
                WHERE p.record = :record AND {_UNREPLACED} ORDER BY p.version DESC LIMIT {-1 if every else _PLACES}""",
            record=record,
            size=size,
        )
        return list(map(Placement._make, rows))

    def placements_of(self, record: int, versions: Collection[int]) -> list[Placement]:
        sql = "SELECT * FROM placements WHERE record = :record AND version IN (SELECT value FROM json_each(:versions))"
        return list(map(Placement._make, self.rows(sql, record=record, versions=str(sorted(versions)))))

    def last_placement(self, record: int, size: int) -> Placement:
        sql = "SELECT * FROM placements WHERE record = :record AND version < :size ORDER BY version DESC LIMIT 1"
        return Placement(*self.rows(sql, record=record, size=size)[0])

    def placements(self, version: int, start: int = 0, end: int = 2**62) -> Iterator[Placement]:
        sql = f"""SELECT * FROM placements WHERE version = :version AND position >= :start AND position < :end
                  ORDER BY position LIMIT {_PAGE}"""
        while True:
            rows = self.rows(sql, version=version, start=start, end=end)
            yield from map(Placement._make, rows)
            if len(rows) < _PAGE:
                return
            start = rows[-1][1] + 1

    def first_placements(self, start: int, end: int) -> Iterator[Placement]:
        """Where each record among these entries first stood, in the order of the tape."""
        sql = f"""SELECT p.* FROM records r JOIN placements p ON p.record = r.entry AND (p.version, p.position) = (
                      SELECT version, position FROM placements WHERE record = r.entry ORDER BY 1, 2 LIMIT 1)
                  WHERE r.entry >= :start AND r.entry < :end ORDER BY r.entry LIMIT {_PAGE}"""
        while rows := self.rows(sql, start=start, end=end):
            yield from map(Placement._make, rows)
            start = rows[-1][2] + 1

    def service_changes(self, since: int, size: int) -> dict[int, bool]:
        """The records that may have been retired or brought back between two sizes, and whether each is served."""
        sql = f"""
            SELECT record, EXISTS (SELECT 1 FROM placements p JOIN versions v ON v.entry = p.version
                                   WHERE p.record = touched.record AND {_UNREPLACED})
            FROM (SELECT record FROM placements WHERE version >= :since AND version < :size AND record < :since
                  UNION SELECT p.record FROM versions new JOIN placements p ON p.version = (
                      SELECT max(entry) FROM versions WHERE path = new.path AND entry < new.entry)
                  WHERE new.entry >= :since AND new.entry < :size) touched"""
        return {record: bool(served) for record, served in self.rows(sql, since=since, size=size)}

    def text_bytes(self, start: int, end: int, most: int) -> int:
        """How much text these entries hold. The count stops soon after `most`."""
        sql = f"""SELECT max(entry), sum(text_bytes) FROM (
                  SELECT entry, text_bytes FROM records WHERE entry >= :start AND entry < :end LIMIT {_PAGE})"""
        total = 0
        while total <= most and (row := self.rows(sql, start=start, end=end)[0])[0] is not None:
            start, total = row[0] + 1, total + row[1]
        return total

    def records_in(self, version: int) -> list[int]:
        return [row[0] for row in self.rows("SELECT record FROM placements WHERE version = :it", it=version)]

    # Versions

    def version(self, entry: int) -> Version:
        try:
            return Version.decode(self.value("SELECT header FROM versions WHERE entry = :entry", entry=entry))
        except (ValueError, TypeError, LookupError):
            raise damaged(f"Entry {entry}, a file's description,") from None

    def version_entries(self, start: int, end: int) -> Iterator[int]:
        sql = f"SELECT entry FROM versions WHERE entry >= :start AND entry < :end ORDER BY entry LIMIT {_PAGE}"
        while rows := self.rows(sql, start=start, end=end):
            yield from (row[0] for row in rows)
            start = rows[-1][0] + 1

    def latest(self, path: str, size: int, gone: bool = False) -> int | None:
        """The entry of a path's newest version, if that is served. With `gone`, if that retires it."""
        sql = "SELECT entry, gone FROM versions WHERE path = :path AND entry < :size ORDER BY entry DESC LIMIT 1"
        rows = self.rows(sql, path=path, size=size)
        return rows[0][0] if rows and rows[0][1] == gone else None

    def served(self, size: int, where: str = "1", **values: Any) -> dict[str, int]:
        """The entries of the versions being served, by path."""
        sql = f"SELECT v.path, v.entry FROM versions v WHERE {where} AND NOT v.gone AND {_UNREPLACED}"
        return dict(self.rows(sql, size=size, **values))

    def served_from(self, prefix: str, size: int) -> dict[str, int]:
        return self.served(size, "v.path >= :prefix AND v.path < :prefix || char(1114111)", prefix=prefix)

    def served_as(self, source: str, size: int) -> dict[str, int]:
        return self.served(size, "json_extract(CAST(v.header AS TEXT), '$.source') = :source", source=source)

    def served_with_unread(self, size: int) -> list[Version]:
        unread = "v.entry IN (SELECT entry FROM versions WHERE has_unread)"
        return [self.version(entry) for entry in self.served(size, unread).values()]

    def retired(self, size: int) -> set[int]:
        """The records that were on the tape at this size and not served. The cost is that of the replaced versions."""
        sql = f"""SELECT record FROM (SELECT DISTINCT record FROM placements WHERE version IN ({_REPLACED})) old
                  WHERE NOT EXISTS (SELECT 1 FROM placements p JOIN versions v ON v.entry = p.version
                                    WHERE p.record = old.record AND {_UNREPLACED})"""
        return {record for (record,) in self.rows(sql, size=size)}

    def holdings(self, size: int) -> Holdings:
        """Everything, less what was replaced: most of a large tape is served."""
        files = "SELECT count(*) FROM versions WHERE sha256 NOT NULL AND "
        totals, retired = "SELECT count(*), ifnull(sum(text_bytes), 0) FROM records WHERE ", self.retired(size)
        [(records, text_bytes)] = self.rows(totals + "entry < :size", size=size)
        [(_, retired_bytes)] = self.rows(totals + "entry IN (SELECT value FROM json_each(:it))", it=str([*retired]))
        served = self.value(f"SELECT ({files} +entry < :size) - ({files} entry IN ({_REPLACED}))", size=size)
        return Holdings(served, records - len(retired), text_bytes - retired_bytes, len(retired))

    def original(self, entry: int) -> Iterator[bytes]:
        """A version's original bytes, in pieces. If they are not what was added, the last step raises."""
        version, seen = self.version(entry), sha256()
        if version.is_partly_erased:
            raise InputError(f"The original of {version.source} is no longer kept, since {ERASED}.")
        if cause := version.lacks_original:
            raise InputError(f"{version.source}, or a part of it, {cause}.")
        pieces = (self.block(each, version) for each in version.blocks) if version.blocks else self._bodies(entry)
        for piece in pieces:
            seen.update(piece)
            yield piece
        if seen.hexdigest() != version.sha256:
            raise damaged(f"The stored copy of {version.source}")

    def _bodies(self, version: int) -> Iterator[bytes]:
        return (self.record(placement.record).text.encode() for placement in self.placements(version))

    def block(self, digest: str, of: Version) -> bytes:
        sql = "SELECT body FROM blocks WHERE digest = :digest"
        try:
            rows = self.rows(sql, digest=bytes.fromhex(digest))
        except database.BadPage:
            rows = self._unverified_rows(sql, digest=bytes.fromhex(digest))
        with suppress(IndexError, TypeError, MemoryError, zstandard.ZstdError):
            if scoped_digest(of.scope, block := zstandard.decompress(rows[0][0])).hex() == digest:
                return block
        raise damaged(f"The stored copy of {of.source}")


class Damaged(StorageError):
    """Part of the tape is not what was written."""


class Erased(Damaged):
    """A record that has a tombstone. Whatever passes over damage passes over this too."""


def damaged(what: str) -> Damaged:
    return Damaged(f"{what} is damaged. `cortex audit` lists all damage; restore the tape from a backup.")
