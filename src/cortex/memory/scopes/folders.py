"""Which scope each folder or file was given. The tape keeps that outside every scope, under a hash of the path."""

import os
from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple

from cortex.memory.tape import IN_SCOPE, Tape, Version

_PREFIX = "scope:"
RECORDED = Version(_PREFIX, "", gone=True)
"""Once the tape has this, nothing is inferred from its files."""
_GIVEN = """SELECT path, json_extract(CAST(header AS TEXT), '$.under') FROM versions
            WHERE path > :prefix AND path < :prefix || 'g' ORDER BY entry"""
# Earlier releases first put a file in a scope only when it, or a folder around it, was named with that scope.
_IMPLIED = """
    SELECT json_extract(CAST(header AS TEXT), '$.under') AS under,
           json_extract(CAST(header AS TEXT), '$.scope') AS scope FROM versions v
    WHERE entry IN (SELECT entry FROM versions WHERE instr(path, :mark)) AND NOT gone AND under != ''
    AND ifnull((SELECT gone FROM versions WHERE path = v.path AND entry < v.entry ORDER BY entry DESC LIMIT 1), 1)
    GROUP BY under, scope ORDER BY max(entry)"""


class ScopedFolder(NamedTuple):
    path: str
    scopes: list[str]
    """All that it has been given. The last is in force, and "" keeps it out of the scope around it."""


class FolderScopes:
    def __init__(self, tape: Tape, visible: Collection[str] | None = None) -> None:
        self._unwritten: list[Version] = []
        self._given: dict[str, list[str]] = {}
        self._around: dict[str, list[ScopedFolder]] = {}
        for key, scope in tape.rows(_GIVEN, prefix=_PREFIX):
            if visible is None or not scope or scope in visible:
                self._given.setdefault(key, []).append(scope)

    @classmethod
    def implied(cls, tape: Tape) -> "FolderScopes | None":
        """Those of a tape that has no record of them: it has no scopes, or an earlier release wrote it."""
        if tape.latest(_PREFIX, tape.size(), gone=True) is not None:
            return None
        folders = cls(tape)
        for folder, scope in tape.rows(_IMPLIED, mark=IN_SCOPE):
            folders.give(folder, scope)
        return folders

    def __bool__(self) -> bool:
        return bool(self._given)

    def of(self, folder: str) -> list[str]:
        return self._given.get(_key(folder), [])

    def give(self, folder: str, scope: str) -> None:
        self._given.setdefault(_key(folder), []).append(scope)
        self._around.clear()
        self._unwritten.append(Version(_key(folder), "", under=scope, gone=True))

    def take_unwritten(self) -> list[Version]:
        unwritten, self._unwritten = self._unwritten, []
        return unwritten

    def around(self, path: str) -> list[ScopedFolder]:
        """The path and the folders above it, as far as they have a scope, innermost first."""
        if self._given and path not in self._around:
            parent, own = os.path.dirname(path), self.of(path)  # noqa: PTH120  # it is called for every file
            self._around[path] = [ScopedFolder(path, own)] * bool(own) + (self.around(parent) if parent != path else [])
        return self._around.get(path, [])


def _key(folder: str) -> str:
    """No name is kept, so erasing a folder leaves none behind, and does not open it to the scope around it."""
    return _PREFIX + sha256(folder.encode()).hexdigest()
