"""What each card does for the reward, against no action: three estimates, and an interval that is always valid.

The effect is the plain average, over the decisions at which both could have been drawn, of the reward with the card
less the reward without it. It may differ from one decision to the next, and drift.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cortex.focus.policy.arms import ARMS
from cortex.focus.policy.log import History
from cortex.focus.sense import Floats

ANY_CARD = "any_card"  # the cards together, in the mix in which the policy was offering them
ERROR_RATE = 0.05  # the chance that any interval, of any report, ever misses
LEAST_TRIALS = 5  # of a card, and of no action
_TAILS = 2 * len(ARMS)  # two for each card, and for the cards together
# Bold bets tell soonest and cautious ones end up sharpest, when a small stake costs least.
_BETS = 0.45 * 0.7 ** np.arange(13)
_STAKES = 1 / np.arange(2, 2 + len(_BETS)) / np.sum(1 / np.arange(2, 2 + len(_BETS)))
_MOST_RISKED = 0.9  # of a bettor's wealth, on one decision

Verdict = Literal["helps", "harms", "unclear", "too little data"]


class Logged(NamedTuple):
    """Rewarded decisions: a row for each, and a column for each arm."""

    arm: NDArray[np.intp]
    reward: Floats  # from 0 to 1
    probabilities: Floats
    expected: Floats  # fixed before the draw, which keeps the doubly robust score unbiased

    @classmethod
    def of(cls, history: History) -> Self:
        decisions = [history.decisions[key] for key in history.rewards]
        chances = [[decision.probabilities.get(arm, 0) for arm in ARMS] for decision in decisions]
        expected = [[decision.expected.get(arm, 0.5) for arm in ARMS] for decision in decisions]
        return cls(
            np.array([ARMS.index(decision.arm) for decision in decisions], np.intp),
            np.array([each.reward for each in history.rewards.values()]),
            np.reshape(chances, (-1, len(ARMS))),
            np.reshape(expected, (-1, len(ARMS))),
        )

    def rows(self, which: slice | NDArray[np.bool_]) -> "Logged":
        return Logged(self.arm[which], self.reward[which], self.probabilities[which], self.expected[which])


class Estimates(NamedTuple):
    ips: float
    snips: float
    doubly_robust: float


@dataclass(frozen=True)
class Effect:
    arm: str
    decisions: int  # at which both it and no action could have been drawn
    tried: int  # of those, how many drew it
    controls: int  # and how many drew no action
    verdict: Verdict = "too little data"
    ips: float | None = None
    snips: float | None = None
    doubly_robust: float | None = None
    low: float | None = None
    high: float | None = None


class _Side(NamedTuple):
    """One side of a comparison, decision by decision."""

    drawn: NDArray[np.bool_]
    chance: Floats
    expected: Floats
    reward: Floats

    def flipped(self) -> "_Side":
        return _Side(self.drawn, self.chance, 1 - self.expected, 1 - self.reward)


def estimates(logged: Logged, target: Floats) -> Estimates:
    """The mean reward that another policy would have had. `target` holds its probabilities."""
    chosen = np.arange(len(logged.arm)), logged.arm
    weights = target[chosen] / logged.probabilities[chosen]
    scores = (target * logged.expected).sum(axis=1) + weights * (logged.reward - logged.expected[chosen])
    weighted = float(weights @ logged.reward)
    return Estimates(weighted / len(weights), weighted / float(weights.sum()), float(scores.mean()))


def effects(logged: Logged) -> list[Effect]:
    arms = np.eye(len(ARMS))
    each = [_effect(arm.value, logged, arms[column]) for column, arm in enumerate(ARMS) if column]
    return [_effect(ANY_CARD, logged, 1 - arms[0]), *each]


def _effect(name: str, logged: Logged, cards: Floats) -> Effect:
    """`cards` has a 1 for each arm on the treated side. No action is column 0."""
    logged = logged.rows((logged.probabilities @ cards > 0) & (logged.probabilities[:, 0] > 0))
    chance = logged.probabilities @ cards
    mix = logged.probabilities * cards / chance[:, None]
    card = _Side(cards[logged.arm] > 0, chance, (mix * logged.expected).sum(axis=1), logged.reward)
    control = _Side(logged.arm == 0, logged.probabilities[:, 0], logged.expected[:, 0], logged.reward)
    counts = len(chance), int(card.drawn.sum()), int(control.drawn.sum())
    if min(counts) < LEAST_TRIALS:
        return Effect(name, *counts)
    never = np.broadcast_to(np.eye(len(ARMS))[0], mix.shape)
    ips, snips, robust = np.subtract(estimates(logged, mix), estimates(logged, never)).tolist()
    low, high = _lower_bound(card, control), -_lower_bound(control, card)
    verdict: Verdict = "helps" if low > 0 else "harms" if high < 0 else "unclear"
    return Effect(name, *counts, verdict, ips, snips, robust, low, high)


def _lower_bound(one: _Side, other: _Side) -> float:
    """A confidence sequence, by betting, for the mean reward of `one` less that of `other`.

    The difference is reward(one) + (1 - reward(other)) - 1. Each term gets a doubly robust score: a guess, plus an
    error weighted by 1 / chance where that side was drawn. Any guess made before the draw leaves it unbiased, so the
    guess is capped to keep bet * error above -1. As 1 + x <= exp(x), the product over decisions of
    (1 + bet * error) * exp(bet * (guess - effect)) is then a supermartingale, whatever the policy does. So is a
    mixture of several bets, and by Ville's inequality it ever reaches 1 / α with a chance of at most α.
    """
    bets, count = _BETS[:, None], len(one.drawn)
    log_wealth = np.log(_STAKES) - _BETS * count
    for side in (one, other.flipped()):
        guess = np.minimum(side.expected, _MOST_RISKED / bets * side.chance)
        errors = (side.reward[side.drawn] - guess[:, side.drawn]) / side.chance[side.drawn]
        log_wealth += _BETS * guess.sum(axis=1) + np.log1p(bets * errors).sum(axis=1)
    # Find the effect at which the wealth is 1 / α. Its log is convex and falling, so Newton's steps stay below that.
    goal, slopes = np.log(_TAILS / ERROR_RATE), _BETS * count
    bound = np.max((log_wealth - goal) / slopes)
    for _ in range(3):
        wealth = np.exp(log_wealth - slopes * bound - goal)
        bound += np.log(wealth.sum()) * wealth.sum() / (wealth @ slopes)
    return max(-1.0, float(bound))
