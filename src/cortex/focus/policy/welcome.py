"""What the user's reactions teach: a personal threshold, quiet spells, and which cards they would wave away."""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from cortex.focus.policy.arms import ARMS, Arm
from cortex.focus.policy.events import Decision, Feedback
from cortex.focus.policy.situation import FEATURES, TROUBLED
from cortex.focus.sense import Floats

_UNWELCOME = ("dismissed", "undone", "unhelpful")
_LOWEST, _FIRST, _HIGHEST = 0.75, 0.85, 0.95  # the threshold
_RAISE, _LOWER = 0.02, 0.01
_QUIET_SECONDS = 1800  # three dismissals within this long bring as long a silence
_WARM_UP, _REMEMBERED = 10, 200  # cards
_HALF_LIFE_HOURS = 7 * 24
_TOO_LIKELY = 0.8
_RIDGE = 0.25
_NEWTON_STEPS = 8


class Welcome:
    def __init__(self) -> None:
        self.threshold = _FIRST  # how sure of a state the estimate must be
        self._cards: deque[Decision] = deque(maxlen=_REMEMBERED)
        self._refused = set[str]()
        self._dismissals: deque[float] = deque(maxlen=3)
        self._fit: tuple[int, Floats] | None = None  # the hour of the fit, and its weights

    def shown(self, card: Decision) -> None:
        self._cards.append(card)
        self._fit = None

    def reacted(self, feedback: Feedback, card: Decision) -> None:
        unwelcome = feedback.reaction in _UNWELCOME
        if card.trigger in TROUBLED:  # to wave a break away says nothing of how well states are judged
            self.threshold = min(_HIGHEST, max(_LOWEST, self.threshold + (_RAISE if unwelcome else -_LOWER)))
        if unwelcome:
            self._refused.add(feedback.decision_id)
            self._fit = None
        if feedback.reaction == "dismissed":
            self._dismissals.append(feedback.t)

    def quiet(self, now: float) -> bool:
        times = self._dismissals
        return len(times) == 3 and times[2] - times[0] <= _QUIET_SECONDS and 0 <= now - times[2] < _QUIET_SECONDS

    def unwanted(self, now: float, features: Mapping[str, float]) -> set[Arm]:
        """The cards that would very likely be dismissed, undone or rated down at such a moment."""
        if len(self._cards) < _WARM_UP or not self._refused:
            return set()
        hour = int(now // 3600)
        if self._fit is None or self._fit[0] != hour:
            self._fit = hour, self._weights(hour)
        cards = ARMS[1:]
        chances = scipy.special.expit(np.array([_row(arm, features) for arm in cards]) @ self._fit[1])
        return {arm for arm, chance in zip(cards, chances, strict=True) if chance > _TOO_LIKELY}

    def _weights(self, hour: int) -> Floats:
        """Ridge logistic regression. Old cards fade, or else one that is never shown could never be redeemed."""
        rows = np.array([_row(card.arm, card.features) for card in self._cards])
        refused = np.array([card.decision_id in self._refused for card in self._cards])
        worth = 0.5 ** (abs(hour - np.array([card.t / 3600 for card in self._cards])) / _HALF_LIFE_HOURS)
        weights = np.zeros(rows.shape[1])
        for _ in range(_NEWTON_STEPS):
            chances = scipy.special.expit(rows @ weights)
            curvature = (rows.T * worth * chances * (1 - chances)) @ rows + _RIDGE * np.eye(len(weights))
            weights -= np.linalg.solve(curvature, rows.T @ (worth * (chances - refused)) + _RIDGE * weights)
        return weights


def _row(arm: Arm, features: Mapping[str, float]) -> Sequence[float]:
    return [1.0, *(arm is each for each in ARMS[1:]), *(features.get(name, 0.5) - 0.5 for name in FEATURES)]
