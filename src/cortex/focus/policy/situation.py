"""What the policy is told of a moment, and what it makes of it: a trigger, and the features that it learns on."""

import time
from dataclasses import dataclass
from typing import Protocol

from cortex.focus.policy.arms import ARMS, Arm
from cortex.focus.sense import Activity, ramp
from cortex.focus.state import Estimate, State

FULL_STRESS = "break_due"
# In order of urgency. `stress_rising` is a warning to display, and no reason to interrupt.
ALERTS = (FULL_STRESS, "shutdown", "screen_apnea", "rabbit_hole", "zombie_reading")
REST_ALERTS = (FULL_STRESS, "shutdown")  # only rest answers these
TROUBLED = (State.HYPER, State.HYPO)
FEATURES = ("hyper", "hypo", "adrift", "complexity", "tabs", "errors", "hour", "thrashing", "stress")


class Sensed(Protocol):
    """The part of the loop's `Reading` that the policy looks at."""

    @property
    def activity(self) -> Activity | None: ...
    @property
    def estimate(self) -> Estimate: ...


@dataclass(frozen=True)
class Receptivity:
    """Whether this is a bad time. None means that the system does not say."""

    in_call: bool | None = False  # a call, or any use of the microphone
    fullscreen: bool | None = False
    typing: bool | None = False  # known from elsewhere, such as the browser; the reading's own bursts count too
    paused: bool = False  # by the user, or by a locked screen
    snoozed: bool = False


@dataclass(frozen=True)
class Workspace:
    complexity: float | None = None  # from 0 to 1; None without a browser
    tabs: int = 0
    errors: int = 0
    possible: frozenset[Arm] = frozenset(ARMS)  # what there is material and consent for


def triggers(estimate: Estimate, threshold: float) -> list[str]:
    """The state and the alerts that call for a decision, the most urgent first."""
    if FULL_STRESS in estimate.alerts:
        return [alert for alert in REST_ALERTS if alert in estimate.alerts]
    states = [estimate.state.value] if troubled(estimate, threshold) else []
    return states + [alert for alert in ALERTS if alert in estimate.alerts]


def troubled(estimate: Estimate, threshold: float) -> bool:
    return estimate.state in TROUBLED and estimate.probabilities[estimate.state] >= threshold


def features(now: float, reading: Sensed, workspace: Workspace) -> dict[str, float]:
    """Each runs from 0 to 1."""
    estimate, switches = reading.estimate, reading.activity.switch_rate if reading.activity else None
    values = {
        "hyper": estimate.probabilities[State.HYPER],
        "hypo": estimate.probabilities[State.HYPO],
        "adrift": float(not {"rabbit_hole", "zombie_reading"}.isdisjoint(estimate.alerts)),
        "complexity": ramp(workspace.complexity or 0, 0, 1),
        "tabs": ramp(workspace.tabs, 0, 40),
        "errors": ramp(workspace.errors, 0, 5),
        "hour": (time.localtime(now).tm_hour - 5) % 24 / 23,  # a day runs from 05:00, so the small hours are late
        "thrashing": ramp(switches or 0, 0, 15),
        "stress": ramp(estimate.stress, 0, 500),
    }
    return {name: round(value, 4) for name, value in values.items()}
