"""Lists the files of a folder that belong in a memory: not hidden, not ignored by git, and not outside it."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from cortex.memory.ingest.formats import is_backup
from cortex.memory.tape import is_memory

EXPORT_MARK = ".cortex-export"
"""Marks a folder of copies, which would otherwise go on being served after their originals have changed."""
_ANY_NAME = "\0"  # No file has this name, so only a rule that covers a whole folder matches it.


@dataclass
class Walk:
    files: list[str] = field(default_factory=list)
    """Regular files: each folder's own by name, then its subfolders'."""
    skipped: Counter[str] = field(default_factory=Counter)
    """How many entries were left out, by the reason. A skipped folder counts once."""
    unreadable: list[tuple[Path, str]] = field(default_factory=list)
    """Folders that could not be listed, with the cause. Their files may well still exist."""


def walk(folder: Path, exclude: Collection[Path] = ()) -> Walk:
    """Walk `folder`, leaving out the folders and files in `exclude`.

    No link is followed: its target is either outside the folder, or met under its own name.
    """
    found = Walk()
    root = folder.resolve()
    excluded = {_as_prefix(path.resolve()) for path in exclude}
    pending: list[tuple[Path, str, list[_IgnoreFile], bool]] = [(folder, _as_prefix(root), [], False)]
    while pending:
        here, prefix, ignores, in_repository = pending.pop()
        if prefix in excluded:
            continue
        try:
            with os.scandir(here) as listing:
                entries = {entry.name: entry for entry in listing}
            if here is folder:
                ignores, in_repository = _ignores_at(root)
            elif ".git" in entries:  # Another repository: the outer one's rules stop here.
                ignores, in_repository = [_IgnoreFile(prefix, _rules_in(here, True))], True
            elif ".gitignore" in entries:
                ignores = [_IgnoreFile(prefix, _rules_in(here, in_repository)), *ignores]
        except OSError as error:
            found.unreadable.append((here, error.strerror or str(error)))
            continue
        if EXPORT_MARK in entries and here is not folder:
            found.skipped["exported"] += 1
            continue
        with suppress(OSError):  # A memory's files, this one's or another's, are no documents.
            if "tape" in entries and is_memory(here):
                entries = {name: entry for name, entry in entries.items() if name not in ("tape", "index")}
        subfolders = []
        for name, entry in sorted(entries.items()):
            if reason := _reason_to_skip(entry, entries, prefix, ignores):
                found.skipped[reason] += 1
            elif entry.is_dir():
                subfolders.append((here / name, f"{prefix}{name}/", ignores, in_repository))
            elif f"{prefix}{name}/" not in excluded:
                found.files.append(entry.path)
        pending.extend(reversed(subfolders))
    return found


class _Rule(NamedTuple):
    """A line of a .gitignore file."""

    glob: str
    regex: re.Pattern[str]
    ignores: bool
    anchored: bool
    """It has a slash before its end, so it is about a path and not just a name."""

    def matches(self, path: str, name: str) -> bool:
        subject = path if self.anchored else name
        match = self.regex.search(subject)
        if match is None:
            return False
        if match.lastgroup:  # pathspec also matches what lies below a matching folder. The walk prunes instead.
            return match.end() == len(subject)
        return not (match[0] == subject and subject.endswith("/"))  # "a/**" is what is in a, and not a itself.


class _IgnoreFile:
    def __init__(self, prefix: str, rules: list[_Rule]) -> None:
        self.prefix = prefix
        self.rules = rules
        # Most files match no rule, and two searches say so far sooner than one for each rule.
        self._paths = _any_of(rule.regex.pattern for rule in rules if rule.anchored)
        self._names = _any_of(rule.regex.pattern.removeprefix("^(?:.+/)?") for rule in rules if not rule.anchored)

    def verdict(self, prefix: str, name: str) -> bool | None:
        """Whether the last matching rule ignores this entry. A folder's name ends with a slash."""
        path = prefix[len(self.prefix) :] + name
        if not (self._names.match(name) or self._paths.match(path)):
            return None
        return next((rule.ignores for rule in reversed(self.rules) if rule.matches(path, name)), None)


def _reason_to_skip(
    entry: os.DirEntry[str], beside: Collection[str], prefix: str, ignores: list[_IgnoreFile]
) -> str | None:
    if entry.name.startswith((".", "~$")):  # The second is the lock file of an open Office document.
        return "hidden"
    if entry.is_symlink():
        return "link"
    is_folder = entry.is_dir()
    if not (is_folder or entry.is_file()):
        return "special"
    if not is_folder and is_backup(entry.name, beside):
        return "backup"
    return "ignored" if _is_ignored(prefix, entry.name + "/" * is_folder, ignores) else None


def _is_ignored(prefix: str, name: str, innermost_first: list[_IgnoreFile]) -> bool:
    for ignore in innermost_first:
        if (verdict := ignore.verdict(prefix, name)) is not None:
            return verdict
    return False


def _ignores_at(root: Path) -> tuple[list[_IgnoreFile], bool]:
    """The rules in force in the named folder, less those that would hide all of it, and whether git keeps it."""
    lineage = [root, *root.parents]
    depth = next((depth for depth, folder in enumerate(lineage) if os.path.lexists(folder / ".git")), 0)
    in_repository = os.path.lexists(lineage[depth] / ".git")
    ignores = [_IgnoreFile(_as_prefix(folder), _rules_in(folder, in_repository)) for folder in lineage[: depth + 1]]
    root_is_ignored = any(
        _is_ignored(_as_prefix(folder.parent), f"{folder.name}/", ignores[level + 1 :])
        for level, folder in enumerate(lineage[:depth])
    )
    spared = [_IgnoreFile(each.prefix, list(_sparing(_as_prefix(root), each, root_is_ignored))) for each in ignores]
    return spared, in_repository


def _sparing(root: str, ignore: _IgnoreFile, root_is_ignored: bool) -> Iterator[_Rule]:
    """A "*" that "!*.md" follows chooses among a folder's files. Alone, or with "!.gitkeep", it hides the folder."""
    inside = root[len(ignore.prefix) :]

    def lets_some_in(rule: _Rule) -> bool:
        is_hidden = rule.glob.rstrip("/").rpartition("/")[2].startswith(".")
        return not rule.ignores and not is_hidden and (not rule.anchored or rule.glob.startswith((inside, "*")))

    for at, rule in enumerate(ignore.rules):
        hides_all = rule.ignores and rule.matches(inside + _ANY_NAME, _ANY_NAME)
        if not hides_all or (not root_is_ignored and any(map(lets_some_in, ignore.rules[at + 1 :]))):
            yield rule


def _rules_in(folder: Path, in_repository: bool) -> list[_Rule]:
    file = folder / ".gitignore"
    if file.is_symlink() or not file.is_file():  # Git does not follow a link here either.
        return []
    rules = []
    for line in file.read_text(encoding="utf-8-sig", errors="surrogateescape").split("\n"):
        if (
            line.rstrip() == "/*" and not in_repository
        ):  # An unpacked release keeps its packager's list of what to commit.
            continue
        with suppress(ValueError, re.error):  # Git passes over a malformed rule.
            pattern = GitIgnoreSpecPattern(line)
            if pattern.regex is not None and pattern.include is not None:
                glob = line.rstrip().removeprefix("!")
                rules.append(_Rule(glob.lstrip("/"), pattern.regex, pattern.include, anchored="/" in glob[:-1]))
    return rules


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    """A regex whose `match` succeeds wherever one of the patterns' could."""
    unanchored = (pattern if pattern != "/" else ".*/" for pattern in patterns)  # "*/" compiles to a bare slash.
    return re.compile("|".join(re.sub(r"\(\?P<\w+>", "(?:", pattern) for pattern in unanchored) or "(?!)")


def _as_prefix(folder: Path) -> str:
    return folder.as_posix().removesuffix("/") + "/"
