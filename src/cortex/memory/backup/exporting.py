"""Writes a whole memory, as it is at one moment, in the export format."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from typing import BinaryIO

from cortex import progress
from cortex.errors import InputError, StorageError
from cortex.memory.backup import export_format as lines
from cortex.memory.backup.atomic import new_file
from cortex.memory.ingest import resolved
from cortex.memory.tape import (
    Block,
    Item,
    RecordEntry,
    SideTape,
    Storage,
    Tape,
    Tombstone,
    plain_errors,
    read_entries,
)


@dataclass(frozen=True)
class Copied:
    entries: int
    root: str
    bytes: int


def check_plain_text_is_meant(storage: Storage, decrypt: bool) -> None:
    if storage.encrypted and not decrypt:
        raise InputError(
            "This memory is encrypted, and an export is plain text. Add --decrypt (decrypt=True) if that is meant, "
            "or use `cortex backup`, whose copy stays encrypted."
        )


def export(tape: Tape, file: str | os.PathLike[str] | BinaryIO, signing_key: bool) -> Copied:
    if isinstance(file, str | os.PathLike):
        with new_file(resolved(file)) as draft, draft.open("wb") as stream:
            return export(tape, stream, signing_key)
    while True:
        # The side tape first, so that it points to nothing beyond the tape that goes with it.
        erasures, side = tape.erasures(), list(_side_rows(tape))
        with tape.snapshot() as frozen:
            if frozen.erasures() == erasures:
                return _write(frozen, side, file, signing_key)


def _write(tape: Tape, side: list[lines.Row], stream: BinaryIO, signing_key: bool) -> Copied:
    size, seen, written = tape.size(), sha256(), 0
    root = tape.root(size).hex()

    def put(line: lines.Line) -> None:
        nonlocal written
        encoded = line.model_dump_json(exclude_none=True).encode() + b"\n"
        if lines.is_too_large(encoded):
            raise StorageError("An entry is too large for a line of an export. `cortex backup` has no such limit.")
        seen.update(encoded)
        stream.write(encoded)
        written += len(encoded)

    put(lines.Opening(entries=size, root=root))
    with progress.task("Exporting", size) as advance:
        for item in read_entries(tape, range(size)):
            for line in _lines_of(item):
                put(line)
            advance(not isinstance(item, Block))
    for each in chain(_secrets(tape, signing_key), _erasure_rows(tape), side):
        put(each)
    put(lines.Closing(sha256=seen.hexdigest()))
    return Copied(size, root, written)


def _lines_of(item: Item) -> Iterator[lines.Line]:
    if isinstance(item, Block):
        yield lines.BlockLine(scope=item.scope, content=item.content)
    elif isinstance(item, RecordEntry):
        label, *paragraphs = map(bytes.decode, item.pieces)
        yield lines.RecordLine(scope=item.scope, label=label, paragraphs=paragraphs, salts=item.salts)
    elif isinstance(item, Tombstone):
        yield lines.TombstoneLine(scope=item.scope, pieces=item.pieces, content=item.content.hex())
    else:
        for start in range(0, len(item.places), lines.PLACES_IN_A_LINE):
            yield lines.PlacesLine(places=item.places[start : start + lines.PLACES_IN_A_LINE])
        erased = item.erased_header.hex() if item.erased_header else None
        yield lines.VersionLine(header=item.header.decode(), salts=item.salts, erased_header=erased)


def _secrets(tape: Tape, signing_key: bool) -> Iterator[lines.Line]:
    if signing_key:
        yield lines.SecretLine(name="signing key", value=tape.signing_key())
    if key := tape.value("SELECT value FROM secrets WHERE name = 'fingerprint key'"):
        yield lines.SecretLine(name="fingerprint key", value=key)


def _erasure_rows(tape: Tape) -> Iterator[lines.Row]:
    for kind in lines.ERASURE_ROWS if tape.has_tombstones() else ():
        table, columns = lines.table_of(kind)
        with plain_errors(tape.file):
            for row in tape.connection.execute(f"SELECT {', '.join(columns)} FROM {table}"):
                yield kind(**dict(zip(columns, row, strict=True)))


def _side_rows(tape: Tape) -> Iterator[lines.Row]:
    """Partitions first: members that were placed after them belong to no exported partition, and are left out."""
    versions = set()
    for kind in lines.SIDE_ROWS:
        table, columns = lines.table_of(kind)
        for row in SideTape(tape).rows(table, "ORDER BY rowid" if kind in (lines.Members, lines.Gists) else ""):
            if kind is lines.Partitions:
                versions.add(row[0])
            if kind is not lines.Members or row[0] in versions:
                yield kind(**dict(zip(columns, row, strict=True)))
