"""The rules that score each state. They read standard scores: spreads above the person's usual value."""

from collections.abc import Callable
from enum import StrEnum

import numpy as np
import scipy

from cortex.focus.sense import ramp
from cortex.focus.state.signals import Signals


class State(StrEnum):
    FLOW = "FLOW"  # engaged and steady
    HYPER = "HYPER"  # overloaded
    HYPO = "HYPO"  # disengaged or drowsy
    RECOVERY = "RECOVERY"  # calming down after HYPER
    UNKNOWN = "unknown"


Probabilities = dict[State, float]
Cues = dict[str, tuple[float, Callable[[float], float]]]  # for each signal, its weight and how well a score fits


def _high(score: float) -> float:
    return ramp(score, 1, 2)


def _low(score: float) -> float:
    return _high(-score)


def _not_high(score: float) -> float:
    return 1 - _high(score)


def _not_low(score: float) -> float:
    return 1 - _low(score)


def _usual(score: float) -> float:
    return _not_high(abs(score))


_HYPER: Cues = {
    "heart_rate": (0.20, _high),
    "rmssd": (0.15, _low),
    "blink_rate": (0.12, _low),
    "lean": (0.08, _high),
    "mouse_reversals": (0.15, _high),
    "switch_rate": (0.15, _high),
    "complexity": (0.15, _high),
    "correction_rate": (0.08, _high),
    "key_variability": (0.04, _high),
    "mouse_variability": (0.03, _high),
    "scroll_back_rate": (0.04, _high),
}
_HYPO: Cues = {
    "heart_rate": (0.15, _low),
    "blink_rate": (0.20, _high),
    "perclos_60s": (0.20, _high),
    "slump": (0.20, _high),
    "active_share": (0.25, lambda score: _low(score + 1)),
}
_STEADY: Cues = {
    "heart_rate": (0.25, _usual),
    "rmssd": (0.15, _not_low),
    "blink_rate": (0.15, _not_high),
    "active_share": (0.25, _not_low),
    "mouse_reversals": (0.10, _not_high),
    "switch_rate": (0.10, _not_high),
}

_LEAST_WEIGHT = 0.35  # a state whose cues are mostly absent is not blown up from the few that remain
_UNKNOWN_SCORE = 0.2  # what a state must beat
_TEMPERATURE = 0.08
NOTHING_KNOWN: Probabilities = {state: float(state is State.UNKNOWN) for state in State}


def rule_probabilities(scores: Signals, recovering: float) -> Probabilities:
    """`recovering` is 1 just after HYPER and fades to 0. It moves calm from FLOW to RECOVERY."""
    present = [name for name in _STEADY if name in scores]
    if len(present) < 2:
        return NOTHING_KNOWN
    hyper, hypo = _fit(_HYPER, scores), _fit(_HYPO, scores)
    # Overload takes several cues, but one is enough to rule out calm: a steady mouse cannot outvote a racing pulse.
    calm = _fit(_STEADY, scores) * (1 - max(hyper, hypo)) * _worst_fit(scores, "heart_rate", "rmssd")
    flow = calm * (1 - recovering) * _worst_fit(scores, "active_share")
    fits = [flow, hyper, hypo, calm * recovering, _UNKNOWN_SCORE]
    return dict(zip(State, scipy.special.softmax(np.array(fits) / _TEMPERATURE).tolist(), strict=True))


def _fit(cues: Cues, scores: Signals) -> float:
    """The weighted mean over the cues that are present."""
    found = [(weight, fits(scores[name])) for name, (weight, fits) in cues.items() if name in scores]
    return sum(weight * fit for weight, fit in found) / max(_LEAST_WEIGHT, sum(weight for weight, _ in found))


def _worst_fit(scores: Signals, *names: str) -> float:
    """The least steady of these signals. One that is absent raises no doubt."""
    return min((_STEADY[name][1](scores[name]) for name in names if name in scores), default=1.0)
