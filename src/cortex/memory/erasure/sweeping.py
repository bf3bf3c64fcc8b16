"""Finishes an erasure: clears all that was made from the text, then the pages that once held it.

The tape notes how far each erasure has come, so any process can finish one that was cut short.
"""

import json
import secrets
import shutil
import sqlite3
import struct
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from enum import IntEnum
from pathlib import Path
from typing import TypeVar

from cortex import progress
from cortex.errors import StorageError
from cortex.folders import user_folder
from cortex.memory.erasure.needle import Needle
from cortex.memory.search import KEY_BITS, mapped_files
from cortex.memory.tape import Busy, SideTape, Storage, Tape, open_sqlite, plain_errors, write_lock

T = TypeVar("T")

_NO_PASSAGE = -1  # takes an erased passage's place, so that the others keep their addresses
_UNDER_LOCKS = ("lexical", "map")  # nobody writes to these while an erasure holds its locks


class Stage(IntEnum):
    BURIED = 0
    CLEARED = 1  # from here on, nothing erased can be served
    SCRUBBED = 2


class Sweeper:
    def __init__(self, tape: Tape, storage: Storage, wait_seconds: float) -> None:
        self.tape, self.wait_seconds = tape, wait_seconds
        self._storage = storage

    def resume(self) -> None:
        """On opening a memory, finish what a killed process left. One that is still at work is left to it."""
        try:
            if self._state()[1] < Stage.SCRUBBED:
                with suppress(Busy), write_lock(self.tape.folder, 0):
                    self.finish(wait_seconds=1)
        except (StorageError, OSError) as error:
            progress.note(f"An erasure may not have been finished: {error}")

    def await_clearing(self) -> int:
        """Return once nothing that was made from erased text is left, with how many erasures there have been."""
        erasures, stage = self._state()
        if stage < Stage.CLEARED:
            with write_lock(self.tape.folder, self.wait_seconds):
                self._clear()
            self.resume()
        return erasures

    def settled(self, work: Callable[[], T]) -> T:
        """Read only once the indexes are clear of erased text. What an erasure overtakes is done again."""
        while True:
            erasures = self.await_clearing()
            try:
                result = work()
                if self.tape.erasures() == erasures:
                    return result
            except Exception:
                if self.tape.erasures() == erasures:
                    raise
            # It may have stored what it read, after the erasure had cleared that place.
            self._clear_derived(keeping=_UNDER_LOCKS)
            self._scrub_side(self.wait_seconds)

    def finish(self, wait_seconds: float) -> None:
        """The caller holds the write lock."""
        self._clear()
        if self._state()[1] < Stage.SCRUBBED:
            with progress.task("Overwriting free pages"):
                self._scrub_side(wait_seconds)
                _scrub(self.tape.file, wait_seconds)
            self._reach(Stage.SCRUBBED)

    def clear_questions(self, needle: Needle) -> None:
        """What a model was asked or has written may hold a text that no record does."""
        side = SideTape(self.tape)
        if gists := [
            (key, model) for key, model, lines in side.gists() if any(needle.is_in(each["text"]) for each in lines)
        ]:
            with side.writing() as sql:
                sql.executemany("DELETE FROM gists WHERE passage = ? AND model = ?", gists)
            self._scrub_side(self.wait_seconds)
        self._clear_derived(keeping=(*_UNDER_LOCKS, "chronicle"))

    def _state(self) -> tuple[int, int]:
        if not self.tape.has_tombstones():
            return 0, Stage.SCRUBBED
        [(count, stage)] = self.tape.rows("SELECT count(*), min(finished) FROM erasures")
        return count, stage if count else Stage.SCRUBBED

    def _reach(self, stage: Stage) -> None:
        with closing(Tape(self.tape.folder)) as own:
            own.rows("UPDATE erasures SET finished = :stage WHERE finished < :stage", stage=int(stage))

    def _clear(self) -> None:
        if self._state()[1] < Stage.CLEARED:
            self._clear_derived(keeping=())
            self._reach(Stage.CLEARED)

    def _clear_derived(self, keeping: Collection[str]) -> None:
        doomed = [each for each in self._storage.index.glob("*") if each.name not in keeping]
        # Which of the disposable memories hold the text is not known, and each is made again when it is needed.
        disposable = (user_folder("cache") / "memories").glob("*")
        doomed += (each for each in disposable if not self.tape.folder.is_relative_to(each.resolve()))
        mapped_files.unmap_all()
        for path in doomed:
            _remove(path)
        self._storage.drop_copies()
        _clear_side(self.tape)

    def _scrub_side(self, wait_seconds: float) -> None:
        if (file := SideTape(self.tape).file).exists():
            _scrub(file, wait_seconds)


def _remove(path: Path) -> None:
    """A link is followed, since whoever moved an index to another disk has the text there."""
    for attempt in reversed(range(20)):
        try:
            with suppress(FileNotFoundError):  # another process is removing it too
                if path.is_dir() and not (path.is_symlink() or path.suffix == ".erased"):
                    path = path.rename(path.with_name(f"{secrets.token_hex(8)}.erased"))  # readers cannot refill it now
            if path.is_dir():
                shutil.rmtree(path.resolve())
            path.unlink(missing_ok=True)
            return
        except OSError as error:  # a reader may be adding a file to it, or removing one
            if not attempt:
                raise StorageError(f"{path} may hold erased text, and cannot be deleted: {error}.") from error
            time.sleep(0.01)


def _clear_side(tape: Tape) -> None:
    side = SideTape(tape)
    if not (tape.has_tombstones() and side.file.exists()):
        return
    erased = {entry for (entry,) in tape.rows("SELECT entry FROM tombstones")}
    with side.writing() as sql:
        keys_by_area: dict[tuple[int, int], list[int]] = {}
        touched = set()
        for row, version, area, packed in sql.execute("SELECT rowid, version, area, keys FROM members").fetchall():
            keys = [key for (key,) in struct.iter_unpack("<q", packed)]
            keys_by_area.setdefault((version, area), []).extend(keys)
            if (left := [_NO_PASSAGE if key >> KEY_BITS in erased else key for key in keys]) != keys:
                touched.add((version, area))
                sql.execute("UPDATE members SET keys = ? WHERE rowid = ?", (struct.pack(f"<{len(left)}q", *left), row))
        # A model was shown a whole community, so its gist may draw on a passage that it does not quote.
        shown_with = {key for area in touched for key in keys_by_area[area]}
        for row, key, lines in sql.execute("SELECT rowid, passage, lines FROM gists").fetchall():
            quoted = {quote[0] for line in json.loads(lines) for quote in line["quotes"]}
            if key in shown_with or not erased.isdisjoint({key >> KEY_BITS, *quoted}):
                sql.execute("DELETE FROM gists WHERE rowid = ?", [row])
        among = "IN (SELECT value FROM json_each(:erased))"
        for table in "ties", "relations":
            touching = f"first >> {KEY_BITS} {among} OR second >> {KEY_BITS} {among}"
            sql.execute(f"DELETE FROM {table} WHERE {touching}", {"erased": str([*erased])})


def _scrub(file: Path, wait_seconds: float) -> None:
    """Rewrite a database from its live rows alone, and empty its write-ahead log."""
    with plain_errors(file), closing(open_sqlite(file, timeout=wait_seconds, isolation_level=None)) as sql:
        sql.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        _empty_log(sql)  # first too, so that a long reader is met before the work and not after it
        sql.execute("VACUUM")
        _empty_log(sql)


def _empty_log(sql: sqlite3.Connection) -> None:
    if sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise Busy(
            "The text is no longer served, but an export, backup or audit is still reading the pages that held it. "
            "The next command on this memory overwrites them."
        )
