"""Brings the tape up to date with files and folders: what is new, changed, renamed or gone."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from cortex import progress
from cortex.errors import InputError
from cortex.memory.ingest import formats
from cortex.memory.ingest.drives import folders_above, stamp_folders, stamp_of, was_removed
from cortex.memory.ingest.fetch import READERS, Opened, fetch
from cortex.memory.ingest.moves import Moves, Newest, Origin, find_moves, last_version, newest_under
from cortex.memory.ingest.paths import in_scopes, on_disk, path_key, resolved, served_by_name
from cortex.memory.ingest.read_ahead import Parsed, Upcoming, read_ahead
from cortex.memory.ingest.rereading import Contents, may_read_more, picture_key, reader_key, reads_better
from cortex.memory.ingest.walk import Walk, walk
from cortex.memory.lock import LOCK
from cortex.memory.tape import (
    Document,
    Record,
    Unread,
    Unseen,
    Version,
    Writer,
    is_inside,
    path_in,
    served_under,
    unseen_in,
)
from cortex.settings import MemorySettings

Sift = Callable[[Version, bytes, Contents], tuple[Version, bytes, Contents] | None]

_NEVER_SEEN = Newest(-1, True, False, None)


@dataclass
class Added:
    """What one write did, counted in files. It is returned only once all of it is on the disk."""

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    renamed: dict[str, str] = field(default_factory=dict)
    """New names, by old name."""
    moved: dict[str, str] = field(default_factory=dict)
    """Files that went to another scope, with that scope."""
    retired: list[str] = field(default_factory=list)
    """Files that are no longer served. They stay on the tape as history."""
    skipped: dict[str, int] = field(default_factory=dict)
    unseen: list[Unseen] = field(default_factory=list)
    root: str = ""


class Assignment(Protocol):
    """Chooses the files' scopes."""

    def follow(self, moved: Mapping[str, Origin]) -> None: ...

    def scopes_of(self, path: str, served: Collection[str], last: Version | None) -> Collection[str]:
        """`served` are the scopes that it is in. If there are none, `last` is what it was, here or before a move."""


class _File(NamedTuple):
    place: str
    version: Version
    newest: Newest
    former: Version | None = None


class Intake:
    """One run of `add`. It commits as it goes, so a run that is killed leaves less for the next."""

    def __init__(self, writer: Writer, settings: MemorySettings, after_commit: Callable[[], None]) -> None:
        self.tape = writer.tape
        """Shows all that was appended, whenever no method is running."""
        self.scope = ""
        """The scope that the user named."""
        self.visible: Collection[str] | None = None
        """The scopes that the caller may know of, if not all."""
        self.sift: Sift | None = None
        """Has the last word on what is about to be appended. It returns None to keep all of it out."""
        self.skipped: Counter[str] = Counter()
        self._writer = writer
        self._is_first = not writer.size
        self._max_file_mb, self._ocr = settings.max_file_mb, settings.ocr
        self._after_commit = after_commit
        self._report = Added()

    def finish(self) -> Added:
        formats.close_idle()
        self._commit()
        self._report.skipped = dict(self.skipped)
        self._report.root = self.tape.root(self._writer.size).hex()
        return self._report

    def add_paths(self, paths: Sequence[Path], exclude: Collection[Path], assignment: Assignment) -> None:
        walks = {path: walk(path, exclude) if path.is_dir() else Walk([str(path)]) for path in paths}
        with progress.task("Adding files", sum(len(found.files) for found in walks.values())) as advance:
            for named, found in walks.items():
                self.skipped += found.skipped
                self._add_walk(named, found, assignment, advance)

    def refresh(self, version: Version) -> None:
        """Read one file again, under the name and in the scope that it has."""
        newest = newest_under(self.tape, version.path, [version.scope]).get(version.path, {})
        blank = Version(version.path, version.source, version.under, version.scope)
        file = _File(str(on_disk(version.path)), blank, newest.get(version.scope, _NEVER_SEEN))
        self._add_files([file], lambda count: None)
        stamp_folders(self._writer, [version])

    def add_stream(self, content: bytes, name: str | None) -> None:
        """Like a file, a named stream replaces the last one of that name."""
        if len(content) > self._max_file_mb << 20:
            raise InputError(f"The input is {self._too_large()}.")
        digest, name = sha256(content).hexdigest(), name and path_key(name)
        version = Version(f"stream:{name or digest}", name or "stdin", scope=self.scope, sha256=digest)
        if formats.is_backup(version.source, ()):  # the page sends a whole folder this way
            self.skipped["backup"] += 1
        elif not self._skips(version.source.rpartition("/")[2], content[: formats.HEAD_BYTES]):
            self._add_content(version, self._current(version), content, version.source, may_read_otherwise=True)
            self._writer.flush()

    def add_note(self, note: Document) -> None:
        content = note.text.encode()
        key = "note-" + sha256(note.label.identity() + content).hexdigest()[:12]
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

    def move(self, entry: int, scope: str) -> None:
        """Put a served version in another scope, without its past. Its file may be out of reach, so it is not read."""
        version = self.tape.version(entry)
        if not self._current(moved := version._replace(scope=scope)):
            records = [(self.tape.record(place.record), place.line) for place in self.tape.placements(entry)]
            original = b"".join(self.tape.original(entry)) if version.size and not version.lacks_original else b""
            self._writer.append(moved, original, [Document(each.text, each.label, line) for each, line in records])
            for folder in folders_above([version.path]):  # by which its drive and its later edits are known
                if stamp := stamp_of(self.tape, version.scope, folder):
                    self._writer.set_stamp(path_in(scope, folder), stamp)
        self.withdraw(version)
        if self.visible is None or {version.scope, scope} <= set(self.visible):
            self._report.moved[version.source] = scope

    def withdraw(self, version: Version, by_name: str = "") -> str:
        """Stop serving a version. Returns its name."""
        self.record([Version(version.path, version.source, by_name, scope=version.scope, gone=True)])
        return version.source

    def record(self, versions: Iterable[Version]) -> None:
        """Append versions that have no text."""
        for version in versions:
            self._writer.append(version)
        self._writer.flush()

    def set_stamp(self, key: str, stamp: str) -> None:
        if stamp_of(self.tape, "", key) != stamp:
            self._writer.set_stamp(key, stamp)

    def _add_walk(self, named: Path, found: Walk, assignment: Assignment, advance: progress.Advance) -> None:
        under, places = path_key(named), {path_key(file): file for file in found.files}
        newest, name_starts = newest_under(self.tape, under, self.visible), len(under) - len(path_key(named.name))
        served = {
            path: [scope for scope, each in by_scope.items() if not each.gone] for path, by_scope in newest.items()
        }
        gone = {path: last_version(self.tape, newest[path]) for path in places if served.get(path) == []}
        new = {path: file for path, file in places.items() if not (served.get(path) or _is_retired(gone.get(path)))}
        moves = self._find_moves(under, new, [path for path, scopes in served.items() if scopes])
        assignment.follow(moves.folders)

        def versions_of(path: str, last: Version | None = None) -> list[Version]:
            source = path[name_starts:].lstrip(os.sep).replace(os.sep, "/")
            scopes = assignment.scopes_of(path, served.get(path, ()), last)
            return [Version(path, source, under, scope) for scope in scopes]

        files = []
        for path, place in places.items():
            last = moves.files.get(path, gone.get(path))
            # It returns when the user adds what they retired, not with a folder around it.
            if last and _is_retired(last) and not is_inside(under, by_name := moves.retired_as(last, path)):
                self.skipped["retired"] += 1
                if last.path != path:
                    self.withdraw(versions_of(path, last)[0], by_name)
                continue
            for version in versions_of(path, last):
                files.append(_File(place, version, newest.get(path, {}).get(version.scope, _NEVER_SEEN), last))
                if version.scope and served.get(path) == [""]:  # It gains a scope, which does not see its past.
                    self.withdraw(self.tape.version(newest[path][""].entry))
        present = self._add_files(files, advance)
        unlisted = {path_key(folder): cause for folder, cause in found.unreadable}
        for path, cause in unlisted.items():
            for version in versions_of(path):
                self._add_unread(version, self._current(version), f"the folder cannot be listed: {cause}")
        self._writer.flush()
        absent = {path_in(scope, path) for path, scopes in served.items() for scope in scopes} - present
        absent.update(key for origin in moves.folders.values() for key in self._served_under(origin.path, self.visible))
        self._retire_missing(named, absent, unlisted)
        stamp_folders(self._writer, [file.version for file in files])

    def _find_moves(self, under: str, new: dict[str, str], served: list[str]) -> Moves:
        if self._is_first or not new:
            return Moves()
        folders = {each for each in folders_above(new) - folders_above(served) if is_inside(each, under)}
        return find_moves(self.tape, new, folders, self._digest_of, self.visible)

    def _digest_of(self, file: str) -> bytes | None:
        with suppress(OSError), Path(file).open("rb") as stream:
            fits = 0 < os.fstat(stream.fileno()).st_size <= self._max_file_mb << 20
            if fits and not formats.skip_reason(file.rpartition(os.sep)[2], stream.read(formats.HEAD_BYTES)):
                stream.seek(0)
                return file_digest(stream, sha256).digest()
        return None

    def _add_files(self, files: list[_File], advance: progress.Advance) -> set[str]:
        """Returns the keys of those that belong in the memory."""
        present, slow = set(), {number: file for number, file in enumerate(files) if formats.is_slow(file.place)}
        stamps = [None if file.newest.gone else file.newest.stamp for file in files]
        for number, file in slow.items():
            if file.newest.gone and formats.is_picture(file.place):
                stamps[number] = stamp_of(self.tape, "", picture_key(file.version))
        upcoming = [Upcoming(file.place, stamps[number], self._last_digest(file)) for number, file in slow.items()]
        with (
            closing(fetch(zip((file.place for file in files), stamps, strict=True))) as fetched,
            closing(read_ahead(upcoming, self._max_file_mb << 20, self._ocr)) as ahead,
        ):
            for number, (file, opened) in enumerate(zip(files, fetched, strict=True)):
                parsed = next(ahead) if number in slow else None
                if opened is None and file.newest.gone:
                    self.skipped["picture"] += 1
                elif opened is None:
                    self._keep(self.tape.version(file.newest.entry) if file.newest.has_unread else None)
                    present.add(file.version.key)
                elif self._add_file(file, opened, parsed):
                    present.add(file.version.key)
                if self._writer.uncommitted_bytes > LOCK.ingest.commit_bytes:
                    self._commit()
                advance(1)
        return present

    def _last_digest(self, file: _File) -> str | None:
        return None if file.newest.gone else self.tape.version(file.newest.entry).sha256

    def _add_file(self, file: _File, opened: Opened | OSError, parsed: Parsed | None) -> bool:
        name, version, newest = file.place.rpartition(os.sep)[2], file.version, file.newest
        current = None if newest.gone else self.tape.version(newest.entry)
        try:
            if isinstance(opened, OSError):
                raise opened
            if self._skips(name, content := opened.stream.read(formats.HEAD_BYTES)):
                self._report.retired += [self.withdraw(current)] if current else []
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
        is_reader_new = not (newest.stamp or "").endswith(READERS)
        found = parsed.contents if parsed and parsed.digest == version.sha256 else None
        outcome = self._add_content(version, current, content, name, is_reader_new, found, file.former)
        if outcome == "no text" and self._ocr.enabled:
            self._writer.set_stamp(picture_key(version), opened.stamp)  # OCR is too slow to repeat at each `add`
        elif outcome in ("held", "held in part"):
            self._writer.set_stamp(version.key, opened.stamp.removesuffix(READERS * (outcome == "held in part")))
        return outcome != "no text"

    def _add_content(
        self,
        version: Version,
        current: Version | None,
        content: bytes,
        name: str,
        may_read_otherwise: bool,
        found: list[Document | Unread] | None = None,
        former: Version | None = None,
    ) -> Literal["held", "held in part", "erased", "no text"]:
        """It is held in part if another try may read more of it."""
        is_same = _is_same(version, current)
        if current and self._would_unerase(current, name, content):
            progress.note(
                f"{version.source} was not read again: its reader has changed, and erased text would return. "
                "To have it read, `cortex retire` it, add it, and `cortex forget` that text once more."
            )
            self._keep(current)
            return "erased"
        if found is None and (formats.is_slow(name) and (may_read_otherwise or not is_same)):
            found = list(formats.read(name, content, self._ocr))
        if found == [Unread(formats.NO_TEXT)] and not (is_same and current and any(self._records(current))):
            self.skipped["picture"] += 1
            self._report.retired += [self.withdraw(current)] if current else []
            return "no text"
        if current and is_same and may_read_otherwise:
            if reads_better(current, self._records(current), found or formats.read(name, content, self._ocr)):
                current = current._replace(sha256="")
            elif found and may_read_more(found):
                self._keep(current)
                return "held in part"
        contents = self._without_trash(found or formats.read(name, content, self._ocr))
        if not (held := self._append(version, current, content, contents, former)):
            return "erased"
        if formats.is_respelt(name, content[: formats.HEAD_BYTES]):
            self.set_stamp(reader_key(version), READERS)
        return "held in part" if may_read_more(held.unread) else "held"

    def _would_unerase(self, version: Version, name: str, content: bytes) -> bool:
        """An erasure is known again by its words, as the reader of its day spelt them."""
        if not (self.sift and version.is_partly_erased and formats.is_respelt(name, content[: formats.HEAD_BYTES])):
            return False
        return stamp_of(self.tape, "", reader_key(version)) != READERS

    def _records(self, version: Version) -> Iterator[Record]:
        entry = self.tape.latest(version.key, self._writer.size)
        return (self.tape.record(place.record) for place in (() if entry is None else self.tape.placements(entry)))

    def _add_unread(self, version: Version, current: Version | None, cause: str) -> None:
        self._append(version._replace(unread=(Unread(cause),)), current, b"", ())

    def _append(
        self,
        version: Version,
        current: Version | None,
        content: bytes,
        contents: Contents,
        former: Version | None = None,
    ) -> Version | None:
        """Returns it as the tape now holds it, if it does."""
        if self.sift and not _is_same(version, current):
            if (sifted := self.sift(version, content, contents)) is None:
                self.skipped["erased"] += 1
                return None
            current = current if sifted[0] is version else self._current(sifted[0])
            version, content, contents = sifted
        if _is_same(version, current):
            self._keep(current)
            return current
        if current:
            self._report.changed += 1
        elif former and self._current(former):  # Left served, it would outlive later edits.
            self._report.renamed[self.withdraw(former)] = version.source
        else:
            self._report.added += 1
        if (version := self._writer.append(version, content, contents)).unread:
            self._report.unseen += unseen_in(version)
        return version

    def _keep(self, version: Version | None) -> None:
        self._report.unchanged += 1
        if version:
            self._report.unseen += unseen_in(version)

    def _without_trash(self, contents: Contents) -> Contents:
        for found in contents:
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

    def _served_under(self, path: str, scopes: Collection[str] | None) -> dict[str, int]:
        return in_scopes(served_under(self.tape, path, self._writer.size), scopes)

    def _retire_missing(self, named: Path, absent: set[str], unlisted: Collection[str]) -> None:
        under, kept = path_key(named), 0
        for key in sorted(absent):
            entry = self.tape.latest(key, self._writer.size)
            if entry is None or any(is_inside(key, folder) for folder in unlisted):
                continue
            version = self.tape.version(entry)
            if os.path.lexists(on_disk(version.path)):
                # The walk passed over it. If the user once asked for it by a closer name, that wish stands.
                if version.under != under and is_inside(version.under, under) and version.sha256:
                    continue
            elif not was_removed(self.tape, version):
                kept += 1
                continue
            self._report.retired.append(self.withdraw(version))
        if kept:
            progress.note(f"Kept {kept} missing file(s) of {named.name}, where a drive seems not to be mounted.")

    def _commit(self) -> None:
        self._writer.commit()
        self._after_commit()


def _is_same(version: Version, current: Version | None) -> bool:
    if current is None or current.sha256 != version.sha256:
        return False
    return bool(version.sha256) or current.unread == version.unread


def _is_retired(version: Version | None) -> bool:
    """By the user, and not because it was deleted."""
    return bool(version and version.gone and version.under)
