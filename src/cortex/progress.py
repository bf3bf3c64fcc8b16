"""How slow work says what it is doing, without knowing who is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Literal, Protocol

Advance = Callable[[int], None]
Unit = Literal["bytes", "steps"]


class Watcher(Protocol):
    def task(self, description: str, total: int | None, unit: Unit) -> AbstractContextManager[Advance]: ...

    def note(self, message: str) -> None: ...


class _NotesOnly:
    """What a Python caller gets: no bars, but notes (a download, say) still reach stderr."""

    @contextmanager
    def task(self, description: str, total: int | None, unit: Unit) -> Iterator[Advance]:
        yield lambda amount: None

    def note(self, message: str) -> None:
        print(f"cortex: {message}", file=sys.stderr)


_NOTES_ONLY = _NotesOnly()
_watcher: ContextVar[Watcher] = ContextVar("watcher", default=_NOTES_ONLY)


class _Nobody(_NotesOnly):
    def note(self, message: str) -> None:
        pass


def unwatched() -> AbstractContextManager[None]:
    """For work that the caller did not ask for, and may not know about."""
    return watched_by(_Nobody())


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def task(description: str, total: int | None = None, unit: Unit = "steps") -> AbstractContextManager[Advance]:
    """A bar for the length of a `with` block. Call what it yields with each amount done."""
    return _watcher.get().task(description, total, unit)


def note(message: str) -> None:
    """Something the user should know even if nobody draws bars."""
    _watcher.get().note(message)


def current_watcher() -> Watcher:
    """Whoever is watching now, for a new watcher that passes things on."""
    return _watcher.get()
