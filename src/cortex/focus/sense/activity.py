"""Keyboard, mouse and window activity, as timings and counts. Nothing here can hold a key or a title."""

import math
from collections import Counter, deque
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Literal

Kind = Literal["key", "correction", "move", "click", "scroll", "scroll_back", "switch"]

_SPAN = 60  # seconds
_LEAST_SECONDS = 15
_LEAST_EVENTS = 10
_LEAST_KEYS = 30  # for a share of corrections: one mistyped word among fewer would look frantic
_TYPING_PAUSE = 2.0
_REPEAT_SECONDS = 0.06  # a held key repeats faster than a finger can
_BURST_KEYS, _BURST_SECONDS = 4, 3
_BUSY_IDLE_SECONDS = 15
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

    @property
    def busy(self) -> bool:
        """The hands are at work now, and have been for most of the minute."""
        return self.idle_seconds < _BUSY_IDLE_SECONDS and self.active_share > 0.5


class ActivityMeter:
    def __init__(self, start: float) -> None:
        self._start = self._last_input = start
        self._last_correction = -math.inf
        self._events: deque[InputEvent] = deque()
        self._steps: deque[InputEvent] = deque()

    def add(self, event: InputEvent) -> None:
        self._last_input = max(self._last_input, event.t)
        if event.kind == "correction":
            before, self._last_correction = self._last_correction, event.t
            if 0 <= event.t - before < _REPEAT_SECONDS and self._events and self._events[-1].kind == "correction":
                return  # Backspace held down is one correction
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
        counts = Counter(event.kind for event in self._events)
        keys = [event.t for event in self._events if event.kind in ("key", "correction")]
        steps = [step for step in self._steps if math.hypot(step.dx, step.dy) >= _LEAST_STEP]
        turns = sum(b.t - a.t < _STROKE_PAUSE and a.dx * b.dx + a.dy * b.dy < 0 for a, b in pairwise(steps))
        stretches = {(now - event.t) // 5 if event.t < now else 0 for event in chain(self._events, self._steps)}
        scrolls = counts["scroll"] + counts["scroll_back"]
        return Activity(
            idle_seconds=max(0.0, now - self._last_input),
            active_share=min(1.0, len(stretches) / math.ceil(span / 5)),
            key_rate=len(keys) * 60 / span,
            key_variability=_variability([b - a for a, b in pairwise(keys) if b - a < _TYPING_PAUSE]),
            correction_rate=counts["correction"] / len(keys) if len(keys) >= _LEAST_KEYS else None,
            mouse_variability=_variability([math.hypot(step.dx, step.dy) for step in steps]),
            mouse_reversals=turns * 60 / span,
            scroll_back_rate=counts["scroll_back"] / scrolls if scrolls >= _LEAST_EVENTS else None,
            switch_rate=counts["switch"] * 60 / span if sees_windows else None,
            typing_burst=len(keys) >= _BURST_KEYS and now - keys[-_BURST_KEYS] <= _BURST_SECONDS,
        )


def _variability(values: list[float]) -> float | None:
    if len(values) < _LEAST_EVENTS or (mean := sum(values) / len(values)) <= 0:
        return None
    return math.dist(values, [mean] * len(values)) / math.sqrt(len(values)) / mean
