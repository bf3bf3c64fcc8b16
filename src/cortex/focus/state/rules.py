"""The rules that score each state. They read standard scores: spreads above the person's usual value.

Cues add up as evidence. A main cue is worth about 1 and a state needs about 1.5, so no cue is enough alone, and a calm
signal or a missing one takes nothing away from those that speak.
"""

import math
from enum import StrEnum
from typing import NamedTuple

from cortex.focus.sense import ramp
from cortex.focus.state.signals import Signals


class State(StrEnum):
    FLOW = "FLOW"  # engaged and steady
    HYPER = "HYPER"  # overloaded
    HYPO = "HYPO"  # disengaged or drowsy
    RECOVERY = "RECOVERY"  # calming down after HYPER
    UNKNOWN = "unknown"


Probabilities = dict[State, float]
HIGH, LOW, EITHER = 1, -1, 0
Cue = dict[str, int]  # signals that measure one thing, and the direction in which each counts


class _Rule(NamedTuple):
    main: tuple[Cue, ...]
    supporting: tuple[tuple[float, Cue], ...]  # with their weights; ordinary work shows these too
    most_support: float


_LOW_HRV: Cue = {"rmssd": LOW, "sdnn": LOW, "pnn50": LOW, "sd1": LOW, "sd2": LOW}
_HYPER = _Rule(
    main=({"heart_rate": HIGH}, {"switch_rate": HIGH}, {"correction_rate": HIGH}, {"mouse_reversals": HIGH}),
    supporting=(
        (0.6, {"blink_rate": LOW}),
        (0.3, _LOW_HRV),  # it falls whenever the pulse rises, so it is little news
        (0.1, {"lf_hf": HIGH, "sample_entropy": LOW}),
        (0.15, {"lean": HIGH}),
        (0.15, {"complexity": HIGH}),
        (0.1, {"key_variability": HIGH, "mouse_variability": HIGH}),
        (0.1, {"scroll_back_rate": HIGH}),
    ),
    most_support=0.7,
)
# Only the eyes tell drowsiness from reading. Looking down at a desk narrows them and lowers the head at once, so
# the supporting cues are no independent evidence, and only tip the balance.
_HYPO = _Rule(
    main=({"perclos_60s": HIGH}, {"blink_duration": HIGH}, {"blink_rate": HIGH}),
    supporting=(
        (0.1, {"slump": HIGH, "pitch": HIGH}),
        (0.05, {"yaw": EITHER, "roll": EITHER}),
        (0.05, {"ear_variance": HIGH}),
        (0.05, {"heart_rate": LOW}),
        (0.05, {"active_share": LOW}),
    ),
    most_support=0.15,
)
# FLOW needs at least two of these to be measured, and none of them to be off.
_UNSTEADY: Cue = {
    "heart_rate": EITHER,
    "rmssd": LOW,
    "blink_rate": HIGH,
    "mouse_reversals": HIGH,
    "switch_rate": HIGH,
    "correction_rate": HIGH,
}

_MAIN_SCORES, _SUPPORTING_SCORES = (1.5, 2.75), (1, 2)  # where a cue begins to count, and where it counts in full
_EXTREME_SCORES, _EXTREME_BONUS = (4, 8), 0.3
_EVEN_ODDS, _LOG_ODDS_A_CUE = 1.15, 5  # one cue gives 32%, one and a half 85%, and two 99%
_LEAST_CALM, _MOST_CALM = 0.25, 0.95  # of what HYPER and HYPO leave
NOTHING_KNOWN: Probabilities = {state: float(state is State.UNKNOWN) for state in State}


def rule_probabilities(scores: Signals, recovering: float) -> Probabilities:
    """`recovering` is 1 just after HYPER and fades to 0. It moves calm from FLOW to RECOVERY."""
    departures = _departures(_UNSTEADY, scores)
    if len(departures) + ("active_share" in scores) < 2:
        return NOTHING_KNOWN
    hyper, hypo = _odds(_HYPER, scores), _odds(_HYPO, scores)
    total = 1 + hyper + hypo
    steady = ramp(max(departures), *reversed(_MAIN_SCORES))
    working = ramp(scores.get("active_share", 0), -3.5, -2.5)
    flow = _calm(steady * working) * (1 - recovering) / total
    recovery = _calm(steady) * recovering / total
    shares = [flow, hyper / total, hypo / total, recovery, 1 / total - flow - recovery]
    return dict(zip(State, shares, strict=True))


def _calm(fit: float) -> float:
    return _LEAST_CALM + (_MOST_CALM - _LEAST_CALM) * fit


def _odds(rule: _Rule, scores: Signals) -> float:
    main = [_score(cue, scores) for cue in rule.main]
    evidence = sum(ramp(score, *_MAIN_SCORES) for score in main)
    support = sum(weight * ramp(_score(cue, scores), *_SUPPORTING_SCORES) for weight, cue in rule.supporting)
    support += _EXTREME_BONUS * ramp(max(main), *_EXTREME_SCORES)
    return math.exp(_LOG_ODDS_A_CUE * (evidence + min(support, rule.most_support) - _EVEN_ODDS))


def _score(cue: Cue, scores: Signals) -> float:
    """The mean over those of its signals that were measured."""
    departures = _departures(cue, scores)
    return sum(departures) / len(departures) if departures else 0.0


def _departures(cue: Cue, scores: Signals) -> list[float]:
    return [sign * scores[name] if sign else abs(scores[name]) for name, sign in cue.items() if name in scores]
