"""Patterns that matter whatever the state. Each is a condition that must hold for a while."""

from collections.abc import Callable
from dataclasses import dataclass

from cortex.focus.state.rules import State
from cortex.focus.state.signals import Signals, shows_someone


@dataclass(frozen=True)
class Browsing:
    """What the browser adds, while it is in front."""

    off_goal: bool | None = None  # None without a goal
    in_use: bool = False  # a key or a change of tab in the last minute, which it sees even where input is hidden


@dataclass(frozen=True)
class Moment:
    signals: Signals
    scores: Signals
    hour: int  # local
    state: State = State.UNKNOWN
    browsing: Browsing | None = None


def _screen_apnea(now: Moment) -> bool:
    """Slow breath and few blinks."""
    return now.signals.get("breath_rate", 99) < 8 and now.signals.get("blink_rate", 99) < 6


def _shutdown(now: Moment) -> bool:
    """Late at night, with two of: a slump, low HRV, many corrections."""
    signs = now.scores.get("slump", 0), -now.scores.get("rmssd", 0), now.scores.get("correction_rate", 0)
    return not 5 <= now.hour < 22 and sum(sign > 1.5 for sign in signs) >= 2


def _zombie_reading(now: Moment) -> bool:
    """Disengaged in front of a page, with hands all but still."""
    return now.browsing is not None and now.state is State.HYPO and now.signals.get("active_share", 0) <= 0.25


def _rabbit_hole(now: Moment) -> bool:
    """Reading pages that have nothing to do with the goal. To write on one, such as a mail, is other work."""
    typing = "key_variability" in now.signals
    return bool(now.browsing and now.browsing.off_goal and shows_someone(now.signals) and not typing)


_DETECTORS: dict[str, tuple[Callable[[Moment], bool], float]] = {
    "screen_apnea": (_screen_apnea, 30),
    "shutdown": (_shutdown, 300),
    "zombie_reading": (_zombie_reading, 90),
    "rabbit_hole": (_rabbit_hole, 600),
}


class Detectors:
    def __init__(self) -> None:
        self._held = dict.fromkeys(_DETECTORS, 0.0)

    def update(self, now: Moment, seconds: float) -> list[str]:
        """The names of those that have held for long enough."""
        for name, (holds, _) in _DETECTORS.items():
            self._held[name] = self._held[name] + seconds if holds(now) else 0.0
        return [name for name, (_, needed) in _DETECTORS.items() if self._held[name] >= needed]
