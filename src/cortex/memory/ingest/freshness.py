"""Compares a file that is about to be quoted with what is on the disk now."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Literal, TypeVar

from cortex.errors import StorageError
from cortex.memory.ingest.drives import stamp_of, was_removed
from cortex.memory.ingest.fetch import READERS, file_stamp
from cortex.memory.ingest.intake import Intake
from cortex.memory.ingest.paths import on_disk
from cortex.memory.lock import LOCK
from cortex.memory.tape import Tape, Version

T = TypeVar("T")
FileState = Literal["changed", "deleted"] | None

_HOME = "home:"
_current: ContextVar["_Freshness | None"] = ContextVar("freshness", default=None)


def file_state(version: Version) -> FileState:
    """None if the file is as the tape has it, or if nobody is checking, as in a read of the past."""
    return freshness.state_of(version) if (freshness := _current.get()) else None


def read_fresh(read: Callable[[], T], tape: Tape, take_in: Callable[[list[Version]], bool]) -> T:
    """If a read quotes files that have changed, take them in and read again. A file is taken in only once."""
    taken: set[str] = set()
    for rounds_left in range(LOCK.freshness.rounds, -1, -1):
        token = _current.set(freshness := _Freshness(tape))
        try:
            result = read()
        finally:
            _current.reset(token)
        if not (rounds_left and (stale := [each for key, each in freshness.stale.items() if key not in taken])):
            break
        try:
            if not take_in(stale):
                break
        except (StorageError, OSError):  # it is busy, full or read-only, and the quotes say that they are old
            break
        taken |= freshness.stale.keys()
    return result


def stamp_home(intake: Intake, folder: Path) -> None:
    """Note where the memory is as its files are added. A backup carries that along, and so knows that it is one."""
    intake.set_stamp(_HOME, _hashed(folder))


def is_at_home(tape: Tape, folder: Path) -> bool:
    return stamp_of(tape, "", _HOME) == _hashed(folder)


def _hashed(folder: Path) -> str:
    return sha256(os.fsencode(folder)).hexdigest()  # an erasure would miss a name that was kept here


class _Freshness:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._states: dict[str, FileState] = {}
        self.stale: dict[str, Version] = {}
        """The quoted files that should be read again, by their keys."""

    def state_of(self, version: Version) -> FileState:
        if version.under and version.key not in self._states:
            self._states[version.key] = self._compare(version)
        return self._states.get(version.key)

    def _compare(self, version: Version) -> FileState:
        last_stamp = stamp_of(self._tape, version.scope, version.path)
        # Stamps are not exported, so an imported tape cannot make a question read a file of this machine.
        if last_stamp is None and not stamp_of(self._tape, version.scope, str(Path(version.path).parent)):
            return None
        try:
            status = (file := on_disk(version.path)).lstat()
            if (stamp := file_stamp(status)) and last_stamp in (stamp, stamp + READERS):
                return None
            if not file.is_file() or os.path.realpath(file) != str(file):  # `add` follows no link either
                return "deleted"
            if version.is_partly_erased:  # its digest went with the erased text
                is_same = status.st_mtime < datetime.fromisoformat(version.added_at).timestamp()
            else:
                is_same = version.size in (0, status.st_size) and version.sha256 == (
                    _settled_digest(file, stamp) if stamp else _digest(file)
                )
        except OSError:
            return "deleted" if was_removed(self._tape, version) else None
        if not is_same or (stamp and version.size > LOCK.freshness.restamp_bytes):
            self.stale[version.key] = version
        return None if is_same else "changed"


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return file_digest(stream, sha256).hexdigest()


@lru_cache(maxsize=4096)
def _settled_digest(file: Path, stamp: str) -> str:
    return _digest(file)
