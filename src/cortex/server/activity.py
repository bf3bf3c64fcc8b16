"""Follows the server's slow work, so that the page can draw it and a client that has left can stop it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import anyio

from cortex import progress
from cortex.progress import Advance, Unit


@dataclass
class Task:
    description: str
    done: int
    total: int | None
    unit: Unit


def stop_if_abandoned() -> None:
    """On a request's own thread, raise as Ctrl-C would if its client has gone."""
    with suppress(anyio.NoEventLoopError):
        anyio.from_thread.check_cancelled()


class Activity:
    """A progress watcher for any number of threads. Notes go on to whoever was watching when it was made."""

    def __init__(self) -> None:
        self._tasks: dict[int, Task] = {}
        self._outer, self._last_note = progress.current_watcher(), ""

    def note(self, message: str) -> None:
        if message != self._last_note:  # many requests may all have the same thing to say
            self._outer.note(message)
        self._last_note = message

    def tasks(self) -> list[Task]:
        return [replace(task) for task in self._tasks.copy().values()]

    @contextmanager
    def task(self, description: str, total: int | None, unit: Unit) -> Iterator[Advance]:
        task = Task(description, 0, total, unit)

        def advance(amount: int) -> None:
            task.done += amount
            if unit == "steps":  # a download goes on, since the next request will need it too
                stop_if_abandoned()

        self._tasks[id(task)] = task
        try:
            yield advance
        finally:
            del self._tasks[id(task)]
