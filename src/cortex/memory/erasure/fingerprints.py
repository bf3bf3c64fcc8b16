"""Keyed fingerprints of what was erased. They are all that is kept of it, and serve only to know it again."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum
from hashlib import blake2b

from cortex.memory.erasure.choosing import keys_holding
from cortex.memory.erasure.history import beside, readable, served_beside
from cortex.memory.erasure.marks import Mark, bare_marks_in, marks_of
from cortex.memory.erasure.needle import Needle, simplified
from cortex.memory.erasure.plan import Plan
from cortex.memory.lock import LOCK
from cortex.memory.tape import IN_SCOPE, Document, Record, Tape

_SECRET = "fingerprint key"


class Role(IntEnum):
    """What it means to meet a fingerprint."""

    SHARED = 0  # text that other records have too. It goes only where it touches text that goes
    OWN = 1  # text of one erased record alone, which counts towards knowing that record
    SOUGHT = 2  # text that holds what `containing` looked for. It goes wherever it is
    EXACT = 3  # a whole document, or a whole file's bytes
    HOME = 4  # the file, and the id, under which the record stood
    BARRED = 5  # the path of a file that was erased whole
    NO_ORIGINAL = 6  # the path or the bytes of a file that held the text outside its records


Row = tuple[int, int, Role, int]
"""A fingerprint, the erased entry, the role, and how many characters of that entry are its own."""


class Printer:
    def __init__(self, tape: Tape) -> None:
        self._keyed = blake2b(key=tape.value("SELECT value FROM secrets WHERE name = :it", it=_SECRET), digest_size=8)

    def __call__(self, text: str) -> int:
        digest = self._keyed.copy()
        digest.update(text.encode(errors="replace"))
        return int.from_bytes(digest.digest(), signed=True)

    def path(self, path: str) -> int:
        return self(f"\0path\0{path}")

    def content(self, sha256: str | None) -> int:
        return self(f"\0bytes\0{sha256}")

    def home(self, path: str, text: Document | Record) -> int:
        return self(f"\0home\0{path}\0{text.label.id}\0{text.label.part}")

    def document(self, text: Document | Record) -> int:
        return self(f"\0document\0{text.label.id}\0{text.label.title}\0{text.label.author}\0{text.text}")


def fingerprints_of(tape: Tape, plan: Plan, needle: Needle | None) -> Iterator[Row]:
    """Read them within the erasure's transaction, before anything is buried."""
    tape.connection.execute("INSERT OR IGNORE INTO secrets VALUES (?, ?)", (_SECRET, os.urandom(32)))
    printer = Printer(tape)
    yield from _of_records(tape, plan, needle, printer)
    for entry, version in plan.versions.items():
        if version.key in plan.whole:
            if version.under:
                yield printer.path(version.path), entry, Role.BARRED, 0
            if version.size and not tape.records_in(entry):  # a scan, say: there is no text to know it by
                yield printer.content(version.sha256), entry, Role.EXACT, 0
        elif entry in plan.originals:
            for fingerprint in printer.path(version.path), printer.content(version.sha256):
                yield fingerprint, entry, Role.NO_ORIGINAL, 0


def covered(spans: Iterable[Mark]) -> int:
    """How many characters lie under any of them."""
    total = reached = 0
    for start, end, _ in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def _of_records(tape: Tape, plan: Plan, needle: Needle | None, printer: Printer) -> Iterator[Row]:
    size = tape.size()
    in_rows = Counter[tuple[int, int]]()
    theirs: set[int] = set()
    for record in readable(tape, plan.records):
        place = tape.last_placement(record.entry, size)
        prints = {printer(mark.text) for mark in marks_of(tape, record, place)}
        theirs |= prints
        if record.label.extracted:  # "country: France" says nothing of one row if another has it, erased or not
            in_rows.update((place.version, each) for each in prints)
    kept = readable(tape, beside(tape, plan.records) | served_beside(tape, plan.records))
    marks_kept = (mark for each in kept for mark in marks_of(tape, each, tape.last_placement(each.entry, size)))
    shared = theirs.intersection(printer(mark.text) for mark in marks_kept)

    for record in readable(tape, plan.records):
        place = tape.last_placement(record.entry, size)
        cuts = plan.cuts.get(record.entry)
        length = sum(end - start for start, end in cuts) if cuts else len(record.text)
        if length < LOCK.erasure.short_characters and plan.versions[place.version].path.startswith("note-"):
            continue  # "PIN: 4711" would be found by trying, and no `add` brings a note back
        marks = [(printer(mark.text), mark) for mark in marks_of(tape, record, place)]
        for start, end, words in bare_marks_in(record.text) if needle else ():
            if needle and needle.is_in(record.text[start:end]):
                yield printer(words), record.entry, Role.SOUGHT, length
        if cuts:  # the rest of it is no secret
            for each, mark in marks:
                if any(start < mark.end and mark.start < end for start, end in cuts):
                    yield each, record.entry, Role.SHARED if each in shared else Role.SOUGHT, length
            continue
        own = {each: mark for each, mark in marks if each not in shared and in_rows[place.version, each] < 2}
        among, sought = covered(own.values()), _sought(record.text, needle, [mark for _, mark in marks])
        # A record of an earlier version was cut elsewhere, and what it shares is the served text on either side.
        is_served = bool(tape.serving(record.entry, size))
        for each, mark in marks:
            role = Role.SOUGHT if mark in sought and each not in shared else Role.OWN if each in own else Role.SHARED
            if is_served or role != Role.SHARED:
                yield each, record.entry, role, among
        yield printer.document(record), record.entry, Role.EXACT, among
        if record.label.id or not record.label.extracted:
            for key in keys_holding(tape, [record.entry]):
                yield printer.home(key.partition(IN_SCOPE)[0], record), record.entry, Role.HOME, among


def _sought(text: str, needle: Needle | None, marks: list[Mark]) -> set[Mark]:
    """The marks that hold the needle, or that lie within it."""
    if not needle:
        return set()
    spelt = {mark: text[mark.start : mark.end] for mark in marks}
    within = (mark for mark in marks if simplified(mark.text) == simplified(spelt[mark]) in needle.text)
    return {*within, *(mark for mark in marks if needle.is_in(spelt[mark]))}
