"""Decides which scope each file of an `add` goes in. Adding a file again never shows it to another scope."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cortex import progress
from cortex.memory.ingest import Intake, path_key
from cortex.memory.tape import IN_SCOPE, Tape, is_inside


class _Latest(NamedTuple):
    """A file's newest version in one scope."""

    path: str
    scope: str
    entry: int
    gone: bool


def add_paths(intake: Intake, paths: Sequence[Path], exclude: Collection[Path]) -> None:
    """Add in `intake.scope`. Scopes that are not in `intake.visible` have no part in the outcome."""
    if not intake.scope and not hasattr(intake, "visible"):
        return intake.add_paths(paths, exclude)
    served, retired = _standing(intake, paths)

    def add(scope: str, reason_to_skip: Callable[[str], str | None]) -> None:
        def is_wanted(path: str) -> bool:
            if reason := reason_to_skip(path):
                intake.skipped[reason] += 1
            return reason is None

        intake.scope = scope
        intake.add_paths(paths, exclude, is_wanted)

    unscoped = served.pop("", {})
    scoped = {path for files in served.values() for path in files}
    if intake.scope:
        own = served.get(intake.scope, {})
        reasons = dict.fromkeys(retired - unscoped.keys(), "retired") | dict.fromkeys(scoped, "in another scope")
        add(intake.scope, lambda path: None if path in own else reasons.get(path))
        # A file that gains a scope moves there. Its earlier versions stay behind, out of that scope's sight.
        for path in unscoped.keys() & _standing(intake, paths)[0].get(intake.scope, {}):
            intake.withdraw(intake.tape.version(unscoped[path]))
    elif scoped or retired:
        # Each file keeps the scopes that it has, and a new file gets none.
        for scope, files in sorted(served.items()):
            intake.scope = scope
            intake.add_paths(paths, exclude, files.__contains__)
        reasons = dict.fromkeys(retired, "retired") | dict.fromkeys(scoped, "")
        before = intake.tape.size()
        add("", lambda path: reasons.get(path) if path in reasons and not _is_served(intake.tape, path) else None)
        if served and intake.tape.size() > before:
            progress.note(f"Files in {', '.join(sorted(served))} kept their scope. The others have none.")
    else:
        intake.add_paths(paths, exclude)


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


def _is_served(tape: Tape, path: str) -> bool:
    return tape.latest(path, tape.size()) is not None
