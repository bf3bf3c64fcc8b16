"""Runs blocking work on threads. Each kind has its own lane, so that a long job never holds up a search."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import ParamSpec, TypeVar

import anyio

from cortex import progress
from cortex.errors import CortexError

P = ParamSpec("P")
T = TypeVar("T")


class QueueFull(CortexError):
    """Too many requests are waiting already."""


class Lane:
    """`width` requests work at once and `queue` more wait, first come first served. Any further one is refused."""

    def __init__(self, what: str, width: int, queue: int, watcher: progress.Watcher) -> None:
        self._what, self._room, self._watcher = what, width + queue, watcher
        self._turns, self._threads = anyio.Semaphore(width, fast_acquire=True), anyio.CapacityLimiter(width)
        self.admitted = 0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if self.admitted >= self._room:
            raise QueueFull(f"The server is busy with {self.admitted} {self._what}. Try again in a moment.")
        self.admitted += 1
        try:
            async with self._turns:
                yield
        finally:
            self.admitted -= 1

    async def call(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work` during a turn that the caller already has."""
        with progress.watched_by(self._watcher):
            return await anyio.to_thread.run_sync(lambda: work(*args, **kwargs), limiter=self._threads)

    async def call_or_leave(self, work: Callable[[], T]) -> T:
        """As `call`, but a caller that is cancelled leaves at once, and must see to it that `work` ends."""
        with progress.watched_by(self._watcher):
            return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._threads)

    async def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        async with self.turn():
            return await self.call(work, *args, **kwargs)


class SingleFile(Lane):
    """Runs one job at a time, and starts another beside it only once it has taken longer than `patience_seconds`.

    Two searches that keep handing Python's lock to each other take 1.7 times as long as one after the other.
    """

    def __init__(self, what: str, width: int, queue: int, watcher: progress.Watcher, patience_seconds: float) -> None:
        super().__init__(what, width, queue, watcher)
        self._patience = patience_seconds
        self._running: dict[anyio.Event, float] = {}  # each job's end, and when it will be overdue

    async def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        async with self.turn():
            while ahead := [job for job in self._running.items() if job[1] > anyio.current_time()]:
                ended, overdue = ahead[0]
                with anyio.move_on_after(overdue - anyio.current_time()):
                    await ended.wait()
            self._running[ended := anyio.Event()] = anyio.current_time() + self._patience
            try:
                return await self.call(work, *args, **kwargs)
            finally:
                del self._running[ended]
                ended.set()
