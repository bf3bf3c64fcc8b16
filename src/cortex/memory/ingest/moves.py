"""Finds where new files and folders came from, so that their scope and their retirement move with them."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from cortex.memory.ingest.drives import same_inodes, was_removed
from cortex.memory.lock import LOCK
from cortex.memory.tape import IN_SCOPE, Tape, Version, is_inside

_TWINS = """
    SELECT entry FROM versions WHERE sha256 = :digest AND (:scopes = 'null'
    OR json_extract(CAST(header AS TEXT), '$.scope') IN (SELECT value FROM json_each(:scopes)))
    ORDER BY entry DESC LIMIT :most"""
_NEWEST_BETWEEN = """
    SELECT path, max(entry), gone, has_unread, (SELECT stamp FROM stamps WHERE path = v.path) FROM versions v
    WHERE path BETWEEN :first AND :last GROUP BY path"""


class Newest(NamedTuple):
    """What the tape last said of a path in one scope."""

    entry: int
    gone: bool
    has_unread: bool
    stamp: str | None


class Origin(NamedTuple):
    path: str
    is_certain: bool
    """One file in common may be chance, and so may an inode, which a new folder can take over from a deleted one."""


@dataclass
class Moves:
    files: dict[str, Version] = field(default_factory=dict)
    """By each file's new path, the last that the tape said of its old one."""
    folders: dict[str, Origin] = field(default_factory=dict)
    """Where each moved folder was, outermost first."""

    def retired_as(self, retired: Version, path: str) -> str:
        """What the name by which a file was retired has become, now that the file is at `path`."""
        if is_inside(path, retired.under):
            return retired.under
        origins = ((str(folder), self.folders.get(str(folder))) for folder in PurePath(path).parents)
        return next((folder for folder, origin in origins if origin and origin.path == retired.under), path)


def newest_under(tape: Tape, path: str, scopes: Collection[str] | None) -> dict[str, dict[str, Newest]]:
    """By path, then by scope. One query for a whole folder, in place of several for each file."""
    inside, found = path.rstrip(os.sep) + os.sep, dict[str, dict[str, Newest]]()
    for first, last in (path, path), (inside, inside + "\U0010ffff"):
        for key, *newest in tape.rows(_NEWEST_BETWEEN, first=first, last=last):
            file, _, scope = key.partition(IN_SCOPE)
            if scopes is None or scope in scopes:
                found.setdefault(file, {})[scope] = Newest._make(newest)
    return found


def last_version(tape: Tape, newest: Mapping[str, Newest]) -> Version:
    """A served one, if any scope has one."""
    return tape.version(max(newest.values(), key=lambda each: (not each.gone, each.entry)).entry)


def find_moves(
    tape: Tape,
    files: Mapping[str, str],
    folders: Collection[str],
    digest_of: Callable[[str], bytes | None],
    scopes: Collection[str] | None,
) -> Moves:
    """`files` and `folders` are the new ones. A file is known by its bytes, or by its name in a moved folder."""
    moves = Moves({path: twin for path, file in files.items() if (twin := _twin(tape, digest_of(file), scopes))})
    by_bytes = {pair for path, twin in moves.files.items() for pair in _folders_above(path, twin.path, folders)}
    by_inode = set(same_inodes(tape, folders, scopes))
    held = {old: newest_under(tape, old, scopes) for _, old in by_bytes | by_inode if not os.path.lexists(old)}
    # A folder that was renamed twice came from the place where its files are served, or else from the later one.
    recency = {
        old: max((not each.gone, each.entry) for newest in under.values() for each in newest.values())
        for old, under in held.items()
        if under
    }
    pairs = [pair for pair in by_bytes | by_inode if pair[1] in recency]
    pairs.sort(key=lambda pair: (-len(pair[0]), recency[pair[1]]), reverse=True)
    for new, old in pairs:
        if new in moves.folders:
            continue
        known = {new + path[len(old) :]: newest for path, newest in held[old].items()}
        shared = {path: last_version(tape, known[path]) for path in known.keys() & files.keys()}
        has_bytes = (new, old) in by_bytes
        if has_bytes or (shared and was_removed(tape, next(iter(shared.values())))):
            origin = Origin(old, has_bytes and ((new, old) in by_inode or 2 * len(shared) > len(known)))
            for folder in sorted(each for each in folders if is_inside(each, new)):
                moves.folders.setdefault(folder, origin._replace(path=old + folder[len(new) :]))
            # Where files have swapped their names, the bytes say more. Where many have the same bytes, the name does.
            for path, namesake in shared.items():
                twin = moves.files.get(path, namesake)
                moves.files[path] = namesake if twin.gone or twin.sha256 == namesake.sha256 else twin
    return moves


def _twin(tape: Tape, digest: bytes | None, scopes: Collection[str] | None) -> Version | None:
    """The last word on a file that had these bytes when it left its place."""
    alike = {"digest": digest, "scopes": json.dumps(scopes and list(scopes))}
    for [entry] in tape.rows(_TWINS, **alike, most=LOCK.ingest.twins) if digest else ():
        if (twin := tape.version(entry)).under and was_removed(tape, twin):
            last = last_version(tape, newest_under(tape, twin.path, scopes)[twin.path])
            if last.gone or last.sha256 == twin.sha256:
                return last
    return None


def _folders_above(path: str, former: str, folders: Collection[str]) -> Iterator[tuple[str, str]]:
    """The new folders above a moved file, with those that it lay in, up to the one that was renamed."""
    for new, old in zip(PurePath(path).parents, PurePath(former).parents, strict=False):
        if str(new) not in folders:
            return
        yield str(new), str(old)
        if new.name != old.name:
            return
