"""Simulated people for the tests and the benchmark. They meet the real policy, through its public methods alone."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cortex.focus.policy import ARMS, Arm, Policy, Receptivity, Workspace
from cortex.focus.state import Estimate, State

MORNING = time.mktime((2026, 3, 2, 9, 0, 0, 0, 0, -1))
NO_ACTION, SIMPLIFY, DECOMPOSE, BREATHE, NATURE, SHIELD, DEFUSE, BREAKER = np.eye(len(ARMS))


class Reading(NamedTuple):
    estimate: Estimate
    activity: object = None


def reading(state=State.HYPER, sure=0.99, stress=0.0, alerts=(), activity=None, worked=0):
    """Whatever is not `state` is RECOVERY."""
    probabilities = dict.fromkeys(State, 0.0) | {State.RECOVERY: 1 - sure} | {state: sure}
    return Reading(Estimate(state, None, probabilities, stress, list(alerts), 60 * worked), activity)


class Moment(NamedTuple):
    day: int
    hyper: bool
    clutter: float
    errors: int
    stress: float


@dataclass(frozen=True)
class Person:
    effects: Callable[[Moment], np.ndarray]  # what each arm adds to the reward
    steadiness: float = 4  # the outcome is beta-distributed: at 4 the reward's spread is 0.18, and at 0.2 it is 0.36

    def rewards(self, moment):
        """Each arm's mean reward. Hard moments end worse, and some weeks are worse than others."""
        usual = 0.42 - 0.08 * moment.hyper - 0.1 * moment.clutter**2 + 0.05 * np.sin(moment.day / 6)
        return (usual + self.effects(moment)).clip(0.12, 0.88)


UNMOVED = Person(lambda _: 0 * NO_ACTION)
BREATHER = Person(lambda _: 0.3 * BREATHE)
PEOPLE = {
    "one card helps": BREATHER,
    "depends on the state": Person(lambda at: 0.25 * (BREATHE if at.hyper else NATURE) + 0.08 * BREAKER - 0.1 * SHIELD),
    "depends on the workspace": Person(
        lambda at: 0.35 * (at.clutter > 0.5) * SIMPLIFY + 0.07 * at.errors * DECOMPOSE + 0.1 * DEFUSE
    ),
    "all help, unequally": Person(lambda _: np.array([0, 0.05, 0.1, 0.3, 0.2, 0.05, 0.15, 0.1])),
    "best left alone": Person(lambda _: 0.25 * NO_ACTION),
    "changes half-way": Person(lambda at: 0.3 * (DECOMPOSE if at.day < 62 else NATURE)),
    "all-or-nothing outcomes": Person(lambda _: 0.3 * DEFUSE + 0.1 * NATURE, steadiness=0.2),
}


def live(person, policy: Policy, decisions, seed, a_day=8):
    """Yields each decision, once it has been rewarded, with every arm's true mean reward at that moment."""
    rng = np.random.default_rng([seed, 1])
    for number in range(decisions):
        day, turn = divmod(number, a_day)
        now = MORNING + 86_400 * day + 10 * 3600 * turn / a_day
        moment = Moment(day, rng.random() < 0.7, rng.random(), int(rng.integers(5)), rng.uniform(0, 480))
        possible = set(ARMS) - ({Arm.SIMPLIFY_WORKSPACE} if moment.clutter < 0.1 else set())
        workspace = Workspace(moment.clutter, round(40 * moment.clutter), moment.errors, frozenset(possible))
        troubled = reading(State.HYPER if moment.hyper else State.HYPO, stress=moment.stress)
        decision = policy.step(now, troubled, Receptivity(), workspace)
        means = person.rewards(moment)
        share = (means[ARMS.index(decision.arm)] - 0.1) / 0.8  # with the tabs unchanged, a reward is 0.1 to 0.9
        recovered = rng.beta(person.steadiness * share, person.steadiness * (1 - share))
        policy.step(decision.ends, reading(sure=1 - recovered), Receptivity(), workspace)
        yield decision, means


def true_effect(name, logged, means):
    """What a report on these decisions is estimating."""
    cards = 1 - NO_ACTION if name == "any_card" else np.eye(len(ARMS))[ARMS.index(name)]
    chances = logged.probabilities * cards
    both = (chances.sum(axis=1) > 0) & (logged.probabilities[:, 0] > 0)
    return np.mean((chances * means).sum(axis=1)[both] / chances.sum(axis=1)[both] - means[both, 0])
