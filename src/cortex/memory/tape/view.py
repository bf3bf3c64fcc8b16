"""What the tape serves at one moment, or the part of that under some paths."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from cortex.memory.tape.entries import Placement, Version
from cortex.memory.tape.store import Tape


@dataclass(frozen=True)
class Unseen:
    """Something that was added and cannot be read: a whole file, or the `parts` of it that are listed."""

    source: str
    cause: str
    parts: tuple[str, ...] = ()


def unseen_in(version: Version) -> Iterator[Unseen]:
    for cause in dict.fromkeys(each.cause for each in version.unread):
        parts = tuple(each.part for each in version.unread if each.cause == cause and each.part)
        yield Unseen(version.source, cause, parts)


def served_under(tape: Tape, path: str, size: int) -> dict[str, int]:
    """The served versions of a file, or of everything in a folder, by path."""
    itself = tape.latest(path, size)
    return tape.served_from(path.rstrip(os.sep) + os.sep, size) | ({} if itself is None else {path: itself})


class View:
    def __init__(self, tape: Tape, size: int | None = None, paths: Sequence[str] | None = None) -> None:
        self.tape = tape
        self.size = tape.size() if size is None else size
        self.is_narrowed = size is not None or paths is not None
        """False when the view is all that is served now."""
        self._paths = paths
        self._versions: dict[int, Version] = {}

    @cached_property
    def only(self) -> set[int] | None:
        """Every record in a narrowed view. Where there is `all_but`, that is far quicker."""
        if self.all_but is not None:
            rows = self.tape.rows("SELECT entry FROM records WHERE +entry < :size", size=self.size)
            return {record for (record,) in rows} - self.all_but
        if self._under_paths is None:
            return None
        sql = "SELECT json_group_array(record) FROM placements WHERE version IN (SELECT value FROM json_each(:them))"
        return set(json.loads(self.tape.value(sql, them=str(sorted(self._under_paths)))))

    @cached_property
    def all_but(self) -> set[int] | None:
        """For a view that is narrowed by time alone, the records before its size that it leaves out."""
        return self.tape.retired(self.size) if self.is_narrowed and self._paths is None else None

    @cached_property
    def _under_paths(self) -> set[int] | None:
        if self._paths is None:
            return None
        return {entry for path in self._paths for entry in served_under(self.tape, path, self.size).values()}

    def places(self, record: int, every: bool = False) -> list[Placement]:
        """Where a record is served, newest first: the first few places, or `every` one."""
        if self._under_paths is None:
            return self.tape.serving(record, self.size, every)
        return [place for place in self.tape.serving(record, self.size, True) if place.version in self._under_paths]

    def version(self, entry: int) -> Version:
        if entry not in self._versions:
            self._versions[entry] = self.tape.version(entry)
        return self._versions[entry]

    def unseen(self) -> list[Unseen]:
        versions = (version for version in self.tape.served_with_unread(self.size) if self._covers(version.path))
        return [unseen for version in versions for unseen in unseen_in(version)]

    def _covers(self, path: str) -> bool:
        return self._paths is None or any(is_inside(path, each) for each in self._paths)


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)
