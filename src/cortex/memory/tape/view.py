"""What the tape serves at one moment, or the part of that under some paths."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from cortex.memory.tape.entries import Placement, Version
from cortex.memory.tape.store import Tape
from cortex.memory.tape.vouching import vouched_size, vouched_version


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
        now = vouched_size(tape)
        self.size = now if size is None else size
        self._narrowed = size is not None or paths is not None
        self._paths = paths
        self._versions: dict[int, Version] = {}

    @cached_property
    def only(self) -> dict[int, list[Placement]] | None:
        """Every record in a narrowed view, with its places. None when the view is all that is served now."""
        if not self._narrowed:
            return None
        if self._paths is None:
            versions = set(self.tape.served(self.size).values())
        else:
            versions = {entry for path in self._paths for entry in served_under(self.tape, path, self.size).values()}
        places: dict[int, list[Placement]] = {}
        for place in (place for version in sorted(versions, reverse=True) for place in self.tape.placements(version)):
            places.setdefault(place.record, []).append(place)
        return places

    def places(self, record: int, every: bool = False) -> list[Placement]:
        """Where a record is served, newest first: the first few places, or `every` one."""
        if self.only is None:
            return self.tape.serving(record, self.size, every)
        return self.only.get(record, [])

    def version(self, entry: int) -> Version:
        if entry not in self._versions:
            self._versions[entry] = vouched_version(self.tape, entry)
        return self._versions[entry]

    def unseen(self) -> list[Unseen]:
        versions = (version for version in self.tape.served_with_unread(self.size) if self._covers(version.path))
        return [unseen for version in versions for unseen in unseen_in(version)]

    def _covers(self, path: str) -> bool:
        return self._paths is None or any(is_inside(path, each) for each in self._paths)


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)
