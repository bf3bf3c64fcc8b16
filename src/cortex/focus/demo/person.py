"""A made-up person: skin colour and eyelids in place of a camera, and a mouse in place of the desktop."""

import math
import time

import numpy as np

from cortex.focus.feeds import Clock, Feed
from cortex.focus.sense import Desktop, InputEvent, Sample

_FRAME_SECONDS = 1 / 20
_SKIN = np.array([[170.0, 130.0, 110.0]])
_FLUSH = 0.003 * np.array([0.33, 0.77, 0.53])  # how much a beat darkens red, green and blue
_BPM_A_SECOND = 1.5  # how fast the pulse moves to its new rate


class Pace:
    """A clock that runs `speed` times too fast."""

    def __init__(self, speed: float) -> None:
        self.speed, self._now = speed, time.time()
        self._due = time.monotonic()
        self.clock = Clock(lambda: self._now, self._sleep)

    def _sleep(self, seconds: float) -> None:
        self._now += seconds
        self._due = max(self._due + seconds / self.speed, time.monotonic() - 0.1)
        time.sleep(max(0.0, self._due - time.monotonic()))


class Person(Feed):
    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.overloaded = False
        self._bpm, self._phase = 70.0, 0.0
        self._grain = np.random.default_rng(0)

    def next(self) -> Sample:
        self._clock.sleep(_FRAME_SECONDS)
        now, step = self._clock.now(), _BPM_A_SECOND * _FRAME_SECONDS
        self._bpm += min(step, max(-step, (104 if self.overloaded else 70) - self._bpm))
        self._phase += 2 * math.pi * (self._bpm + 3 * math.sin(now * math.pi / 2)) / 60 * _FRAME_SECONDS
        blood = math.cos(self._phase) + 0.3 * math.cos(2 * self._phase + 1)
        blinking = now % (25 if self.overloaded else 4) < 0.15
        colours = _SKIN * (1 - blood * _FLUSH) + self._grain.normal(0, 0.03, _SKIN.shape)
        return Sample(now, colours, (0.1 if blinking else 0.3) + self._grain.normal(0, 0.004))


class Hands(Desktop):
    """It is never entered, so it listens to nothing real."""

    def __init__(self, clock: Clock, person: Person) -> None:
        super().__init__(clock.now)
        self._person, self._input_problem, self._window, self._ticks = person, None, 1, 0

    def events(self) -> list[InputEvent]:
        now, self._ticks, frantic = self._clock(), self._ticks + 1, self._person.overloaded
        direction = (-1) ** (self._ticks // (8 if frantic else 400))
        return [
            InputEvent(now, "move", 30 * direction),
            *[InputEvent(now, "switch")] * (frantic and not self._ticks % 60),
        ]
