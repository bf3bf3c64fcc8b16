"""Signals in, an estimate of the state out."""

import math
import time
from dataclasses import dataclass

from cortex.focus.sense import WINDOW_SECONDS, ramp
from cortex.focus.state.baseline import Baseline
from cortex.focus.state.classifier import Classifier
from cortex.focus.state.detectors import Browsing, Detectors, Moment
from cortex.focus.state.machine import StateMachine
from cortex.focus.state.rules import NOTHING_KNOWN, Probabilities, State, rule_probabilities
from cortex.focus.state.signals import Signals
from cortex.focus.state.stress import StressIntegral

_RECOVERY_SECONDS = 300
_BRIDGED = ("heart_rate", "rmssd", "breath_rate")


@dataclass(frozen=True)
class Estimate:
    state: State
    candidate: State | None  # a state that fits, and has not yet lasted for its dwell time
    probabilities: Probabilities
    stress: float
    alerts: list[str]


class StateEngine:
    def __init__(self, baseline: Baseline, classifier: Classifier | None = None) -> None:
        self._baseline = baseline
        self._classifier = classifier if classifier and classifier.useful else None
        self._machine, self._detectors = StateMachine(), Detectors()
        self._last_seen: dict[str, tuple[float, float]] = {}
        self._now = self._overloaded_at = -math.inf
        self.stress = StressIntegral(baseline)

    def update(self, signals: Signals, now: float, browsing: Browsing | None = None) -> Estimate:
        """`now` is in seconds since the epoch."""
        seconds, self._now = now - self._now, now
        if not 0 <= seconds <= WINDOW_SECONDS:  # the machine slept: that is rest, and no state lasts through it
            self._machine, self._detectors, self._last_seen = StateMachine(), Detectors(), {}
            self.stress.update({}, max(0.0, seconds))
            seconds = 0
        signals = self._bridged(signals, now)
        scores = self._baseline.standardise(signals)

        machine = self._machine
        if machine.state is State.HYPER:
            self._overloaded_at = now
        recovering = ramp(now - self._overloaded_at, _RECOVERY_SECONDS, 0.8 * _RECOVERY_SECONDS)
        probabilities = rule_probabilities(scores, recovering)
        if self._classifier and probabilities != NOTHING_KNOWN:
            probabilities = self._classifier.refine(probabilities, signals)
        machine.update(probabilities, seconds)
        self.stress.update(scores, seconds)
        moment = Moment(signals, scores, time.localtime(now).tm_hour, machine.state, browsing)
        alerts = self._detectors.update(moment, seconds)
        return Estimate(
            machine.state, machine.candidate, machine.probabilities, self.stress.value, self.stress.alerts + alerts
        )

    def _bridged(self, signals: Signals, now: float) -> Signals:
        """A vital sign counts for a window longer, so that one rejected second does not restart a dwell time."""
        self._last_seen |= {name: (now, signals[name]) for name in _BRIDGED if name in signals}
        return {name: value for name, (t, value) in self._last_seen.items() if now - t <= WINDOW_SECONDS} | signals
