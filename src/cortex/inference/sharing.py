"""Lets threads share each pass through a model, which costs little more for eight sequences than for one.

There is no scheduler. The thread that has waited longest runs the pass, for itself and for all who fit in. So a
thread alone pays nothing, and one that stops asking has left the batch.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cortex.inference.decoder import Feed, Step

OnePass = Callable[[list["Feed"]], list["Step"]]

# The threads of the last pass are busy with its results, and will be back. Without a wait for them, they would
# split into two batches that take turns.
_PATIENCE = 0.25  # of the last pass's time
_LONGEST_WAIT = 0.02  # seconds


@dataclass(eq=False)
class _Ticket:
    feeds: list["Feed"]  # they fit in one pass
    steps: list["Step"] | None = None


class SharedPasses:
    def __init__(self, rows: int) -> None:
        self.width = 1  # how many sequences the last pass had
        self._rows, self._lock = rows, threading.Lock()
        self._arrived, self._passed = threading.Condition(self._lock), threading.Condition(self._lock)
        self._waiting: list[_Ticket] = []  # oldest first, until their pass is done
        self._aboard: list[_Ticket] = []  # of the pass that is running, with its runner's first
        self._expected, self._patience = 1, 0.0

    def run(self, feeds: list["Feed"], one_pass: OnePass) -> list["Step"]:
        """What `one_pass(feeds)` gives. If the thread that runs it is interrupted, the next in line starts again."""
        ticket = _Ticket(feeds)
        try:
            if aboard := self._board(ticket):
                start = time.perf_counter()
                steps = one_pass([feed for each in aboard for feed in each.feeds])
                self._hand_out(steps, time.perf_counter() - start)
        finally:
            self._leave(ticket)
        assert ticket.steps is not None
        return ticket.steps

    def _board(self, ticket: _Ticket) -> list[_Ticket]:
        """Wait until this thread has a pass to run, or another has run it, which leaves none."""
        with self._lock:
            self._waiting.append(ticket)
            self._arrived.notify()
            self._passed.wait_for(lambda: ticket.steps is not None or self._waiting[0] is ticket)
            if ticket.steps is not None:
                return []
            while len(self._waiting) < self._expected and self._arrived.wait(self._patience):
                pass
            room, settings = self._rows, ticket.feeds[0].sequence.cache.settings
            for each in self._waiting:
                rows = sum(len(feed.tokens) for feed in each.feeds)
                if rows <= room and each.feeds[0].sequence.cache.settings == settings:
                    self._aboard.append(each)
                    room -= rows
            return self._aboard

    def _hand_out(self, steps: list["Step"], seconds: float) -> None:
        with self._lock:
            self.width, self._expected = len(steps), len(self._waiting)
            self._patience = min(seconds * _PATIENCE, _LONGEST_WAIT)
            for ticket in self._aboard:
                ticket.steps, steps = steps[: len(ticket.feeds)], steps[len(ticket.feeds) :]
                self._waiting.remove(ticket)
            self._aboard = []
            self._passed.notify_all()

    def _leave(self, ticket: _Ticket) -> None:
        """After an error or Ctrl-C. A thread stays while another's pass is writing to its caches."""
        with self._lock:
            if self._aboard[:1] == [ticket]:
                self._aboard = []
                self._passed.notify_all()
            self._passed.wait_for(lambda: ticket not in self._aboard)
            if ticket in self._waiting:
                self._waiting.remove(ticket)
                self._passed.notify_all()
