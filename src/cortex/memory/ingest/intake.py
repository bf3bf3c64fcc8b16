"""Brings the tape up to date with files and folders: what is new, changed, renamed or gone."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cortex import progress
from cortex.errors import InputError
from cortex.memory.ingest import formats
from cortex.memory.ingest.drives import stamp_folders, was_removed
from cortex.memory.ingest.fetch import Opened, fetch
from cortex.memory.ingest.paths import in_scopes, path_key, resolved, served_by_name
from cortex.memory.ingest.walk import Walk, walk
from cortex.memory.lock import LOCK
from cortex.memory.tape import (
    IN_SCOPE,
    TAPE_FILE,
    Document,
    Unread,
    Unseen,
    Version,
    Writer,
    is_inside,
    path_in,
    served_under,
    unseen_in,
)

Contents = Iterable[Document | Unread]
Sift = Callable[[Version, bytes, Contents], tuple[Version, bytes, Contents] | None]

_NEWEST_BETWEEN = """
    SELECT path, max(entry), gone, has_unread, (SELECT stamp FROM stamps WHERE path = v.path) FROM versions v
    WHERE path BETWEEN :first AND :last GROUP BY path"""
_TWINS = """
    SELECT entry FROM versions WHERE sha256 = :digest AND entry < :size
    AND iif(instr(path, :mark), substr(path, instr(path, :mark) + length(:mark)), '') = :scope
    ORDER BY entry DESC LIMIT :most"""


@dataclass
class Added:
    """What one write did, counted in files. It is returned only once all of it is on the disk."""

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    renamed: dict[str, str] = field(default_factory=dict)
    """New names, by old name."""
    retired: list[str] = field(default_factory=list)
    """Files that are no longer served. They stay on the tape as history."""
    skipped: dict[str, int] = field(default_factory=dict)
    unseen: list[Unseen] = field(default_factory=list)
    root: str = ""


class _Newest(NamedTuple):
    """What the tape last said of a path."""

    entry: int
    gone: bool
    has_unread: bool
    stamp: str | None


_NEVER_SEEN = _Newest(-1, True, False, None)


class Intake:
    """One run of `add`. It commits as it goes, so a run that is killed leaves less for the next."""

    def __init__(self, writer: Writer, max_file_mb: int, after_commit: Callable[[], None]) -> None:
        self.tape = writer.tape
        """Shows all that was appended, whenever no method is running."""
        self.scope = ""
        """The scope to add in. Adding is blind to every other."""
        self.visible: Collection[str] | None = None
        """The scopes that `retire` looks in, if not all."""
        self.sift: Sift | None = None
        """Has the last word on what is about to be appended. It returns None to keep all of it out."""
        self.skipped: Counter[str] = Counter()
        self._writer = writer
        self._first_entry = writer.size
        self._max_file_mb = max_file_mb
        self._after_commit = after_commit
        self._report = Added()
        self._left_behind: set[str] = set()
        self._passed_over: dict[Path, Counter[str]] = {}  # by the walk of each folder, however often that is made

    def finish(self) -> Added:
        self._commit()
        self._report.skipped = dict(sum(self._passed_over.values(), self.skipped))
        self._report.root = self.tape.root(self._writer.size).hex()
        return self._report

    def add_paths(
        self, paths: Sequence[Path], exclude: Collection[Path], wanted: Callable[[str], bool] | None = None
    ) -> None:
        """`wanted` chooses among the files by their paths, as the tape spells them."""
        walks = {path: _without_memories(walk(path, exclude)) if path.is_dir() else Walk([str(path)]) for path in paths}
        with progress.task("Adding files", sum(len(found.files) for found in walks.values())) as advance:
            for named, found in walks.items():
                self._passed_over[named] = found.skipped
                files = [file for file in found.files if wanted(path_key(file))] if wanted else found.files
                advance(len(found.files) - len(files))
                self._add_walk(named, replace(found, files=files), advance)
        for old in self._left_behind:
            if not Path(old).exists() and (count := len(self._served_under(old, [self.scope]))):
                progress.note(f"{old} has moved, and {count} of its old files are still served. See `cortex retire`.")
        self._left_behind.clear()

    def add_stream(self, content: bytes, name: str | None) -> None:
        """Like a file, a named stream replaces the last one of that name."""
        if len(content) > self._max_file_mb << 20:
            raise InputError(f"The input is {self._too_large()}.")
        digest, name = sha256(content).hexdigest(), name and path_key(name)
        version = Version(f"stream:{name or digest}", name or "stdin", scope=self.scope, sha256=digest)
        if not self._skips(version.source, content[: formats.HEAD_BYTES]):
            self._append(version, self._current(version), content, self._read(version.source, content))
            self._writer.flush()

    def add_note(self, note: Document) -> None:
        content = note.text.encode()
        key = "note-" + sha256(repr(note.label).encode() + content).hexdigest()[:12]
        version = Version(key, note.label.title or key, scope=self.scope, sha256=sha256(content).hexdigest())
        self._append(version, self._current(version), content, [note])
        self._writer.flush()

    def retire(self, name: str) -> None:
        """`name` is a path, or what quotes call a file or a note."""
        path, scopes = path_key(resolved(name)), self.visible
        served = self._served_under(path, scopes) or self._served_under(path_key(name), scopes)
        served = served or served_by_name(self.tape, name, self._writer.size, scopes, every_copy=True)
        if not served:
            raise InputError(f"This memory serves nothing from {name}.")
        for version in map(self.tape.version, served.values()):
            by_name = path if is_inside(version.path, path) else version.path
            self._report.retired.append(self.withdraw(version, by_name))

    def withdraw(self, version: Version, by_name: str = "") -> str:
        """Stop serving a version. Returns its name."""
        self._writer.append(Version(version.path, version.source, by_name, scope=version.scope, gone=True))
        self._writer.flush()
        return version.source

    def _add_walk(self, named: Path, found: Walk, advance: progress.Advance) -> None:
        under, present = path_key(named), set()
        newest, name_starts = self._newest_under(under), len(under) - len(path_key(named.name))

        def version_of(path: str) -> Version:
            return Version(path, path[name_starts:].lstrip(os.sep).replace(os.sep, "/"), under, self.scope)

        files = [(file, path := path_key(file), newest.get(path, _NEVER_SEEN)) for file in found.files]
        with closing(fetch((file, None if last.gone else last.stamp) for file, _, last in files)) as fetched:
            for (file, path, last), opened in zip(files, fetched, strict=True):
                if opened is None:
                    self._keep(self.tape.version(last.entry) if last.has_unread else None)
                if opened is None or self._add_file(file.rpartition(os.sep)[2], version_of(path), last, opened):
                    present.add(path)
                if self._writer.uncommitted_bytes > LOCK.ingest.commit_bytes:
                    self._commit()
                advance(1)
        unlisted = {path_key(folder): cause for folder, cause in found.unreadable}
        for path, cause in unlisted.items():
            version = version_of(path)
            self._add_unread(version, self._current(version), f"the folder cannot be listed: {cause}")
        self._writer.flush()
        self._retire_missing(named, newest.keys() - present, unlisted)
        stamp_folders(self._writer, self.scope, found.files)
        self._writer.flush()

    def _add_file(self, name: str, version: Version, last: _Newest, opened: Opened | OSError) -> bool:
        """Returns whether the file belongs in the memory."""
        before = None if last is _NEVER_SEEN else self.tape.version(last.entry)
        # A file that was retired by hand returns when the user adds what they retired, not with a folder around it.
        if before and before.gone and before.under and not is_inside(version.under, before.under):
            self.skipped["retired"] += 1
            return False
        current = None if last.gone else before
        try:
            if isinstance(opened, OSError):
                raise opened
            if self._skips(name, content := opened.stream.read(formats.HEAD_BYTES)):
                return False
            if opened.size > self._max_file_mb << 20:
                self._add_unread(version, current, self._too_large())
                return True
            if not 0 < len(content) == opened.size:
                opened.stream.seek(0)
                content = opened.stream.readall()
        except FileNotFoundError:
            return False
        except OSError as error:
            self._add_unread(version, current, f"it cannot be opened: {error.strerror}")
            return True
        version = version._replace(sha256=sha256(content).hexdigest())
        if self._append(version, current, content, self._read(name, content)) and opened.stamp:
            self._writer.set_stamp(version.key, opened.stamp)
        return True

    def _add_unread(self, version: Version, current: Version | None, cause: str) -> None:
        self._append(version._replace(unread=(Unread(cause),)), current, b"", ())

    def _append(self, version: Version, current: Version | None, content: bytes, contents: Contents) -> bool:
        """Returns whether the tape now holds it."""
        if self.sift and not _is_same(version, current):
            if (sifted := self.sift(version, content, contents)) is None:
                self.skipped["erased"] += 1
                return False
            version, content, contents = sifted
            current = self._current(version)
        if _is_same(version, current):
            self._keep(current)
            return True
        if current:
            self._report.changed += 1
        elif former := self._former_self(version):
            self._left_behind.add(former.under)
            self._report.renamed[self.withdraw(former)] = version.source
        else:
            self._report.added += 1
        if (version := self._writer.append(version, content, contents)).unread:
            self._report.unseen += unseen_in(version)
        return True

    def _keep(self, version: Version | None) -> None:
        self._report.unchanged += 1
        if version:
            self._report.unseen += unseen_in(version)

    def _read(self, name: str, content: bytes) -> Contents:
        for found in formats.read(name, content):
            if isinstance(found, Unread) and found.cause == formats.TRASHED:
                self.skipped["trashed"] += 1
            else:
                yield found

    def _skips(self, name: str, head: bytes) -> bool:
        if reason := formats.skip_reason(name, head):
            self.skipped[reason] += 1
        return reason is not None

    def _too_large(self) -> str:
        return f"larger than {self._max_file_mb:,} MB (the setting memory.max_file_mb)"

    def _current(self, version: Version) -> Version | None:
        entry = self.tape.latest(version.key, self._writer.size)
        return None if entry is None else self.tape.version(entry)

    def _newest_under(self, path: str) -> dict[str, _Newest]:
        """One query for a whole folder, in place of several for each file."""
        inside = path.rstrip(os.sep) + os.sep
        rows = self.tape.rows(_NEWEST_BETWEEN, first=path, last=path)
        rows += self.tape.rows(_NEWEST_BETWEEN, first=inside, last=inside + chr(sys.maxunicode))
        paths = ((key.partition(IN_SCOPE)[0], key, newest) for key, *newest in rows)
        return {path: _Newest._make(newest) for path, key, newest in paths if key == path_in(self.scope, path)}

    def _served_under(self, path: str, scopes: Collection[str] | None) -> dict[str, int]:
        return in_scopes(served_under(self.tape, path, self._writer.size), scopes)

    def _former_self(self, version: Version) -> Version | None:
        """A served file with the same bytes that has left its place. Left served, it would outlive later edits."""
        if not (version.sha256 and version.under and self._first_entry):
            return None
        alike = {"digest": bytes.fromhex(version.sha256), "mark": IN_SCOPE, "scope": self.scope}
        for [entry] in self.tape.rows(_TWINS, **alike, size=self._first_entry, most=LOCK.ingest.twins):
            twin = self.tape.version(entry)
            is_served = self.tape.latest(twin.key, self._writer.size) == entry
            if is_served and twin.under and twin.size and self._was_removed(twin.path):
                return twin
        return None

    def _retire_missing(self, named: Path, absent: set[str], unlisted: Collection[str]) -> None:
        under, kept = path_key(named), 0
        for path in sorted(absent):
            entry = self.tape.latest(path_in(self.scope, path), self._writer.size)
            if entry is None or any(is_inside(path, folder) for folder in unlisted):
                continue
            version = self.tape.version(entry)
            if os.path.lexists(path):
                # The walk passed over it. If the user once asked for it by a closer name, that wish stands.
                if version.under != under and is_inside(version.under, under) and version.sha256:
                    continue
            elif not self._was_removed(path):
                kept += 1
                continue
            self._report.retired.append(self.withdraw(version))
        if kept:
            progress.note(f"Kept {kept} missing file(s) of {named.name}, where a drive seems not to be mounted.")

    def _was_removed(self, path: str) -> bool:
        return was_removed(self._writer, self.scope, path)

    def _commit(self) -> None:
        self._writer.commit()
        self._after_commit()


def _is_same(version: Version, current: Version | None) -> bool:
    if current is None or current.sha256 != version.sha256:
        return False
    return bool(version.sha256) or current.unread == version.unread


def _without_memories(found: Walk) -> Walk:
    """A memory's own files, this one's or another's, are no documents."""
    memories = [Path(file).parents[1] for file in found.files if file.endswith(os.sep + TAPE_FILE)]
    own = tuple(f"{memory / part}{os.sep}" for memory in memories for part in ("tape", "index"))
    return replace(found, files=[file for file in found.files if not file.startswith(own)])
