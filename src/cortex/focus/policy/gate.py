"""The receptivity gate: the times at which no card may appear, however bad things look."""

import time

from cortex.focus.policy.situation import FULL_STRESS, REST_ALERTS, Receptivity, Sensed
from cortex.settings import TriggerSettings


def bad_time(now: float, cause: str, signs: Receptivity, reading: Sensed, settings: TriggerSettings) -> str | None:
    """Why the user must not be interrupted now for this cause, or None."""
    any_hour = cause in REST_ALERTS and settings.rest_after_hours
    typing = signs.typing or (reading.activity and reading.activity.typing_burst)
    overdue = cause == FULL_STRESS and reading.estimate.break_overdue
    reasons = {
        "Focus is paused.": signs.paused,
        "Cards are snoozed.": signs.snoozed,
        "You are in a call.": signs.in_call,
        "A window fills the screen.": signs.fullscreen,
        "It is outside your work hours.": not (any_hour or _at_work(time.localtime(now).tm_hour, settings)),
        "You are typing.": typing and not overdue,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _at_work(hour: int, settings: TriggerSettings) -> bool:
    return (hour - settings.start_hour) % 24 < ((settings.end_hour - settings.start_hour) % 24 or 24)
