"""From what the user names, or from a piece of text, to the records and the files that are meant."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from cortex import progress
from cortex.errors import InputError
from cortex.memory.erasure.marks import may_run_on
from cortex.memory.erasure.needle import Needle, simplified
from cortex.memory.ingest import path_key, resolved
from cortex.memory.ingest.formats import HEAD_BYTES
from cortex.memory.tape import IN_SCOPE, Damaged, Label, Record, Tape, Version

_PLACE = re.compile(r"(?P<source>.+?)(?::(?P<line>\d{1,12})|#(?P<part>.+))", re.DOTALL)
_PAGE = 1000


@dataclass
class Choice:
    records: set[int] = field(default_factory=set)
    """Those that were named, or that have the text in their label."""
    holding: set[int] = field(default_factory=set)
    """Records with the text in their own."""
    files: set[str] = field(default_factory=set)
    """By their keys. All of their versions go, with their names."""
    originals: set[int] = field(default_factory=set)
    """Versions that hold the text in their stored copy or their list of unread parts."""


def choose_named(tape: Tape, name: str, choice: Choice) -> None:
    files, records = _files_called(tape, name), tape.records_named(name)
    if files and records:
        raise InputError(f"{name} is both a file and a record. Give the file's whole path, or SOURCE#{name}.")
    if records:
        _check_one_file(tape, name, records)
    elif not files and (place := _PLACE.fullmatch(name)):
        records = [each for key in _files_called(tape, place["source"]) for each in _records_at(tape, key, place)]
    if not (files or records):
        if re.fullmatch(r"r\d{1,16}", name) and tape.is_erased(int(name[1:])):
            raise InputError(f"{name} has been erased already.")
        raise InputError(f"This memory has no record, file or note called {name}. Nothing was erased.")
    choice.files.update(files)
    choice.records.update(records)


def choose_containing(tape: Tape, needle: Needle, choice: Choice) -> None:
    """Look through all that the tape holds, served or not."""
    size, unreadable, in_paths = tape.size(), 0, 0
    with progress.task("Looking for the text", 2 * size) as advance:
        for start in range(0, size, _PAGE):
            sql = "SELECT entry FROM records WHERE entry >= :start AND entry < :end"
            for (entry,) in tape.rows(sql, start=start, end=start + _PAGE):
                try:
                    if _is_in_label((record := tape.record(entry)).label, needle):
                        choice.records.add(entry)
                    choice.holding.update(_holding(tape, record, needle))
                except Damaged:
                    unreadable += 1
            advance(min(_PAGE, size - start))
        originals = _Originals(tape, needle)
        for entry in tape.version_entries(0, size):
            try:
                version = tape.version(entry)
                if version.path.startswith("erased:") or not version.source:  # the second records a scope
                    continue
                if needle.is_in(version.source):
                    choice.files.add(version.key)
                elif originals.hold_it(version):
                    choice.originals.add(entry)
                in_paths += needle.is_in(version.path) and version.key not in choice.files
            except Damaged:
                unreadable += 1
        advance(size)
    if unreadable:
        progress.note(f"{unreadable:,} damaged entries could not be searched. `cortex audit` lists them.")
    if closed := sorted(originals.closed):
        some = ", ".join(closed[:5]) + ", …" * (len(closed) > 5)
        progress.note(f"Parts of {some} are encrypted or cannot be unpacked. To be sure, forget such a file by name.")
    if in_paths:
        progress.note("The text is also in the path to a folder that was added. To erase that, forget the folder.")


def keys_holding(tape: Tape, records: Collection[int]) -> set[str]:
    sql = """SELECT DISTINCT path FROM versions WHERE entry IN (
             SELECT version FROM placements WHERE record IN (SELECT value FROM json_each(:records)))"""
    return {key for (key,) in tape.rows(sql, records=str([*records]))}


def versions_of(tape: Tape, key: str) -> list[int]:
    return [entry for (entry,) in tape.rows("SELECT entry FROM versions WHERE path = :key ORDER BY entry", key=key)]


def keys_under(tape: Tape, path: str) -> set[str]:
    """Of the file at a path, or of all in a folder, in every scope, served or not."""
    sql = "SELECT path FROM versions WHERE path = :path OR (path >= :inside AND path < :inside || char(1114111))"
    return {key for (key,) in tape.rows(sql, path=path, inside=path.rstrip(os.sep) + os.sep)}


def _files_called(tape: Tape, name: str) -> set[str]:
    for path in path_key(resolved(name)), path_key(name):
        if keys := keys_under(tape, path):
            return keys
    sql = """SELECT DISTINCT path FROM versions
             WHERE json_extract(CAST(header AS TEXT), '$.source') = :name AND path NOT LIKE 'erased:%'"""
    keys = {key for (key,) in tape.rows(sql, name=path_key(name))}
    served = {key for key in keys if tape.latest(key, tape.size()) is not None}
    if len(paths := sorted({key.partition(IN_SCOPE)[0] for key in served or keys})) > 1:
        raise InputError(f"{len(paths)} files are called {name}. Choose one: {', '.join(paths[:5])}.")
    return {key for key in keys if key.partition(IN_SCOPE)[0] in paths}


def _check_one_file(tape: Tape, name: str, records: list[int]) -> None:
    """Two tables may both have a row 7, and only one is meant."""
    served = [record for record in records if tape.serving(record, tape.size())]
    homes = [{key.partition(IN_SCOPE)[0] for key in keys_holding(tape, [record])} for record in records]
    served_homes = [home for record, home in zip(records, homes, strict=True) if record in served]
    if not set.intersection(*(served_homes or homes)):
        paths = sorted(set().union(*homes))
        raise InputError(f"{len(paths)} files have a record {name}. Say which, as in {paths[0]}#{name}.")
    records[:] = [record for record, home in zip(records, homes, strict=True) if home & (served_homes or homes)[0]]


def _records_at(tape: Tape, key: str, place: re.Match[str]) -> list[int]:
    """In the file's newest version: at a line, or with an id, on a page or in a member of an archive."""
    places = next(filter(None, (list(tape.placements(entry)) for entry in versions_of(tape, key)[::-1])), [])
    if part := place["part"]:
        labels = {each.record: tape.record(each.record).label for each in places}
        return [
            record
            for record, label in labels.items()
            if part in (label.id, label.page and str(label.page)) or f"{label.part or ''}/".startswith(f"{part}/")
        ]
    line = int(place["line"])
    start = max((each.line for each in places if each.line and each.line <= line), default=0)
    records = [tape.record(each.record) for each in places if each.line == start]
    # Nothing says where a row ends, so only its first line names it: a line beyond it must not erase it.
    reach = sum(record.text.rstrip("\n").count("\n") for record in records if not record.label.extracted)
    return [record.entry for record in records] if line <= start + reach else []


def _is_in_label(label: Label, needle: Needle) -> bool:
    return needle.is_in("\0".join(filter(None, (label.id, label.title, label.author, label.part, label.thread))))


def _holding(tape: Tape, record: Record, needle: Needle) -> Iterator[int]:
    """This record if it holds the text, and the next too if the text lies across the cut between them."""
    if needle.is_in(record.text):
        yield record.entry
    if may_run_on(record):
        reach = 4 * len(needle.text) + 200  # spacing may take more room than in the needle
        sql = """SELECT DISTINCT next.record FROM placements this JOIN placements next
                 ON (next.version, next.position) = (this.version, this.position + 1) WHERE this.record = :it"""
        for (following,) in tape.rows(sql, it=record.entry):
            tail, head = record.text[-reach:], tape.record(following).text[:reach]
            cut = len(simplified(tail))
            if any(start < cut < end for start, end in needle.spans(simplified(tail + head))):
                yield from (record.entry, following)


class _Originals:
    """An original holds more than its text: comments in a page, headers of a mail, members that were passed over."""

    def __init__(self, tape: Tape, needle: Needle) -> None:
        self._tape, self._needle = tape, needle
        self._seen: dict[tuple[str, ...], bool] = {}
        self.closed: set[str] = set()
        """The files that could not be searched in full."""

    def hold_it(self, version: Version) -> bool:
        from cortex.memory.ingest.formats.unpack import is_container, texts_in  # only an erasure needs its libraries

        if self._needle.is_in("\0".join(each.part or "" for each in version.unread)):
            return True
        if not (blocks := version.blocks):
            return False
        # Any other file is taken a block at a time, since the versions of one that grows share most of theirs.
        is_whole = is_container(version.source, self._tape.block(blocks[0], version)[:HEAD_BYTES])
        for stretch in [blocks] if is_whole else (blocks[at : at + 2] for at in range(len(blocks))):
            if stretch not in self._seen:
                first, *rest = (self._tape.block(each, version) for each in stretch)
                content = b"".join([first, *(each if is_whole else each[:HEAD_BYTES] for each in rest)])
                self._seen[stretch] = any(self._is_in(text, version) for text in texts_in(version.source, content))
            if self._seen[stretch]:
                return True
        return False

    def _is_in(self, text: str | None, version: Version) -> bool:
        if text is None:
            self.closed.add(version.source)
        return text is not None and self._needle.is_in(text)
