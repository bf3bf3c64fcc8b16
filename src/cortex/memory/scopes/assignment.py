"""Decides which scope each file of an `add` goes in: that of the innermost folder which was given one."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from cortex import progress
from cortex.memory.ingest import Intake, Origin, in_scopes, path_key
from cortex.memory.scopes.folders import RECORDED, FolderScopes
from cortex.memory.scopes.withheld import withholding
from cortex.memory.tape import IN_SCOPE, Tape, Version, is_inside, served_under


def add_paths(intake: Intake, paths: Sequence[Path], exclude: Collection[Path]) -> None:
    """Give the paths to `intake.scope`, if any. Scopes that are not in `intake.visible` have no part in the outcome."""
    upgrade(intake)
    assignment = _Assignment(intake)
    intake.add_paths([path for path in paths if not intake.scope or assignment.give(path)], exclude, assignment)


def upgrade(intake: Intake) -> None:
    """Record the folders' scopes that an earlier release only implied, and move the files that it misfiled."""
    if (folders := FolderScopes.implied(intake.tape)) is not None and (folders or intake.scope):
        _refile(intake, folders, "")
        intake.record([*folders.take_unwritten(), RECORDED])


def needs_upgrade(tape: Tape) -> bool:
    return (folders := FolderScopes.implied(tape)) is not None and any(_misfiled(tape, folders, "", None))


def count_by_scope(tape: Tape) -> dict[str, int]:
    """How many files and notes each scope serves."""
    return dict(sorted(Counter(scope for _, scope, _, gone in _newest_in_scopes(tape) if not gone).items()))


class _Assignment:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._tape = intake, intake.tape
        self._folders = FolderScopes(intake.tape, intake.visible)

    def give(self, named: Path) -> bool:
        """Refuse what another scope has by that very name, since `add --scope public co/*` names it by accident."""
        path, scope = path_key(named), self._intake.scope
        if (given := self._folders.of(path))[-1:] == [scope]:
            return True
        served = in_scopes(served_under(self._tape, path, self._tape.size()), self._intake.visible)
        holders = {key.partition(IN_SCOPE)[2] for key in served} - {""}
        if named.is_dir():  # it may hold files of a wider folder's scope, and of narrower ones'
            holders.intersection_update(given)
        if holders and scope not in holders:
            self._intake.skipped["in another scope"] += len(served)
            progress.note(f"{named.name} stays in {min(holders)}. To move it to {scope}, retire it and add it again.")
            return False
        self._give(path, scope)
        _refile(self._intake, self._folders, path)
        return True

    def follow(self, moved: Mapping[str, Origin]) -> None:
        for folder, origin in moved.items():
            if not self._folders or self._folders.of(folder):
                continue
            scope = self._scope_at(origin.path)
            if scope != self._scope_at(folder) and self._keeps_scope(folder, origin.path):
                self._give(folder, scope if origin.is_certain else "")
                if not origin.is_certain:
                    old, new = Path(origin.path).name, Path(folder).name
                    progress.note(f"{new} may be the former {old}, so it has no scope until you add it with one.")

    def scopes_of(self, path: str, served: Collection[str], last: Version | None) -> Collection[str]:
        if any(served):
            return served
        # A file that comes back, here or from another place, has the scope that it had. But if that is one of the
        # scopes around it, the innermost decides.
        is_stranger = last and last.scope and all(last.scope not in each.scopes for each in self._folders.around(path))
        if last and is_stranger and self._keeps_scope(path, last.path):
            return [last.scope]
        scope = self._scope_at(path)
        return served if served and scope != self._intake.scope else [scope]

    def _keeps_scope(self, path: str, former: str) -> bool:
        """A move changes the scope only if it leads into another scope's folder, or out of all such folders."""
        if around := self._folders.around(path):
            return not self._folders.of(path) and is_inside(former, around[0].path)
        return bool(self._folders.of(former)) or not self._folders.around(former)

    def _scope_at(self, path: str) -> str:
        return next((each.scopes[-1] for each in self._folders.around(path)), "")

    def _give(self, folder: str, scope: str) -> None:
        self._folders.give(folder, scope)
        self._intake.record(self._folders.take_unwritten())


def _refile(intake: Intake, folders: FolderScopes, under: str) -> None:
    """Move the misfiled files, and withhold their past from the scope that had them."""
    for entry, scope in list(_misfiled(intake.tape, folders, under, intake.visible)):
        if not (version := intake.tape.version(entry)).gone:
            intake.move(entry, scope)
        intake.record([withholding(intake.tape.latest(version.key, intake.tape.size(), gone=True) or entry)])


def _misfiled(
    tape: Tape, folders: FolderScopes, under: str, visible: Collection[str] | None
) -> Iterator[tuple[int, str]]:
    """The entries that have the scope of a wider folder than their own, each with the scope that it belongs in.

    A file that is no longer served also counts if it had a scope that its own folder has since lost.
    """
    for path, scope, entry, gone in _newest_in_scopes(tape, under) if folders else ():
        given = [each.scopes for each in folders.around(path)]
        is_around = (visible is None or scope in visible) and any(scope in each for each in given)
        if is_around and scope not in (given[0][-1:] if gone else given[0]):
            yield entry, given[0][-1]


def _newest_in_scopes(tape: Tape, under: str = "") -> Iterator[tuple[str, str, int, bool]]:
    """Each path that has been in a scope, with that scope, its newest entry there and whether that retires it."""
    sql = """SELECT path, max(entry), gone FROM versions
             WHERE path >= :inside AND path < :inside || char(1114111) AND instr(path, :mark) GROUP BY path"""
    for key, entry, gone in tape.rows(sql, inside=under and under.rstrip(os.sep) + os.sep, mark=IN_SCOPE):
        path, _, scope = key.partition(IN_SCOPE)
        yield path, scope, entry, gone
