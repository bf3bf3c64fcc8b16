"""The receptivity gate: the times at which no card may appear, however bad things look."""

import time

from cortex.focus.policy.situation import Receptivity
from cortex.focus.sense import Activity
from cortex.settings import TriggerSettings


def bad_time(now: float, signs: Receptivity, activity: Activity | None, settings: TriggerSettings) -> str | None:
    """Why the user must not be interrupted now, or None."""
    reasons = {
        "Focus is paused.": signs.paused,
        "Cards are snoozed.": signs.snoozed,
        "You are in a call.": signs.in_call,
        "A window fills the screen.": signs.fullscreen,
        "It is outside your work hours.": not _at_work(time.localtime(now).tm_hour, settings),
        "You are typing.": signs.typing or (activity and activity.typing_burst),
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _at_work(hour: int, settings: TriggerSettings) -> bool:
    return (hour - settings.start_hour) % 24 < ((settings.end_hour - settings.start_hour) % 24 or 24)
