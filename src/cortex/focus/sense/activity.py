"""Keyboard, mouse and window activity, as timings and counts. Nothing here can hold a key or a title."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

Kind = Literal["key", "correction", "move", "click", "scroll", "scroll_back", "switch"]

_SPAN = 60  # seconds
_LEAST_SECONDS = 15
_LEAST_EVENTS = 10
_TYPING_PAUSE = 2.0
_BURST_KEYS, _BURST_SECONDS = 4, 3
_MOVE_SECONDS = 0.05  # moves are pooled into steps this long, so a 1,000 Hz mouse reads like any other
_LEAST_STEP = 5  # pixels
_STROKE_PAUSE = 0.3


@dataclass(frozen=True, slots=True)
class InputEvent:
    t: float
    kind: Kind
    dx: float = 0.0
    dy: float = 0.0


@dataclass(frozen=True)
class Activity:
    """The last minute. Rates are a minute, and a measure with too few events behind it is None."""

    idle_seconds: float  # since the last event
    active_share: float  # of the 5 s stretches, those with any input
    key_rate: float
    key_variability: float | None  # the spread of the gaps between keys, over their mean
    correction_rate: float | None  # Backspace and Delete, as a share of the keys
    mouse_variability: float | None  # the spread of the pointer's speed, over its mean
    mouse_reversals: float  # sharp turns within a stroke
    scroll_back_rate: float | None  # upward scrolls, as a share of all scrolls
    switch_rate: float | None  # None where windows cannot be watched
    typing_burst: bool = False  # several keys in the last few seconds


class ActivityMeter:
    def __init__(self, start: float) -> None:
        self._start = self._last_input = start
        self._events: deque[InputEvent] = deque()
        self._steps: deque[InputEvent] = deque()

    def add(self, event: InputEvent) -> None:
        self._last_input = max(self._last_input, event.t)
        if event.kind != "move":
            self._events.append(event)
        elif self._steps and event.t - (step := self._steps[-1]).t < _MOVE_SECONDS:
            self._steps[-1] = InputEvent(step.t, "move", step.dx + event.dx, step.dy + event.dy)
        else:
            self._steps.append(event)

    def summary(self, now: float, sees_windows: bool) -> Activity | None:
        for events in (self._events, self._steps):
            while events and events[0].t <= now - _SPAN:
                events.popleft()
        if (span := min(_SPAN, now - self._start)) < _LEAST_SECONDS:
            return None
        keys = self._times("key", "correction")
        steps = [step for step in self._steps if math.hypot(step.dx, step.dy) >= _LEAST_STEP]
        turns = sum(b.t - a.t < _STROKE_PAUSE and a.dx * b.dx + a.dy * b.dy < 0 for a, b in pairwise(steps))
        stretches = {max(0, now - event.t) // 5 for events in (self._events, self._steps) for event in events}
        return Activity(
            idle_seconds=max(0.0, now - self._last_input),
            active_share=min(1.0, len(stretches) / math.ceil(span / 5)),
            key_rate=len(keys) * 60 / span,
            key_variability=_variability(b - a for a, b in pairwise(keys) if b - a < _TYPING_PAUSE),
            correction_rate=_share(self._times("correction"), keys),
            mouse_variability=_variability(math.hypot(step.dx, step.dy) for step in steps),
            mouse_reversals=turns * 60 / span,
            scroll_back_rate=_share(self._times("scroll_back"), self._times("scroll", "scroll_back")),
            switch_rate=len(self._times("switch")) * 60 / span if sees_windows else None,
            typing_burst=sum(now - t <= _BURST_SECONDS for t in keys) >= _BURST_KEYS,
        )

    def _times(self, *kinds: Kind) -> list[float]:
        return [event.t for event in self._events if event.kind in kinds]


def _variability(values: Iterable[float]) -> float | None:
    array = np.fromiter(values, float)
    return float(array.std() / array.mean()) if len(array) >= _LEAST_EVENTS and array.mean() > 0 else None


def _share(some: list[float], all_of_them: list[float]) -> float | None:
    return len(some) / len(all_of_them) if len(all_of_them) >= _LEAST_EVENTS else None
