"""The focus loop: sense, then estimate. It is told the time, so a recording replays exactly as it ran live."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from cortex.focus.sense import WINDOW_SECONDS, Activity, ActivityMeter, Body, BodySensor, InputEvent, Sample
from cortex.focus.state import Baseline, Browsing, Classifier, Estimate, Signals, StateEngine, signals_from
from cortex.settings import FocusSettings

_STEP_SECONDS = 0.5
_STALE_SECONDS = 2


@dataclass(frozen=True)
class Reading:
    t: float
    body: Body | None
    activity: Activity | None
    signals: Signals
    estimate: Estimate

    def to_dict(self) -> dict[str, Any]:
        body = self.body or Body(self.t)
        window = body.window
        parts = {"hrv": body.hrv, "breath": body.breath, "eyes": body.eyes, "posture": body.posture}
        return {
            "time": self.t,
            **_fields(self.estimate),
            "probabilities": dict(self.estimate.probabilities),
            "heart_rate": window.heart_rate if window else None,
            "physio_sqi": window.quality.physio_sqi if window else None,
            "sqi_components": _fields(window.quality) if window else None,
            **{name: _fields(part) if part else None for name, part in (parts | {"input": self.activity}).items()},
            "signals": self.signals,
        }


def _fields(record: object) -> dict[str, Any]:
    """`asdict` copies every number deeply, which costs as much as to estimate the state."""
    return dict(vars(record))


class FocusLoop:
    def __init__(
        self,
        settings: FocusSettings,
        baseline: Baseline | None = None,
        classifier: Classifier | None = None,
        *,
        learn: bool = True,
    ) -> None:
        """With `learn`, `engine.baseline` follows the person as they work."""
        baseline = baseline or Baseline()
        open_ear = baseline.personal.get("open_ear")
        self.sensor = BodySensor(settings, open_ear.centre if open_ear else None)
        self.engine = StateEngine(baseline, classifier, learn=learn)
        self._meter: ActivityMeter | None = None
        self._body: Body | None = None
        self._stepped_at = -math.inf

    def step(
        self,
        now: float,
        sample: Sample | None = None,
        events: Iterable[InputEvent] | None = None,
        *,
        sees_windows: bool = True,
        complexity: float | None = None,
        browsing: Browsing | None = None,
        in_call: bool = False,
    ) -> Reading | None:
        """Take whatever has arrived, and give a reading every half second.

        `events` is None while input cannot be read, and empty while there is merely none.
        `complexity` runs from 0 to 1, for a caller that knows how cluttered the workspace is.
        A call counts as time at work, though no sensor may show anyone.
        """
        if sample:
            self._body = [self._body, *self.sensor.add(sample)][-1]
        self._count(events, now)
        if 0 <= now - self._stepped_at < _STEP_SECONDS:
            return None
        self._stepped_at = now
        body = self._body if self._body and abs(now - self._body.t) <= _STALE_SECONDS else None
        activity = self._meter.summary(now, sees_windows) if self._meter else None
        signals = signals_from(body, activity) | ({} if complexity is None else {"complexity": complexity})
        return Reading(now, body, activity, signals, self.engine.update(signals, now, browsing, in_call=in_call))

    def _count(self, events: Iterable[InputEvent] | None, now: float) -> None:
        if events is None:
            self._meter = None
            return
        if self._meter is None or not 0 <= now - self._stepped_at <= WINDOW_SECONDS:
            self._meter = ActivityMeter(now)  # time that was not watched is not idle time
        for event in events:
            self._meter.add(event)
