"""The Memory that a caller limited to some scopes gets. It reads a wall's tape, and is blind to all the rest."""

import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

from cortex import progress
from cortex.errors import StorageError
from cortex.memory.arguments import Pathish
from cortex.memory.ingest import Added, Intake
from cortex.memory.memory import Memory, Status
from cortex.memory.results import Answer
from cortex.memory.scopes import Edition, OutOfScope, Scopes, Wall, needs_upgrade, scope_set, upgrade
from cortex.memory.search import mapped_files
from cortex.memory.tape import Audit, Busy, Damaged, Erased, Storage, Tape, Version
from cortex.settings import Settings, load_settings

P = ParamSpec("P")
T = TypeVar("T")

_TRIES = 6


def _behind_the_wall(method: Callable[Concatenate[Memory, P], T]) -> Callable[Concatenate["ScopedMemory", P], T]:
    @wraps(method)
    def read(self: "ScopedMemory", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._inside(lambda memory: method(memory, *args, **kwargs))

    return read


def _refused(name: str) -> Any:
    def refuse(self: "ScopedMemory") -> NoReturn:
        raise OutOfScope(f"`{name}` needs the whole memory, and this caller is limited to {', '.join(self.scopes)}.")

    return property(refuse)


class ScopedMemory(Memory):
    """It has no tape, index or storage of its own, so a method of Memory's that is left out here reaches no text.

    The writing methods are inherited, and go through `_write`.
    """

    scopes: Scopes

    calibrate = _behind_the_wall(Memory.calibrate)
    certify = _behind_the_wall(Memory.certify)
    check = _behind_the_wall(Memory.check)
    connections = _behind_the_wall(Memory.connections)
    consistency_proof = _behind_the_wall(Memory.consistency_proof)
    consolidate = _behind_the_wall(Memory.consolidate)
    export_files = _behind_the_wall(Memory.export_files)
    map = _behind_the_wall(Memory.map)
    original = _behind_the_wall(Memory.original)
    search = _behind_the_wall(Memory.search)
    show = _behind_the_wall(Memory.show)
    timeline = _behind_the_wall(Memory.timeline)

    allow = _refused("allow")
    backup = _refused("backup")
    export = _refused("export")
    forget = _refused("forget")
    witnesses = _refused("witnesses")

    def __init__(
        self,
        path: Pathish | None = None,
        *,
        settings: Settings | None = None,
        scopes: Iterable[str] | None = None,
        **options: Any,
    ) -> None:
        settings = settings or load_settings()
        allowed = None if settings.memory.scopes is None else scope_set(settings.memory.scopes)
        limit = scope_set((allowed or ()) if scopes is None else scopes, allowed)
        unlimited = settings.model_copy(update={"memory": settings.memory.model_copy(update={"scopes": None})})
        self._stand_before(Memory(path, settings=unlimited, **options), limit, owns_it=True)

    @classmethod
    def of(cls, whole: Memory, scopes: Scopes) -> "ScopedMemory":
        walled = object.__new__(cls)
        walled._stand_before(whole, scopes, owns_it=False)
        return walled

    def _stand_before(self, whole: Memory, scopes: Scopes, owns_it: bool) -> None:
        self._whole, self.scopes, self._owns_it = whole, scopes, owns_it
        self.folder, self._settings = whole.folder, whole._settings
        self._wall = Wall(whole._tape, whole._storage.index, scopes, self._settings.memory.writer_wait_seconds)
        self._opened: _Inside | None = None
        mapped_files.holders[self] = lambda scoped: setattr(scoped, "_opened", None)
        self._opening = threading.Lock()
        with _naming_nothing(), progress.unwatched():
            if needs_upgrade(whole._tape):  # before this caller can read a file that is in its scope by mistake
                whole._write(upgrade)

    def close(self) -> None:
        if self._opened:
            self._opened.close()
        if self._owns_it:
            self._whole.close()

    @property
    def scratch(self) -> Path | None:
        return self._whole.scratch

    def within(self, scopes: Iterable[str]) -> Memory:
        return self.of(self._whole, scope_set(scopes, self.scopes))

    def ask(self, question: str, *paths: Pathish, **options: Any) -> Answer:
        if paths:
            self.add(*paths)
        return self._inside(lambda memory: memory.ask(question, *paths, **options))

    def status(self) -> Status:
        return replace(self._inside(Memory.status), folder=str(self.folder))

    def audit(self) -> Audit:
        with _naming_nothing():
            self._wall.check_source()
        if (audited := self._inside(Memory.audit)).ok and self._wall.is_true_copy():
            return audited
        self._wall.discard()
        return replace(self._inside(Memory.audit), rebuilt=["scope's copy"])

    def _write(self, work: Callable[[Intake], None], scope: str = "", wait_seconds: float | None = None) -> Added:
        caller = progress.current_watcher()

        def in_sight(intake: Intake) -> None:
            intake.visible = self.scopes
            with progress.watched_by(caller):
                work(intake)

        with _naming_nothing(), progress.watched_by(_Untold(caller)):
            added = self._whole._write(in_sight, scope, wait_seconds)
        added.root = self._inside(lambda memory: memory._tape.root(memory._tape.size()).hex())
        return added

    def _inside(self, work: Callable[[Memory], T]) -> T:
        attempt = partial(self._whole._sweeper.settled, partial(self._undisturbed, work))
        try:
            return attempt()
        except (Busy, Erased):
            raise
        except StorageError:  # perhaps only the copy is damaged
            self._wall.discard()
            return attempt()

    def _undisturbed(self, work: Callable[[Memory], T]) -> T:
        """An erasure deletes the walls without their locks, and so does each reader that it overtakes."""
        for tries_left in reversed(range(_TRIES)):
            edition = None
            try:
                edition, inside = self._current()
                result = work(inside)
                if self._wall.inode() == edition.inode and inside.holds(edition):
                    return result
            except (Busy, Damaged):
                raise
            except (StorageError, FileNotFoundError):
                if not tries_left or (edition and self._wall.inode() == edition.inode):
                    raise
        raise Busy("The memory is being rebuilt. Try again in a moment.")

    def _current(self) -> tuple[Edition, "_Inside"]:
        with self._opening, _naming_nothing():
            edition = self._wall.catch_up()
            if not ((inside := self._opened) and inside.holds(edition)):
                # The former one is not closed, since another thread may still be reading it.
                inside = self._opened = _Inside(self._wall.folder, outer=self, edition=edition)
            has_grown, self._wall.has_grown = self._wall.has_grown, False
            if has_grown:  # under the lock, or the next thread would search a half-made index
                inside._read(lambda corpus: None, None)
        if has_grown:
            inside._join_map()
        return edition, inside


class _Inside(Memory):
    """The wall's folder, opened as the ordinary memory that it is. It shares nothing but the small encoders."""

    def __init__(self, folder: Path, *, outer: ScopedMemory, edition: Edition) -> None:
        storage, whole, self._outer = Storage(folder), outer._whole, outer
        storage.encrypted, storage.scratch = whole._storage.encrypted, whole._storage.scratch
        self.folder, self._settings, self._edition = folder, whole._settings, edition
        self._open(storage, whole._models)

    def holds(self, edition: Edition) -> bool:
        """The size shows up a wall that was deleted just as it was opened, and whose inode has been used again."""
        return self._edition._replace(size=edition.size) == edition and self._tape.size() >= edition.size

    @property
    def _stamped_tape(self) -> Tape:
        return self._outer._whole._tape

    def _take_in(self, versions: Collection[Version]) -> bool:
        if is_taken := self._outer._whole._take_in(versions):
            self._outer._current()
        return is_taken

    def add(self, *paths: Pathish, scope: str | None = None) -> Added:
        """`ask` adds the paths that it is given, and these have been added to the real tape."""
        return Added()


class _Untold:
    """Watches the upkeep of the real memory, whose bars count every scope's text and whose damage may be in any."""

    def __init__(self, watcher: progress.Watcher) -> None:
        self._watcher = watcher

    def note(self, message: str) -> None:
        if not isinstance(sys.exception(), Damaged):
            self._watcher.note(message)

    @contextmanager
    def task(self, description: str, total: int | None, unit: progress.Unit) -> Iterator[progress.Advance]:
        yield lambda amount: None


@contextmanager
def _naming_nothing() -> Iterator[None]:
    """A report of damage gives a file's name, or an entry's number on the real tape."""
    try:
        yield
    except Damaged:
        raise Damaged("The memory is damaged. Its owner can find out where with `cortex audit`.") from None
