"""Turns a stream of samples into one reading of the body a second. Live and recorded data both come through here."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from cortex.focus.sense.beats import FOLLOWED_SHARE, Timeline, reliable_hrv
from cortex.focus.sense.breath import BREATH_SECONDS, Breath, breathing
from cortex.focus.sense.eyes import Blink, BlinkShape, EyeMeter, Eyes
from cortex.focus.sense.hrv import Hrv
from cortex.focus.sense.posture import Posture, PostureMeter
from cortex.focus.sense.quality import Quality, assess
from cortex.focus.sense.rate import RateTracker, Tuning
from cortex.focus.sense.sample import Sample
from cortex.focus.sense.signals import RATE, WINDOW, WINDOW_SECONDS, Floats, band_pass, coverage, resample
from cortex.focus.sense.waveform import PROJECTIONS, fuse, pos
from cortex.settings import FocusSettings

_ENOUGH_FRAMES = 11  # a second; with far fewer, a fast pulse or its harmonic folds over and passes for a slow one
TOO_FEW_FRAMES = "Too few frames arrive to read a pulse, which takes 10 a second. Dim light slows a webcam down."


@dataclass(frozen=True)
class Window:
    start: float
    end: float
    estimate: float | None  # the best guess in bpm, or None if no skin was seen
    quality: Quality

    @property
    def heart_rate(self) -> float | None:
        """The only rate that a user is shown."""
        return self.estimate if self.quality.passed else None


@dataclass(frozen=True)
class Body:
    """What is known at one second. Whatever could not be measured is None."""

    t: float
    window: Window | None = None
    hrv: Hrv | None = None
    breath: Breath | None = None
    blinks: tuple[Blink, ...] = ()  # those since the last reading
    eyes_seen: bool = False  # in this second
    eyes: Eyes | None = None
    posture: Posture | None = None
    problem: str | None = None


class BodySensor:
    def __init__(
        self,
        settings: FocusSettings,
        open_ear: float | None = None,
        tuning: Tuning | None = None,
        blink_shape: BlinkShape | None = None,
    ) -> None:
        self._projection = PROJECTIONS.get(settings.rppg_method, pos)
        self._tscan = None
        if settings.rppg_method == "tscan":
            from cortex.focus.sense.tscan import TsCan

            self._tscan = TsCan(settings)
        self._open_ear, self._tuning, self._blink_shape = open_ear, tuning or Tuning(), blink_shape or BlinkShape()
        self._restart(-np.inf)

    def _restart(self, t: float) -> None:
        self._origin, self._elapsed = t, 0
        self._samples: deque[Sample] = deque()
        self._heights: deque[Floats] = deque(maxlen=BREATH_SECONDS)
        self._tracker, self._timeline = RateTracker(self._tuning), Timeline()
        self._eyes, self._posture = EyeMeter(self._open_ear, self._blink_shape), PostureMeter()

    @property
    def method_problem(self) -> str | None:
        """Why the chosen method is not the one in use."""
        return self._tscan.failure if self._tscan else None

    def add(self, sample: Sample) -> list[Body]:
        """Returns a reading for each whole second that this sample completes."""
        if not self._samples or not 0 <= sample.t - self._samples[-1].t <= WINDOW_SECONDS:
            self._restart(sample.t)  # after a pause or a sleep, nothing from before may pass for the present
        if self._tscan:
            self._tscan.add(sample)
        self._samples.append(replace(sample, patch=None) if self._tscan else sample)
        readings = []
        while sample.t >= self._origin + self._elapsed + 1:
            self._elapsed += 1
            readings.append(self._read(self._origin + self._elapsed))
        return readings

    def last_blinks(self) -> list[Blink]:
        """At the end of a recording, the blinks that no reading has reported yet."""
        return self._eyes.update(*self._ears(), self._samples[-1].t, final=True) if self._samples else []

    def _read(self, now: float) -> Body:
        while self._samples[1].t <= now - WINDOW_SECONDS:
            self._samples.popleft()
        latest = [sample for sample in self._samples if now - 1 < sample.t <= now]
        blinks = self._eyes.update(*self._ears(), now)
        window = self._window(now) if self._elapsed >= WINDOW_SECONDS else None
        bpm = window.heart_rate if window else None
        pulse = self._timeline.pulse() if bpm else None
        breath = breathing(pulse, self._head_height(latest, now))
        # The breath causes most of the beat-to-beat change. If the filter cannot follow it, HRV would read far too low.
        outpaced = bpm and breath and breath.rate > FOLLOWED_SHARE * bpm
        return Body(
            t=now,
            window=window,
            hrv=reliable_hrv(pulse) if pulse and not outpaced else None,
            breath=breath,
            blinks=tuple(blinks),
            eyes_seen=self._eyes.in_view,
            eyes=self._eyes.summary(),
            posture=self._posture.update([sample.head for sample in latest if sample.head]),
            problem=_problem(latest),
        )

    def _window(self, end: float) -> Window:
        start = end - WINDOW_SECONDS
        times, colours = self._skin()
        if (seen := coverage(times, start, end)) < 0.2:
            self._tracker = RateTracker(self._tuning)  # the next face may be someone else's
            self._timeline.extend(np.zeros(WINDOW), 0, Quality())
            return Window(start, end, None, Quality())
        movement = self._movement(start)
        wave, darkness = fuse(resample(times, colours, start, WINDOW), movement, self._projection)
        if self._tscan and (learned := self._tscan.wave(start)) is not None:
            wave = learned
        rate = self._tracker.update(wave, darkness)
        keyframes = np.array([sample.t for sample in self._samples if sample.keyframe])
        seen = min(seen, len(times) / (_ENOUGH_FRAMES * WINDOW_SECONDS))
        window = Window(start, end, rate.bpm, assess(wave, darkness, movement.mean(axis=0), keyframes, rate, seen))
        self._timeline.extend(wave, rate.bpm, window.quality)
        return window

    def _skin(self) -> tuple[Floats, Floats]:
        """The times and colours of the frames that show every region. One that is often missing is NaN throughout."""
        times = np.array([sample.t for sample in self._samples if sample.colours is not None])
        colours = np.array([sample.colours for sample in self._samples if sample.colours is not None])
        if not len(times):
            return times, colours
        present = colours.min(axis=2) > 0  # NaN fails this too
        unsteady = present.sum(axis=0) < 0.9 * present.sum(axis=0).max()
        colours[:, unsteady] = np.nan
        frames = present[:, ~unsteady].all(axis=1)
        return times[frames], colours[frames]

    def _movement(self, start: float) -> Floats:
        """Each region's x and y at pulse frequencies, in face heights. A trace does not say, and counts as still."""
        tracked = [(sample.t, sample.centres, sample.head.size) for sample in self._samples if sample.head]
        if not tracked:
            return np.zeros((1, 2, WINDOW))
        times, centres, sizes = map(np.array, zip(*tracked, strict=True))
        return band_pass(resample(times, centres / float(sizes.mean()), start, WINDOW))

    def _ears(self) -> tuple[Floats, Floats]:
        times, ears = np.reshape([(each.t, each.ear) for each in self._samples if each.ear is not None], (-1, 2)).T
        return times, ears

    def _head_height(self, latest: list[Sample], now: float) -> Floats | None:
        """The head's height over the breathing window, if it was in view throughout."""
        heights = np.array([(sample.t, sample.head.y) for sample in latest if sample.head])
        if len(heights):
            self._heights.append(resample(heights[:, 0], heights[:, 1], now - 1, RATE))
        else:
            self._heights.clear()
        return np.concatenate(self._heights) if len(self._heights) == BREATH_SECONDS else None


def _problem(second: list[Sample]) -> str | None:
    problems = [sample.problem for sample in second if sample.problem]
    if 2 * len(problems) > len(second):
        return problems[-1]
    return TOO_FEW_FRAMES if len(second) < 0.8 * _ENOUGH_FRAMES else None
