"""Decides which scope each file of an `add` goes in. Adding a file again never shows it to another scope."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cortex import progress
from cortex.memory.ingest import Intake, path_key
from cortex.memory.tape import IN_SCOPE, Tape, is_inside, path_in


class _Latest(NamedTuple):
    """A file's newest version in one scope."""

    path: str
    scope: str
    entry: int
    gone: bool


def add_paths(intake: Intake, paths: Sequence[Path], exclude: Collection[Path]) -> None:
    """Add in `intake.scope`. Scopes that are not in `intake.visible` have no part in the outcome."""
    served, retired = _standing(intake, paths)
    unscoped = served.pop("", {})
    scoped = {path for files in served.values() for path in files}

    def add_all_but(left: Mapping[str, str | None]) -> None:
        """Each file that is left comes with the reason to report, if any."""

        def is_wanted(path: str) -> bool:
            if reason := left.get(path):
                intake.skipped[reason] += 1
            return path not in left

        intake.add_paths(paths, exclude, is_wanted if left else None)

    if intake.scope:
        left = dict.fromkeys(retired - unscoped.keys(), "retired") | dict.fromkeys(scoped, "in another scope")
        own = served.get(intake.scope, {})
        add_all_but({path: reason for path, reason in left.items() if path not in own})
        # A file that gains a scope moves there. Its earlier versions stay behind, out of that scope's sight.
        for path, entry in unscoped.items():
            if _is_served(intake.tape, path_in(intake.scope, path)):
                intake.withdraw(intake.tape.version(entry))
        return

    # Each file keeps the scopes that it has, and a new file gets none.
    for scope, files in sorted(served.items()):
        intake.scope = scope
        intake.add_paths(paths, exclude, files.__contains__)
    intake.scope, size = "", intake.tape.size()
    elsewhere: dict[str, str | None] = {**dict.fromkeys(retired, "retired"), **dict.fromkeys(scoped)}
    add_all_but({path: reason for path, reason in elsewhere.items() if not _is_served(intake.tape, path)})
    if served and intake.tape.size() > size:
        progress.note(f"Files in {', '.join(sorted(served))} kept their scope. The others have none.")


def count_by_scope(tape: Tape) -> dict[str, int]:
    """How many files and notes each scope serves."""
    return dict(sorted(Counter(each.scope for each in _latest(tape, "", IN_SCOPE) if not each.gone).items()))


def _standing(intake: Intake, paths: Sequence[Path]) -> tuple[dict[str, dict[str, int]], set[str]]:
    """The files served under these paths, by scope, and those retired by a name that has not been added again."""
    served: defaultdict[str, dict[str, int]] = defaultdict(dict)
    retired = set()
    for named in map(path_key, paths):
        # A memory with no scopes should pay next to nothing for them.
        for each in _latest(intake.tape, named, "" if intake.scope else IN_SCOPE):
            if not is_inside(each.path, named) or not (intake.visible is None or each.scope in intake.visible):
                continue
            if not each.gone:
                served[each.scope][each.path] = each.entry
            elif (by_name := intake.tape.version(each.entry).under) and not is_inside(named, by_name):
                retired.add(each.path)
    return served, retired


def _latest(tape: Tape, prefix: str, holding: str) -> Iterator[_Latest]:
    sql = """SELECT path, max(entry), gone FROM versions
             WHERE path >= :prefix AND path < :prefix || char(1114111) AND instr(path, :holding) GROUP BY path"""
    for key, entry, gone in tape.rows(sql, prefix=prefix, holding=holding):
        path, _, scope = key.partition(IN_SCOPE)
        yield _Latest(path, scope, entry, bool(gone))


def _is_served(tape: Tape, key: str) -> bool:
    return tape.latest(key, tape.size()) is not None
