"""The reward. Its measures exist whether or not a card was shown, so ratings and undo have no part in it."""

from collections import Counter
from collections.abc import Mapping

from cortex.focus.policy.events import Decision, Reward
from cortex.focus.policy.situation import ALERTS, FULL_STRESS, TROUBLED, Workspace
from cortex.focus.sense import ramp
from cortex.focus.state import Estimate, State

_WEIGHTS = {"recovery": 0.6, "engagement": 0.2, "tidiness": 0.2}
_NOTHING_SENSED = 0.8  # signals that fit no state leave `unknown` at 0.75 at most
_PASSING_ALERTS = set(ALERTS) - {FULL_STRESS}  # strain drains too slowly for any one window to clear it


def measure(estimate: Estimate, workspace: Workspace) -> dict[str, float]:
    """What can be measured of this moment, each from 0 to 1."""
    found, chances = {}, estimate.probabilities
    if workspace.complexity is not None:
        found["complexity"] = workspace.complexity
    if chances[State.UNKNOWN] < _NOTHING_SENSED:  # with nothing sensed, the user has not been seen to recover
        alerted = not _PASSING_ALERTS.isdisjoint(estimate.alerts)
        found["recovery"] = 0 if alerted else 1 - sum(chances[state] for state in TROUBLED)
        found["engagement"] = 0 if alerted else chances[State.FLOW] + chances[State.RECOVERY]
    return {name: round(ramp(value, 0, 1), 4) for name, value in found.items()}


class Window:
    """Watches what follows a decision. Only its second half counts, by when a user is back from a break."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision
        self._totals: dict[str, float] = {}
        self._counts = Counter[str]()

    def add(self, now: float, measures: Mapping[str, float]) -> None:
        if self.decision.ends - self.decision.window_seconds / 2 <= now <= self.decision.ends:
            self._totals |= {name: self._totals.get(name, 0) + value for name, value in measures.items()}
            self._counts.update(measures.keys())

    def over(self, now: float) -> bool:
        """A clock that was set back by more than the window's length ends it too."""
        return not self.decision.t - self.decision.window_seconds <= now < self.decision.ends

    def reward(self, n: int, now: float) -> Reward:
        """A measure that was never seen counts as unchanged. To drop it would favour arms that make people quit."""
        before = self.decision.before
        after = before | {name: total / self._counts[name] for name, total in self._totals.items()}
        tidied = before["complexity"] - after["complexity"] if "complexity" in before else 0
        after["tidiness"] = ramp(tidied, -0.5, 0.5)
        measures = {name: round(after.get(name, 0), 4) for name in _WEIGHTS}
        return Reward(
            n=n,
            t=now,
            decision_id=self.decision.decision_id,
            reward=round(sum(weight * measures[name] for name, weight in _WEIGHTS.items()), 4),
            measures=measures,
            readings=self._counts["recovery"],
        )
