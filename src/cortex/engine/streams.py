"""Replies as they are written. One thread reads them, and any thread may close them."""

import threading
from collections.abc import Generator
from contextlib import suppress
from typing import Self

from cortex.engine.job import GivenUpError, Job, run
from cortex.engine.results import Event


class Replies:
    """Several replies in one batch. Yields (index, event) as things happen, and (index, None) as a reply ends."""

    def __init__(self, jobs: list[Job], at_once: int) -> None:
        self.results = [job.result for job in jobs]  # each covers its reply so far
        self._closed, self._reading = threading.Event(), threading.Lock()
        for job in jobs:
            job.closed = self._closed
        self._events = run(jobs, at_once)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[int, Event | None]:
        try:
            with self._reading, suppress(GivenUpError):
                return next(self._events)
            raise StopIteration
        finally:
            if self._closed.is_set():
                self.close()

    def close(self) -> None:
        """Give up the rest, and free the caches. It never waits: a thread that is reading stops after its pass."""
        self._closed.set()
        if self._reading.acquire(blocking=False):
            try:
                self._events.close()
            finally:
                self._reading.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class ReplyStream:
    """The pieces of a reply's text, written as they are asked for. `result` covers the reply so far.

    Iterate over `events` instead to get delegations, their results and votes as well, as they happen.
    """

    def __init__(self, replies: Replies) -> None:
        self._replies, self.events, [self.result] = replies, _events(replies), replies.results

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        return next(event for event in self.events if isinstance(event, str))

    def close(self) -> None:
        """Give up the rest of the reply, and free its cache."""
        self._replies.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _events(replies: Replies) -> Generator[Event, None, None]:
    with replies:
        yield from (event for _, event in replies if event is not None)
