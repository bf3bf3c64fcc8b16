"""What the user has said for now: their goal, and a snooze. Both can be set whether or not focus is running."""

from typing import Any

from cortex.errors import InputError
from cortex.focus.act.store import Store

SNOOZE_MINUTES = 30
_LONGEST_SNOOZE = 7 * 24 * 60
_LONGEST_GOAL = 500
_GOAL_SECONDS = 16 * 3600  # yesterday's goal must not make today's work look like a distraction


class Choices:
    def __init__(self, store: Store) -> None:
        self._store = store

    def goal(self, now: float) -> str:
        return str(self._get("goal")) if now < (self._get("goal until") or 0) else ""

    def set_goal(self, text: str, now: float) -> str:
        """An empty goal is none."""
        goal = " ".join(text.encode(errors="replace").decode().split())
        if len(goal) > _LONGEST_GOAL:
            raise InputError(f"A goal has at most {_LONGEST_GOAL} characters, and this one has {len(goal):,}.")
        self._store.run("REPLACE INTO choices VALUES ('goal', ?), ('goal until', ?)", goal, now + _GOAL_SECONDS)
        return goal

    def snoozed_until(self, now: float) -> float | None:
        until: float = self._get("snoozed until") or 0
        return until if now < until else None

    def snooze(self, now: float, minutes: float = SNOOZE_MINUTES) -> float | None:
        """0 minutes ends it."""
        if not 0 <= minutes <= _LONGEST_SNOOZE:
            raise InputError(f"A snooze lasts from 0 to {_LONGEST_SNOOZE:,} minutes, which is a week.")
        self._store.run("REPLACE INTO choices VALUES ('snoozed until', ?)", now + 60 * minutes)
        return self.snoozed_until(now)

    def _get(self, name: str) -> Any:
        return next((value for (value,) in self._store.run("SELECT value FROM choices WHERE name = ?", name)), None)
