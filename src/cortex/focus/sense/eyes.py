"""Blinks and eye closure, from the eye aspect ratio (EAR)."""

from collections import deque
from dataclasses import dataclass
from statistics import median

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from cortex.focus.sense.signals import RATE, TINY, Floats, coverage, resample

_CLOSING, _OPENING = 6, 12  # samples: a lid falls within 0.2 s and is back within 0.4 s
# As shares of the open eye. A small or blurred eye dips by a tenth when it shuts, and a sharp one by half.
_LEAST_FALL, _MOST_FALL = 0.08, 0.26
_LEAST_CLOSURE = 0.15
_LEAST_SECONDS = 30


@dataclass(frozen=True)
class BlinkShape:
    """What counts as a blink. Chosen on data."""

    tremors: float = 10  # the fall, in multiples of the ratio's usual tremor
    comeback: float = 0.65  # the rise, as a share of that fall


@dataclass(frozen=True)
class Blink:
    t: float
    seconds: float  # its width at half depth
    depth: float  # as a share of the open eye


@dataclass(frozen=True)
class Eyes:
    """The last minute."""

    blink_rate: float  # a minute
    blink_duration: float | None  # mean seconds
    perclos_60s: float  # the share of the time with the eyes closed
    ear_variance: float
    open_ear: float


class EyeMeter:
    def __init__(self, open_ear: float | None, shape: BlinkShape) -> None:
        """`open_ear` is the person's calibrated level. Without it, the last five minutes give one."""
        self._open_ear, self._shape = open_ear, shape
        self._levels: deque[float] = deque(maxlen=300)
        self._tremors: deque[float] = deque(maxlen=30)
        self._depths: deque[float] = deque([0.3], maxlen=30)
        self._seconds: deque[tuple[Floats | None, list[Blink]]] = deque(maxlen=60)
        self._last_blink = -np.inf

    def update(self, times: Floats, ears: Floats, now: float, *, final: bool = False) -> list[Blink]:
        """Call each second with the readings of the last few. Returns the blinks that have ended since."""
        if coverage(times, now - 1, now) < 0.5:
            self._seconds.append((None, []))
            return []
        start = now - 3
        recent = resample(times, ears, start, 3 * RATE)
        self._levels.append(float(np.median(recent[-RATE:])))
        self._tremors.append(
            float(np.median(np.abs(recent[-RATE:] - recent[-RATE - 3 : -3]) / (self._levels[-1] + TINY)))
        )
        fall = float(np.clip(self._shape.tremors * median(self._tremors), _LEAST_FALL, _MOST_FALL))
        earliest = max(now - 1.7, self._last_blink + 0.15)
        latest = now if final else now - _OPENING / RATE
        blinks = [
            blink
            for blink in _find_blinks(recent, start, fall, self._shape.comeback * fall)
            if earliest < blink.t <= latest and coverage(times, blink.t - 0.1, blink.t + 0.1) > 0.7
        ]
        self._last_blink = blinks[-1].t if blinks else self._last_blink
        self._seconds.append((recent[-RATE:], blinks))
        self._depths.extend(blink.depth for blink in blinks)
        return blinks

    @property
    def in_view(self) -> bool:
        return bool(self._seconds) and self._seconds[-1][0] is not None

    def summary(self) -> Eyes | None:
        seen = [ears for ears, _ in self._seconds if ears is not None]
        if len(seen) < _LEAST_SECONDS or not self.in_view:
            return None
        ears, durations = np.concatenate(seen), [blink.seconds for _, blinks in self._seconds for blink in blinks]
        open_ear = sorted(self._levels)[len(self._levels) * 3 // 4]
        closure = max(_LEAST_CLOSURE, 0.8 * median(self._depths))  # four fifths as shut as in the person's own blinks
        return Eyes(
            blink_rate=60 * len(durations) / len(seen),
            blink_duration=float(np.mean(durations)) if durations else None,
            perclos_60s=float(np.mean(ears < (1 - closure) * (self._open_ear or open_ear))),
            ear_variance=float(ears.var()),
            open_ear=open_ear,
        )


def _find_blinks(ears: Floats, start: float, fall: float, rise: float) -> list[Blink]:
    """A blink is a quick dip that comes back. Looking down lowers the ratio as far, but it stays there."""
    ears = np.convolve(np.pad(ears, 1, "edge"), (0.2, 0.6, 0.2), "valid")
    around = sliding_window_view(np.pad(ears, (_CLOSING, _OPENING), "edge"), _CLOSING + 1 + _OPENING)
    before, after = around[:, :_CLOSING].max(axis=1), around[:, -_OPENING:].max(axis=1)
    fit = np.minimum((before - ears) / fall, (after - ears) / rise) / (before + TINY)
    peaks, found = scipy.signal.find_peaks(fit.clip(0), height=1, distance=5, prominence=0.5, width=0)
    rows = np.column_stack([start + peaks / RATE, found["widths"] / RATE, 1 - ears[peaks] / (before[peaks] + TINY)])
    return [Blink(*row) for row in rows.tolist()]
