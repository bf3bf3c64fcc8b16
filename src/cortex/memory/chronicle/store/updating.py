"""Brings the Chronicle up to the tape: folds each record that is new, and takes out each that is no longer served."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock

from cortex import progress
from cortex.errors import StorageError
from cortex.folders import make_private
from cortex.memory.chronicle.store.database import Chronicle, Rows, file_of
from cortex.memory.chronicle.store.fold import Told
from cortex.memory.chronicle.store.sections import sections_of
from cortex.memory.chronicle.store.statements import statements_in
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus
from cortex.memory.search.workers import in_processes
from cortex.memory.tape import SQL_ERRORS, Damaged, Record, Tape

T = TypeVar("T")
Due = tuple[int, int]
"""A record to fold, and the size of the tape that is wholly folded once those before it are."""

_RECIPE = f"{LOCK.chronicle.rules}/{LOCK.chronicle.carried}/3"  # the last is the layout of its rows


def update(corpus: Corpus) -> int:
    """Returns how many records it folded. If it is stopped, the next call goes on from its last batch."""
    return _with_chronicle(corpus, lambda _, folded: folded)


def updated(corpus: Corpus, read: Callable[[Chronicle], T]) -> T:
    """Update it, and read it before anybody else can."""
    return _with_chronicle(corpus, lambda chronicle, _: read(chronicle))


def is_sound(corpus: Corpus) -> bool:
    """Is all of it as it was written? True if there is none, or only one that the next update will discard."""
    if not (file := file_of(corpus)).exists():
        return True
    try:
        with _locked(file), closing(Chronicle(file)) as chronicle:
            if (folded := chronicle.progress()) is None or folded[0] == _RECIPE:
                chronicle.check()
    except SQL_ERRORS:
        return False
    return True


def _locked(file: Path) -> BaseFileLock:
    return FileLock(make_private(file.parent) / "update.lock", mode=0o600)


def _with_chronicle(corpus: Corpus, then: Callable[[Chronicle, int], T]) -> T:
    file, tape = file_of(corpus), corpus.view.tape
    with _locked(file):
        for is_fresh in (False, True):
            try:
                with closing(Chronicle(file)) as chronicle:
                    recipe, size, root = chronicle.progress() or (_RECIPE, 0, tape.root(0))
                    if recipe == _RECIPE and size <= tape.size() and root == tape.root(size):
                        return then(chronicle, _follow(chronicle, corpus, size))
            except SQL_ERRORS as error:
                if is_fresh:
                    raise StorageError(f"The timeline's index at {file} cannot be used: {error}.") from error
            for stale in file.parent.glob(f"{file.name}*"):  # damaged, or made by other rules or from another tape
                stale.unlink()
    raise AssertionError("a new chronicle fits any tape")


def _follow(chronicle: Chronicle, corpus: Corpus, done: int) -> int:
    tape = corpus.view.tape
    if done == (size := tape.size()):
        return 0
    folded = waiting = 0
    due = _due(chronicle, tape, done, size)
    batches = iter(lambda: list(islice(due, LOCK.workers.records)), [])
    with (
        progress.task("Putting the text in time order", size - done) as advance,
        closing(in_processes(_Reader(corpus), corpus, done, batches)) as found,
    ):
        for rows, characters, whole in found:
            chronicle.add(rows)
            folded += 1
            if (waiting := waiting + characters) >= LOCK.chronicle.batch_characters:
                chronicle.commit(_RECIPE, whole, tape.root(whole), is_last=False)
                advance(max(rows.record - done, 0))
                waiting, done = 0, max(rows.record, done)
        chronicle.commit(_RECIPE, size, tape.root(size))
    return folded


def _due(chronicle: Chronicle, tape: Tape, done: int, size: int) -> Iterator[Due]:
    """Each record once, though two files hold it. It runs ahead of the commits, so it cannot ask the chronicle."""
    is_due = bytearray(size)
    for version in tape.version_entries(done, size):
        for record in _settle(chronicle, tape, version, size):
            if not is_due[record]:
                is_due[record] = True
                yield record, done
        done = version + 1


def _settle(chronicle: Chronicle, tape: Tape, version: int, size: int) -> Iterator[int]:
    """Take out what a version of a file retires, and yield what it brings that is served and not folded yet."""
    path = tape.version(version).key
    earlier, is_served = tape.latest(path, version), tape.latest(path, size) == version
    records = set(tape.records_in(version))
    if earlier is not None:
        for record in chronicle.folded(set(tape.records_in(earlier)) - records):
            if not tape.serving(record, size):
                chronicle.remove(record)
        chronicle.note_edit(path, version if is_served else None)
    if is_served:
        yield from sorted(records - chronicle.folded(records))


class _Reader:
    def __init__(self, corpus: Corpus) -> None:
        self._tape = corpus.view.tape

    def __call__(self, batch: list[Due]) -> Iterator[tuple[Rows, int, int]]:
        """Each record's rows and length, with the size that was due with it."""
        for entry, done in batch:
            with suppress(Damaged):  # `audit` reports it
                record = self._tape.record(entry)
                yield _fold(self._tape, record), len(record.text), done


def _fold(tape: Tape, record: Record) -> Rows:
    entry, sections = record.entry, sections_of(record)
    # The file that it first stood in, which no later renaming or order of updates can alter.
    source = tape.first_source(entry) if sections and (record.label.page or not record.label.extracted) else ""
    told = (Told.of(each, entry, part.time) for part in sections for each in statements_in(record, part, source))
    return Rows.of(entry, sections, told)
