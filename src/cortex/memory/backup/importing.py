"""Makes a memory from an export. The export is trusted for nothing: it may be damaged, cut short or hostile."""

import os
import re
from array import array
from collections.abc import Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter, ValidationError

from cortex import progress
from cortex.errors import InputError, StorageError
from cortex.memory import tape
from cortex.memory.backup import export_format as lines
from cortex.memory.backup.atomic import new_folder
from cortex.memory.ingest import resolved
from cortex.memory.tape import Block, Label, RecordEntry, Replay, SideTape, Tombstone, Version, VersionEntry
from cortex.settings import Settings

_LABEL, _VERSION = TypeAdapter(Label), TypeAdapter(Version)
_GIST_LINES = TypeAdapter(list[lines.GistLine])
_WRONG_MONTH = re.compile(r"\d{4}-(?:1[3-9]|[2-9]\d)")
_OPENING_BYTES = 1000
_BYTES_A_PLACE = 32  # of the largest file allowed. It bounds the memory that one version's list takes
_FINISHED = 2  # an export holds nothing that an erasure has yet to sweep up


def import_memory(
    file: str | os.PathLike[str] | BinaryIO, folder: Path, settings: Settings, passphrase: str | None
) -> None:
    if isinstance(file, str | os.PathLike):
        if not resolved(file).exists() or resolved(file).is_dir():
            raise InputError(f"{file} is not a file. A backup needs no import: it is a memory as it stands.")
        with resolved(file).open("rb") as stream:
            return import_memory(stream, folder, settings, passphrase)
    reader = _Reader(file)
    with (
        new_folder(folder) as draft,
        closing(tape.open_storage(draft, settings, passphrase)) as storage,
        tape.replaying(storage.tape, wait_seconds=0) as replay,
    ):
        builder = _Builder(replay, reader.opening, settings.memory.max_file_mb)
        try:
            with progress.task("Importing", reader.opening.entries) as advance:
                for line in reader:
                    builder.take(line)
                    advance(isinstance(line, lines.RecordLine | lines.TombstoneLine | lines.VersionLine))
            builder.finish()
        except (*tape.MALFORMED, RecursionError) as error:
            problem = f"The export is damaged at line {reader.number:,}: {_cause(error)}."
            raise InputError(f"{problem} Nothing was imported.") from None
    return None


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors(include_input=False)[0]
        return " ".join([*map(str, first["loc"][1:2]), first["msg"].lower()])[:200]
    return str(error)[:200]


class _Reader:
    """The lines between the opening and the closing. It ends only if none of them was changed or lost."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.number = stream, 1
        first = stream.readline(_OPENING_BYTES)
        self._seen = sha256(first)
        if not (found := re.match(rb'\{"kind": ?"cortex-export", ?"format": ?(\d+)', first)):
            raise InputError("That is not a Cortex export. If it is compressed, unpack it into `cortex import -`.")
        if int(found[1]) > lines.FORMAT:
            raise InputError(
                f"The export has format {int(found[1])}; this release reads {lines.FORMAT}. Upgrade Cortex."
            )
        try:
            self.opening = lines.Opening.model_validate_json(first)
        except ValidationError:
            raise InputError("The export is damaged at line 1. Nothing was imported.") from None

    def __iter__(self) -> Iterator[lines.Line]:
        while True:
            self.number += 1
            encoded = self._stream.readline(lines.LINE_BYTES + 1)
            _require(not lines.is_too_large(encoded), "it is larger than a line may be")
            _require(encoded.endswith(b"\n"), "it is cut short")
            if isinstance(line := lines.ANY_LINE.validate_json(encoded), lines.Closing):
                _require(line.sha256 == self._seen.hexdigest(), "the lines before it do not match its checksum")
                _require(not self._stream.read(1), "something follows the last line")
                return
            self._seen.update(encoded)
            yield line


class _Builder:
    """Lets nothing onto the tape that a writer could not have put there."""

    def __init__(self, replay: Replay, opening: lines.Opening, max_file_mb: int) -> None:
        self._replay, self._opening, self._max_file_mb = replay, opening, max_file_mb
        self._sql = replay.tape.connection
        self._scopes: dict[str, int] = {}
        self._scope_of, self._length_of = array("i"), array("i")  # by entry. -1 is a version's, and a tombstone's
        self._places: list[tuple[int, int | None]] = []
        self._unplaced: set[int] = set()
        self._side: list[lines.Row] = []

    def take(self, line: lines.Line) -> None:
        if isinstance(line, lines.RecordLine):
            self._record(line)
        elif isinstance(line, lines.TombstoneLine):
            self._append(Tombstone(self._replay.size, line.scope, line.pieces, bytes.fromhex(line.content)), -1)
        elif isinstance(line, lines.PlacesLine):
            self._places += line.places
            self._check_size(len(self._places) * _BYTES_A_PLACE)
        elif isinstance(line, lines.VersionLine):
            self._version(line)
        elif isinstance(line, lines.BlockLine):
            self._replay.append(Block(line.scope, line.content))
        elif isinstance(line, lines.SecretLine):
            if line.name == "signing key":
                self._replay.tape.keep_signing_key(line.value)
            else:
                self._sql.execute("REPLACE INTO secrets VALUES (?, ?)", (line.name, line.value))
        elif isinstance(line, lines.Row):
            self._row(line)

    def finish(self) -> None:
        made = self._replay.tape
        _require(not (self._unplaced or self._places), "the last entry is not a file's description")
        _require(self._replay.size == self._opening.entries, "entries are missing")
        self._replay.commit()
        _require(made.root(made.size()).hex() == self._opening.root, "its entries do not give its root")
        if made.has_tombstones() and made.rows("SELECT 1 FROM fingerprints LIMIT 1"):
            _require(made.rows("SELECT 1 FROM secrets WHERE name = 'fingerprint key'"), "a key is missing")
        if self._side:
            with SideTape(made).writing() as sql:
                for row in self._side:
                    sql.execute(*_insertion(row))
        for damage in tape.audit(made).damaged:
            raise ValueError(": ".join(filter(None, [damage.source, damage.problem])))

    def _record(self, line: lines.RecordLine) -> None:
        pieces = [line.label.encode(), *map(str.encode, line.paragraphs)]
        label, length = _LABEL.validate_python(tape.decode_label(pieces[0]), strict=True), sum(map(len, pieces[1:]))
        _require(not _WRONG_MONTH.match(label.time or ""), "a label's time is no date")
        _require(all(pieces) and length <= tape.RECORD_BYTES, "a record is empty or too long")
        _require(len(line.salts) == tape.SALT_BYTES * len(pieces), "a record has the wrong number of salts")
        self._append(RecordEntry(self._replay.size, line.scope, line.salts, pieces), length)

    def _version(self, line: lines.VersionLine) -> None:
        version = _VERSION.validate_python(Version.decode(header := line.header.encode()), strict=True)
        _require(
            all(isinstance(each.cause, str) and isinstance(each.part, str | None) for each in version.unread),
            "an unread part is malformed",
        )
        records, scope = [record for record, _ in self._places], self._scopes.get(version.scope)
        _require(
            all(each < self._replay.size and self._scope_of[each] == scope for each in records),
            "a file lists what is not its record",
        )
        _require(self._unplaced.issubset(records), "a record is in no file")
        lengths = [self._length_of[record] for record in records]
        _require(line.erased_header or -1 not in lengths, "a file that is whole lists an erased record")
        self._check_size(max(version.size, (len(version.blocks) - 1) * lines.BLOCK_BYTES))
        if not (version.blocks or version.lacks_original or line.erased_header):  # its records are its original
            _require(sum(lengths) == version.size, "a file's size is not that of its records")
        erased = bytes.fromhex(line.erased_header) if line.erased_header else None
        self._append(VersionEntry(self._replay.size, line.salts, header, self._places, erased), -1)
        self._places, self._unplaced = [], set()

    def _append(self, entry: RecordEntry | Tombstone | VersionEntry, length: int) -> None:
        _require(entry.entry < self._opening.entries, "there are more entries than the first line says")
        if isinstance(entry, VersionEntry):
            self._scope_of.append(-1)
        else:
            self._scope_of.append(self._scopes.setdefault(entry.scope, len(self._scopes)))
            self._unplaced.add(entry.entry)
        self._length_of.append(length)
        self._replay.append(entry)

    def _row(self, row: lines.Row) -> None:
        if type(row) in lines.ERASURE_ROWS:
            tape.make_room_for_erasure(self._sql)
            self._sql.execute(*_insertion(row, **({"finished": _FINISHED} if isinstance(row, lines.Erasures) else {})))
            return
        if isinstance(row, lines.Members):
            _require(not len(row.keys) % 8, "a list of passages is cut short")
        elif isinstance(row, lines.Gists):
            _GIST_LINES.validate_json(row.lines)
        self._side.append(row)

    def _check_size(self, size: int) -> None:
        if size > self._max_file_mb << 20:
            limit = f"{self._max_file_mb:,} MB (the setting memory.max_file_mb)"
            raise StorageError(f"The export holds a file larger than {limit}. Nothing was imported.")


def _insertion(row: lines.Row, **more: int) -> tuple[str, dict[str, object]]:
    values = row.model_dump(exclude={"kind"}) | more
    return f"REPLACE INTO {row.kind} ({', '.join(values)}) VALUES (:{', :'.join(values)})", values


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
