"""What is usual for this person, and cautious stand-ins until they have calibrated."""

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


_TYPICAL = {
    "heart_rate": _Typical(74, 14, 4),
    "rmssd": _Typical(40, 20, 6),
    "breath_rate": _Typical(15, 4, 2),
    "blink_rate": _Typical(14, 7, 3),
    "perclos_60s": _Typical(0.05, 0.1, 0.05),
    "open_ear": _Typical(0.28, 0.05, 0.02),
    "key_variability": _Typical(0.9, 0.35, 0.2),
    "correction_rate": _Typical(0.08, 0.08, 0.05),
    "mouse_variability": _Typical(1.0, 0.4, 0.25),
    "mouse_reversals": _Typical(12, 15, 10),
    "scroll_back_rate": _Typical(0.25, 0.2, 0.15),
    "switch_rate": _Typical(2, 3, 2),
}
# These are already relative, so they are the same for everyone.
_FIXED = {"slump": (0, 0.15), "lean": (0, 0.08), "active_share": (0.8, 0.2), "complexity": (0.3, 0.2)}
SIGNAL_NAMES = (*_TYPICAL, *_FIXED)
_LEAST_SECONDS = 20


class Usual(BaseModel, frozen=True):
    centre: FiniteFloat
    spread: FiniteFloat = Field(gt=0)


class Baseline(BaseModel, frozen=True):
    personal: dict[str, Usual] = {}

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

    def standardise(self, signals: Signals) -> Signals:
        """How many spreads each signal lies above its usual value."""
        scores = {}
        for name, value in signals.items():
            usual = self.personal.get(name)
            centre, spread = (usual.centre, usual.spread) if usual else _FIXED.get(name) or _TYPICAL[name][:2]
            scores[name] = (value - centre) / spread
        return scores
