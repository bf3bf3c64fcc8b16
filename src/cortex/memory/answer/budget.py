"""The dial: how much reading a question may spend, and the count of what it has spent."""

import math
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from numbers import Integral

from cortex.errors import InputError
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search.sampling_frame import key_of

_TOKENS = re.compile(r"(\d{1,3}(?:[,_]\d{3}){1,5}|\d{1,18}(?:\.\d{1,9}(?= ?[kKM]))?) ?([kKM]?)(?i: ?tokens?)?")
_TIME = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|s|m|h)(?:ec(?:ond)?s?|in(?:ute)?s?|(?:ou)?rs?)? ?", re.IGNORECASE)
_MULTIPLES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6}
_SECONDS = {"ms": 1e-3, "s": 1, "m": 60, "h": 3600}


class Budget:
    """A number of tokens (5000, "50k", "2M"), a time ("30s", "2m", "1h30m") or "all". None is the usual reading."""

    def __init__(self, amount: int | str | timedelta | None = None) -> None:
        self.is_set = amount is not None
        self.tokens, self.seconds = (math.inf, math.inf) if amount is None else _parse(amount)
        if min(self.tokens, self.seconds) <= 0:
            raise InputError("A budget must be more than zero.")
        self._stopped = threading.Event()

    def stop(self) -> None:
        """End the reading, from any thread. The question then gets the best answer so far."""
        self._stopped.set()

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()


def _parse(amount: object) -> tuple[float, float]:
    if isinstance(amount, timedelta):
        return math.inf, amount.total_seconds()
    if isinstance(amount, Integral) and not isinstance(amount, bool):
        return int(amount), math.inf
    text = amount.strip()[:80] if isinstance(amount, str) else ""
    if text.casefold() == "all":
        return math.inf, math.inf
    if tokens := _TOKENS.fullmatch(text):
        return int(float(re.sub("[,_]", "", tokens[1])) * _MULTIPLES[tokens[2]]), math.inf
    if text and not _TIME.sub("", text):
        return math.inf, sum(float(number) * _SECONDS[unit.casefold()] for number, unit in _TIME.findall(text))
    raise InputError(f"Cannot read the budget {amount!r:.80}. Give tokens (5000, 50k), a time (30s, 2m) or all.")


def tokens_in(characters: float) -> int:
    return math.ceil(characters / LOCK.dial.characters_per_token)  # type: ignore[no-any-return]


class Meter:
    """Charges each passage once, whichever models read it."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.characters = self.words = 0
        self.ran_out = False
        """Something went unread for want of budget. Nothing is afforded after that, so a larger budget reads more."""
        self._read = set[int]()
        self._deadline = time.monotonic() + budget.seconds
        self._timed_tokens, self._timed_seconds = 0, 0.0

    def __contains__(self, passage: Passage) -> bool:
        return key_of(passage) in self._read

    @property
    def tokens(self) -> int:
        return tokens_in(self.characters)

    @property
    def is_over(self) -> bool:
        """Has the time run out, or the caller said stop?"""
        over = self.budget.is_stopped or time.monotonic() >= self._deadline
        self.ran_out |= over
        return over

    def afford(self, passages: Iterable[Passage]) -> list[Passage]:
        """Those that are paid for already, and the leading others as far as the budget goes."""
        afforded, closed = [], self.is_over or self.ran_out
        for passage in passages:
            if passage not in self:
                closed = self.ran_out = closed or tokens_in(self.characters + len(passage.text)) > self.budget.tokens
                if closed:
                    continue
                self.charge([passage])
            afforded.append(passage)
        return afforded

    def charge(self, passages: Iterable[Passage]) -> None:
        for passage in passages:
            if passage not in self:
                self._read.add(key_of(passage))
                self.characters += len(passage.text)
                self.words += len(passage.text.split())

    @contextmanager
    def timing(self, passages: Iterable[Passage]) -> Iterator[None]:
        """Time a model at work on these, to price further reading."""
        start = time.monotonic()
        yield
        self._timed_seconds += time.monotonic() - start
        self._timed_tokens += tokens_in(sum(len(passage.text) for passage in passages))

    def seconds_for(self, tokens: int) -> float | None:
        return tokens * self._timed_seconds / self._timed_tokens if self._timed_tokens else None
