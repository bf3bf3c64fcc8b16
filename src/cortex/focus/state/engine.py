"""Signals in, an estimate of the state out."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from cortex.focus.sense import WINDOW_SECONDS, ramp
from cortex.focus.state.baseline import Baseline
from cortex.focus.state.classifier import Classifier
from cortex.focus.state.detectors import Browsing, Detectors, Moment
from cortex.focus.state.machine import StateMachine
from cortex.focus.state.rules import NOTHING_KNOWN, Probabilities, State, rule_probabilities
from cortex.focus.state.signals import VITAL_SIGNS, Signals, shows_someone
from cortex.focus.state.stress import BREAK, CEILING, StressIntegral, strain_alerts
from cortex.focus.state.work_time import BREAK_DUE_SECONDS, WorkTime

_RECOVERY_SECONDS = 300
_LULL_SECONDS = 300  # how long a break waits for a good moment, which may never come
_LEARNING_SECONDS = 10
_TROUBLED_WEIGHT = 0.1  # not 0, or someone whose ordinary work looks troubled at first would look so for ever


@dataclass(frozen=True)
class Estimate:
    state: State
    candidate: State | None  # a state that fits, and has not yet lasted for its dwell time
    probabilities: Probabilities
    stress: float
    alerts: list[str]
    work_seconds: float = 0.0  # since the last rest
    present: bool = True

    @property
    def break_overdue(self) -> bool:
        return self.work_seconds >= BREAK_DUE_SECONDS + _LULL_SECONDS


class StateEngine:
    def __init__(self, baseline: Baseline, classifier: Classifier | None = None, *, learn: bool = False) -> None:
        """With `learn`, the baseline follows the person as they work."""
        self.baseline, self._learns, self._unlearnt_seconds = baseline, learn, 0.0
        self._classifier = classifier if classifier and classifier.useful else None
        self._machine, self._detectors = StateMachine(), Detectors()
        self._last_seen: dict[str, tuple[float, float]] = {}
        self._now = self._overloaded_at = -math.inf
        self.stress, self.work = StressIntegral(), WorkTime()

    def update(
        self, signals: Signals, now: float, browsing: Browsing | None = None, *, in_call: bool = False
    ) -> Estimate:
        """`now` is in seconds since the epoch."""
        seconds, self._now = now - self._now, now
        if not 0 <= seconds <= WINDOW_SECONDS:  # the machine slept: that is rest, and no state lasts through it
            self._machine, self._detectors, self._last_seen = StateMachine(), Detectors(), {}
            self.stress.update({}, max(0.0, seconds))
            self.work.update(False, max(0.0, seconds))
            seconds = 0
        self.work.update(in_call or shows_someone(signals) or bool(browsing and browsing.in_use), seconds)
        signals = self._bridged(signals, now)
        scores = self.baseline.standardise(signals)

        machine = self._machine
        if machine.state is State.HYPER:
            self._overloaded_at = now
        recovering = ramp(now - self._overloaded_at, _RECOVERY_SECONDS, 0.8 * _RECOVERY_SECONDS)
        probabilities = rule_probabilities(scores, recovering)
        if self._classifier and probabilities != NOTHING_KNOWN:
            probabilities = self._classifier.refine(probabilities, signals)
        machine.update(probabilities, seconds)
        self.stress.update(scores, seconds)
        moment = Moment(signals, scores, time.localtime(now).tm_hour, machine.state, None if in_call else browsing)
        strain = max(self.stress.value, min(CEILING, BREAK * self.work.seconds / BREAK_DUE_SECONDS))
        alerts = strain_alerts(strain) + self._detectors.update(moment, seconds)
        if self._learns:
            self._learn(signals, seconds)
        return Estimate(
            machine.state,
            machine.candidate,
            machine.probabilities,
            strain,
            alerts,
            self.work.seconds,
            self.work.present,
        )

    def resume(self, spells: Sequence[tuple[float, float]], now: float) -> None:
        """Go on from an earlier session's spells at work, so that a restart does not put off a break."""
        if spells:
            self.work.replay(spells, now)
            self._now = now

    def rested(self, is_break: bool) -> None:
        """Credit a break, or a breathing exercise, that ran to its end."""
        self.stress.credit()
        if is_break:
            self.work.reset()

    def _learn(self, signals: Signals, seconds: float) -> None:
        self._unlearnt_seconds += seconds
        if self._unlearnt_seconds >= _LEARNING_SECONDS:
            troubled = max(self._machine.probabilities[state] for state in (State.HYPER, State.HYPO)) > 0.5
            weight = _TROUBLED_WEIGHT if troubled else 1
            self.baseline, self._unlearnt_seconds = self.baseline.learn(signals, weight * self._unlearnt_seconds), 0.0

    def _bridged(self, signals: Signals, now: float) -> Signals:
        """A vital sign counts for a window longer, so that one rejected second does not restart a dwell time."""
        self._last_seen |= {name: (now, signals[name]) for name in VITAL_SIGNS if name in signals}
        return {name: value for name, (t, value) in self._last_seen.items() if now - t <= WINDOW_SECONDS} | signals
