"""Keeps erased text out of what is added later, and lets the rest of the same file in."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from cortex import progress
from cortex.memory.erasure.fingerprints import Printer, Role, covered
from cortex.memory.erasure.history import readable
from cortex.memory.erasure.marks import Mark, bare_marks_in, marks_in
from cortex.memory.erasure.needle import folded
from cortex.memory.erasure.plan import remainder, remainder_digest
from cortex.memory.erasure.trimming import Survivors, is_row, without
from cortex.memory.ingest import Intake
from cortex.memory.lock import LOCK
from cortex.memory.tape import RECORD_BYTES, Document, Tape, Unread, Version

_TUNED = LOCK.erasure
_BATCH = 5000
_NOW = 2**62
_HELD = 50_000  # so few fingerprints are read in a moment, and then most text needs no query
_MET = """SELECT fingerprint, entry, erasure, role, among, scope FROM fingerprints JOIN tombstones USING (entry)
          WHERE fingerprint IN (SELECT value FROM json_each(:prints))"""
_WITH_UNREAD = "SELECT max(entry) FROM versions WHERE has_unread GROUP BY path"

Contents = Iterable[Document | Unread]


class _Met(NamedTuple):
    entry: int
    erasure: int
    role: int
    among: int


@contextmanager
def sifting(intake: Intake, tape: Tape) -> Iterator[None]:
    """Put a sieve before an intake if anything is to be kept out, and tell the user what it caught."""
    if not (tape.has_tombstones() and tape.rows("SELECT 1 FROM fingerprints LIMIT 1")):
        yield
        return
    sieve = Sieve(tape)
    intake.sift = lambda version, content, contents: sieve.sift(version, content, contents, intake.visible)
    yield
    if sieve.caught:
        first, *others = sieve.caught
        numbers = " ".join(f"--allow {number}" for number in sorted(set().union(*sieve.caught.values())))
        # How many erasures there have been is no business of a caller who is limited to some scopes.
        way_back = f" `cortex forget {numbers}` lets it in again." if intake.visible is None else ""
        progress.note(f"Kept erased text out of {first}{f' and {len(others):,} more' * bool(others)}.{way_back}")


class Sieve:
    def __init__(self, tape: Tape) -> None:
        self._tape, self._print = tape, Printer(tape)
        some = {each for (each,) in tape.rows(f"SELECT DISTINCT fingerprint FROM fingerprints LIMIT {_HELD}")}
        self._all = some if len(some) < _HELD else None
        self._has_sought = bool(tape.rows("SELECT 1 FROM fingerprints WHERE role = :it LIMIT 1", it=int(Role.SOUGHT)))
        self._visible: Collection[str] | None = None
        self._erasures: set[int] = set()
        self._survivors = lru_cache(maxsize=1)(self._read_survivors)
        self.caught: dict[str, set[int]] = {}
        """The erasures that applied to each file."""

    def sift(
        self, version: Version, content: bytes, contents: Contents, visible: Collection[str] | None
    ) -> tuple[Version, bytes, Contents] | None:
        """A file without what was erased from it, and then without its original. None if nothing is left."""
        self._visible, self._erasures = visible, set()
        is_served = self._tape.latest(version.key, _NOW) is not None
        # As with `retire`, a file that was erased whole returns if the user names it, and not with its folder.
        is_wanted = is_served or version.under == version.path
        met = self._look_up([self._print.path(version.path), self._print.content(version.sha256)])
        applying = [each for found in met.values() for each in found if each.role != Role.BARRED or not is_wanted]
        self._erasures.update(each.erasure for each in applying)
        contents = [] if any(each.role != Role.NO_ORIGINAL for each in applying) else list(contents)
        kept = [part for each in contents if isinstance(each, Document) for part in self._rest_of(each, version)]
        if not self._erasures:
            return version, content, contents
        self.caught[version.source] = self._erasures
        if not (kept or is_served):  # a served file that has nothing else left must still be replaced
            return None
        unread = (*version.unread, *(each for each in contents if isinstance(each, Unread)))
        version = remainder(version._replace(unread=unread), remainder_digest(kept))
        return version, "".join(each.text for each in kept).encode(), kept

    def _rest_of(self, document: Document, version: Version) -> Iterator[Document]:
        text, label = document.text, document.label
        is_one_row = is_row(label, document.line) and len(text) <= RECORD_BYTES
        # A row that was erased before rows kept their other fields is known by its text alone.
        forms = [document, *[replace(document, text=text.rpartition("\n\n")[0])] * is_one_row]
        exact, home = [*map(self._print.document, forms)], self._print.home(version.path, document)
        named = self._look_up([*exact, home])
        if erasures := {each.erasure for form in exact for each in named.get(form, ())}:
            self._erasures |= erasures
            return
        at_home = {each.entry for each in named.get(home, ())}
        gaps, entries = self._gaps(text, at_home)
        if not gaps:
            yield document
            return
        if is_one_row and (entries & at_home or covered(gaps) > _TUNED.same_share * len(text)):
            return  # a row or a mail goes whole, with its label
        # An erasure saw the text without what earlier ones took, and so a short line had other neighbours.
        while more := self._gaps(_blanked(text, gaps), at_home)[0]:
            gaps = list(_runs([(gap, True) for gap in gaps + more]))
        survivors = self._survivors(version.scope, self._tape.latest(version.key, _NOW))
        spans = [span for start, end, _ in gaps for span in survivors.spare(text, start, end)]
        parts, title = list(without(document, spans)), folded(label.title or "")
        gone = folded(" ".join(text[start:end] for start, end in spans))
        if title and title in gone and not any(title in folded(part.text) for part in parts):
            label = label._replace(title=None)
        yield from (replace(part, label=label) for part in parts)

    def _read_survivors(self, scope: str, served: int | None) -> Survivors:
        """Of a file's served version. A file that has none may be any of the partly erased ones, renamed."""
        tape = self._tape
        entries = [entry for (entry,) in tape.rows(_WITH_UNREAD)] if served is None else [served]
        versions = ((entry, tape.version(entry)) for entry in entries)
        partly_erased = (entry for entry, version in versions if version.is_partly_erased and version.scope == scope)
        return Survivors(readable(tape, {record for entry in partly_erased for record in tape.records_in(entry)}))

    def _gaps(self, text: str, at_home: set[int]) -> tuple[list[Mark], set[int]]:
        """The stretches of a text that repeat erased records, and which records those are."""
        hits = defaultdict[int, list[tuple[Mark, _Met]]](list)
        marks = chain(marks_in(text), bare_marks_in(text) if self._has_sought else ())
        while batch := list(islice(marks, _BATCH)):
            prints = [self._print(words) for _, _, words in batch]
            if met := self._look_up(prints):
                for each, mark in zip(prints, batch, strict=True):
                    for row in met.get(each, ()):
                        hits[row.entry].append((Mark(*mark), row))
        spans: list[tuple[Mark, bool]] = []
        entries = set()
        for entry, found in hits.items():
            own = {mark.text: mark for mark, each in found if each.role != Role.SHARED}
            smaller = min(found[0][1].among, max(len(text), 2 * _TUNED.short_characters))
            if not (own and (entry in at_home or covered(own.values()) > _TUNED.same_share * smaller)):
                found = [(mark, each) for mark, each in found if each.role == Role.SOUGHT]
            if found:
                entries.add(entry)
                self._erasures.add(found[0][1].erasure)
                spans += ((mark, each.role != Role.SHARED) for mark, each in found)
        return list(_runs(spans)), entries

    def _look_up(self, prints: list[int]) -> dict[int, list[_Met]]:
        met: dict[int, list[_Met]] = {}
        if self._all is not None and not (prints := list(self._all.intersection(prints))):
            return met
        for fingerprint, *row, scope in self._tape.rows(_MET, prints=json.dumps(prints)):
            if self._visible is None or scope in self._visible:
                met.setdefault(fingerprint, []).append(_Met(*row))
        return met


def _blanked(text: str, gaps: list[Mark]) -> str:
    pieces, done = list[str](), 0
    for start, end, _ in gaps:
        pieces += text[done:start], " " * (end - start)
        done = end
    return "".join([*pieces, text[done:]])


def _runs(spans: list[tuple[Mark, bool]]) -> Iterator[Mark]:
    """Join spans that touch, and keep the runs in which one at least is flagged."""
    start, end, flagged = 0, -1, False
    for mark, flag in sorted(spans):
        if mark.start > end:
            if flagged:
                yield Mark(start, end, "")
            start, flagged = mark.start, False
        end, flagged = max(end, mark.end), flagged or flag
    if flagged:
        yield Mark(start, end, "")
