"""The tape as a stream of entries, each with all that its leaf is computed from."""

import json
import struct
from collections.abc import Collection, Container, Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from cortex.memory.tape import merkle
from cortex.memory.tape.entries import IN_SCOPE, SALT_BYTES, Version, pack_places, salted_hashes, unpack_places
from cortex.memory.tape.store import Tape, damaged
from cortex.verify import entry_hash, leaf_hash, node_hash

MALFORMED = (TypeError, ValueError, LookupError, AttributeError, OverflowError, struct.error)
"""What handling a damaged row leads to."""


class RecordEntry(NamedTuple):
    entry: int
    scope: str
    salts: bytes
    pieces: list[bytes]

    def leaf(self, previous: bytes) -> bytes:
        return entry_hash(previous, len(self.pieces), self.content())

    def content(self) -> bytes:
        return merkle.root_of(salted_hashes(self.salts, self.pieces))

    def tombstone(self) -> "Tombstone":
        return Tombstone(self.entry, self.scope, len(self.pieces), self.content())


class Tombstone(NamedTuple):
    """An erased record. Its salts are gone, so its hash gives no way to test a guess at it."""

    entry: int
    scope: str
    pieces: int
    content: bytes

    def leaf(self, previous: bytes) -> bytes:
        return entry_hash(previous, self.pieces, self.content)

    def seal(self) -> bytes:
        return sha256(self.scope.encode()).digest()[:16]


class VersionEntry(NamedTuple):
    entry: int
    salts: bytes
    header: bytes
    places: list[tuple[int, int | None]]
    """Its records, erased ones included, each with its line."""
    erased_header: bytes | None = None
    """The hash of the header that was erased, if one was. `header` then stands in for it, outside the hashes."""

    def leaf(self, previous: bytes) -> bytes:
        places = leaf_hash(self.salts[SALT_BYTES:] + pack_places(self.places))
        return entry_hash(previous, 2, node_hash(self.header_hash(), places))

    def header_hash(self) -> bytes:
        return self.erased_header or leaf_hash(self.salts[:SALT_BYTES] + self.header)

    def with_stand_in(self, version: Version) -> "VersionEntry":
        """The same leaf, without the header or its salt."""
        salts = bytes(SALT_BYTES) + self.salts[SALT_BYTES:]
        return VersionEntry(self.entry, salts, version.encode(), self.places, self.header_hash())

    def seal(self) -> bytes:
        """Catches damage to what the leaf no longer covers."""
        return sha256(self.salts + self.header).digest()[:16]


class Block(NamedTuple):
    """Part of an original. It is no entry, and comes before the first version that lists it."""

    scope: str
    content: bytes


Entry = RecordEntry | Tombstone | VersionEntry
Item = Entry | Block


def entries_in(tape: Tape, scopes: Collection[str], start: int, end: int) -> list[int]:
    """The numbers of these scopes' entries, in order. No other scope's entry is decoded."""
    within = "entry >= :start AND entry < :end AND {} IN (SELECT value FROM json_each(:scopes))"
    # A version's scope ends its key: see `path_in`.
    of_key = "iif(instr(path, :mark), substr(path, instr(path, :mark) + 2), '')"
    tables = {"records": "scope", "versions": of_key} | ({"tombstones": "scope"} if tape.has_tombstones() else {})
    sql = " UNION ".join(f"SELECT entry FROM {table} WHERE {within.format(scope)}" for table, scope in tables.items())
    rows = tape.rows(f"{sql} ORDER BY 1", start=start, end=end, scopes=json.dumps([*scopes]), mark=IN_SCOPE)
    return [row[0] for row in rows]


def read_entries(tape: Tape, entries: Iterable[int], without_originals: Container[int] = ()) -> Iterator[Item]:
    """Each of these entries, checked against its leaf. Read a `Tape.snapshot`, or an erasure may come between."""
    sent: set[str] = set()
    for number in entries:
        entry = checked_entry(tape, number)
        if isinstance(entry, VersionEntry) and number not in without_originals:
            version = Version.decode(entry.header)
            for digest in version.blocks:
                if digest not in sent:
                    sent.add(digest)
                    yield Block(version.scope, tape.block(digest, version))
        yield entry


def checked_entry(tape: Tape, number: int) -> Entry:
    try:
        entry = stored_entry(tape, number)
        if entry.leaf(tape.leaf_before(number)) == tape.leaf_before(number + 1):
            return entry
    except MALFORMED:
        pass
    raise damaged(f"Entry {number}")


def stored_entry(tape: Tape, number: int) -> Entry:
    if scope := tape.rows("SELECT scope FROM records WHERE entry = :it", it=number):
        record = tape.record(number)
        return RecordEntry(number, scope[0][0], record.salts, record.pieces)
    version = tape.rows("SELECT salts, header FROM versions WHERE entry = :it", it=number)
    if not tape.is_erased(number):
        [(salts, header)] = version
        return VersionEntry(number, salts, header, [place[2:] for place in tape.placements(number)])
    [(_, scope, pieces, kept, places, seal)] = tape.rows("SELECT * FROM tombstones WHERE entry = :it", it=number)
    entry: Tombstone | VersionEntry = Tombstone(number, str(scope), pieces, kept)
    if version:
        entry = VersionEntry(number, version[0][0], version[0][1], unpack_places(places), kept)
    if entry.seal() != seal:
        raise ValueError("a tombstone differs from its seal")
    return entry
