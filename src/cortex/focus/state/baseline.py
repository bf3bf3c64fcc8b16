"""What is usual for this person, and cautious stand-ins until that is known."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy
from pydantic import BaseModel, Field, FiniteFloat

from cortex.focus.state.signals import Signals


class _Typical(NamedTuple):
    centre: float
    spread: float  # between people: wide, so that a stranger must be far out to count
    least_spread: float  # within one person: two quiet minutes understate a day
    most_spread: float = math.inf  # or varied work and unnoticed frantic spells widen it until no spell shows


_TYPICAL = {
    "heart_rate": _Typical(74, 12, 4),
    "rmssd": _Typical(40, 20, 6),
    "sdnn": _Typical(50, 22, 8),
    "pnn50": _Typical(15, 15, 5),
    "sd1": _Typical(28, 14, 4),
    "sd2": _Typical(65, 28, 10),
    "lf_hf": _Typical(2, 2, 0.8),
    "sample_entropy": _Typical(1.5, 0.4, 0.2),
    "breath_rate": _Typical(15, 4, 2),
    "blink_rate": _Typical(14, 6, 3),
    "blink_duration": _Typical(0.17, 0.06, 0.03),
    "perclos_60s": _Typical(0.05, 0.1, 0.05),
    "ear_variance": _Typical(0.001, 0.0015, 0.0005),
    "open_ear": _Typical(0.28, 0.05, 0.02),
    "pitch": _Typical(0, 15, 6),
    "yaw": _Typical(0, 20, 10),
    "roll": _Typical(0, 8, 5),
    "key_variability": _Typical(0.9, 0.35, 0.2),
    "correction_rate": _Typical(0.08, 0.08, 0.05, 0.06),
    "mouse_variability": _Typical(1.0, 0.4, 0.25),
    "mouse_reversals": _Typical(12, 15, 10),
    "scroll_back_rate": _Typical(0.25, 0.2, 0.15),
    "switch_rate": _Typical(2, 3, 2, 2.5),
}
# These are already relative, so they are the same for everyone.
_FIXED = {"slump": (0, 0.15), "lean": (0, 0.08), "active_share": (0.8, 0.2), "complexity": (0.3, 0.2)}
SIGNAL_NAMES = (*_TYPICAL, *_FIXED)
_LEAST_SECONDS = 20
# Unless it is calibrated, the eye meter follows the open eye itself, which copes better with a camera that gets moved.
_LEARNT = _TYPICAL.keys() - {"open_ear"}
_TYPICAL_SECONDS, _CALIBRATION_SECONDS = 600, 1800  # how much ordinary work each starting point weighs as
_MEMORY_SECONDS = 24 * 3600  # of work, so about three days
_MOST_SPREADS = 2.5  # a wilder value is learnt as if it were this far out


class Usual(BaseModel, frozen=True):
    centre: FiniteFloat
    spread: FiniteFloat = Field(gt=0)
    seconds: FiniteFloat = Field(default=_CALIBRATION_SECONDS, gt=0)  # the weight of what it rests on


class Baseline(BaseModel, frozen=True):
    personal: dict[str, Usual] = {}

    @property
    def is_known(self) -> bool:
        """Whether any signal has been calibrated, or learnt from as much work."""
        return any(usual.seconds >= _CALIBRATION_SECONDS for usual in self.personal.values())

    @classmethod
    def measure(cls, seconds: Sequence[Signals]) -> Self:
        """From one set of signals a second. A signal that was seldom there is left out."""
        personal = {}
        for name, typical in _TYPICAL.items():
            values = [signals[name] for signals in seconds if name in signals]
            if len(values) >= _LEAST_SECONDS:
                spread = max(typical.least_spread, float(scipy.stats.median_abs_deviation(values, scale="normal")))
                personal[name] = Usual(centre=float(np.median(values)), spread=spread)
        return cls(personal=personal)

    def learn(self, signals: Signals, seconds: float) -> "Baseline":
        """After so many seconds of these signals: a running mean and spread, in which old work slowly fades."""
        personal = dict(self.personal)
        for name in signals.keys() & _LEARNT:
            typical = _TYPICAL[name]
            usual = personal.get(name) or Usual(centre=typical.centre, spread=typical.spread, seconds=_TYPICAL_SECONDS)
            limit, share = _MOST_SPREADS * usual.spread, seconds / (usual.seconds + seconds)
            departure = max(-limit, min(limit, signals[name] - usual.centre))
            spread = max(typical.least_spread, math.sqrt((1 - share) * (usual.spread**2 + share * departure**2)))
            is_known = usual.seconds >= _CALIBRATION_SECONDS  # until then, a stranger keeps the benefit of the doubt
            personal[name] = Usual(
                centre=usual.centre + share * departure,
                spread=min(spread, typical.most_spread) if is_known else spread,
                seconds=min(_MEMORY_SECONDS, usual.seconds + seconds),
            )
        return Baseline(personal=personal)

    def standardise(self, signals: Signals) -> Signals:
        """How many spreads each signal lies above its usual value."""
        scores = {}
        for name, value in signals.items():
            usual = self.personal.get(name)
            centre, spread = (usual.centre, usual.spread) if usual else _FIXED.get(name) or _TYPICAL[name][:2]
            scores[name] = (value - centre) / spread
        return scores
