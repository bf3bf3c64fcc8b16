"""The bandit: a Bayesian linear model of the reward, and the three ways of turning it into probabilities."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import scipy

from cortex.focus.policy.arms import ARMS, Arm
from cortex.focus.policy.situation import FEATURES
from cortex.focus.sense import Floats

# A reward is a part that all arms share plus a part of the arm's own, so any decision teaches every arm how hard such
# moments are. These are the prior spreads of each part's weights: a constant's, then each feature's.
_SHARED = [0.3] + [0.15] * len(FEATURES)
_OWN = [0.1] + [0.12 if name in ("hyper", "hypo", "adrift") else 0.08 for name in FEATURES]
_PRIOR = np.square(_SHARED + _OWN * len(ARMS))
_NOISE, _NOISE_WEIGHT = 0.2**2, 10  # the first guess at a reward's variance, and how many rewards that guess is worth
_DRIFT = 2e-4  # of the prior variance, added at each reward: people change, so certainty must stay bounded
_SAMPLES = 256
_EARLY_DECISIONS, _EARLY_FLOOR, _FLOOR = 100, 0.05, 0.01
# Every effect is measured against no action, so the report is only as sharp as that arm is frequent.
_STUDY_DECISIONS, _STUDY_CONTROL_FLOOR, _CONTROL_FLOOR = 250, 0.2, 0.08


class Bandit:
    def __init__(self) -> None:
        self._mean, self._covariance = np.zeros(len(_PRIOR)), np.diag(_PRIOR)
        self._noise = _NOISE
        self._count = 0

    def learn(self, features: Mapping[str, float], arm: Arm, reward: float) -> None:
        """One step of a Kalman filter."""
        [row] = _design(features, [arm])
        direction = self._covariance @ row
        variance, surprise = row @ direction + self._noise, reward - 0.5 - row @ self._mean
        self._mean += direction * (surprise / variance)
        self._covariance -= np.outer(direction, direction / variance)
        self._covariance.flat[:: len(_PRIOR) + 1] += _DRIFT * _PRIOR
        self._count += 1
        self._noise *= 1 + (surprise**2 / variance - 1) / (self._count + _NOISE_WEIGHT)

    def expected(self, features: Mapping[str, float], arms: Sequence[Arm]) -> Floats:
        return np.asarray(0.5 + _design(features, arms) @ self._mean)

    def probabilities(self, method: str, features: Mapping[str, float], arms: Sequence[Arm]) -> Floats:
        if method == "amip":
            return self._floored(self._thompson(features, arms), arms)
        means = self.expected(features, arms)
        chosen = means >= means.max() - 1e-12 if method == "greedy" else np.ones(len(arms))
        return np.asarray(chosen / chosen.sum())

    def _thompson(self, features: Mapping[str, float], arms: Sequence[Arm]) -> Floats:
        """The softmax of the arms' rewards, averaged over the posterior.

        To sample the posterior and log that sample's softmax would leave the sampling out of the propensity. Here
        the samples are fixed points, so the probabilities follow from the log alone, and one draw picks the arm.
        """
        rows = _design(features, arms)
        spread = np.linalg.cholesky(rows @ self._covariance @ rows.T)
        sampled = (rows @ self._mean)[:, None] + spread @ _normal_points()[: len(arms)]
        temperature = max(0.01, 0.1 / (self._count + 1) ** 0.5)
        weights = np.exp((sampled - sampled.max(axis=0)) / temperature)
        return np.asarray((weights / weights.sum(axis=0)).mean(axis=1))

    def _floored(self, probabilities: Floats, arms: Sequence[Arm]) -> Floats:
        """Lift each arm to its floor, and take what that costs from the others' surplus."""
        floor = _EARLY_FLOOR if self._count < _EARLY_DECISIONS else _FLOOR
        control = _STUDY_CONTROL_FLOOR if self._count < _STUDY_DECISIONS else _CONTROL_FLOOR
        floors = np.array([control if arm is Arm.NO_ACTION else floor for arm in arms])
        surplus = (probabilities - floors).clip(0)
        return np.asarray(floors + (1 - floors.sum()) * (surplus / surplus.sum())).clip(max=1)


def _design(features: Mapping[str, float], arms: Sequence[Arm]) -> Floats:
    centred = [1.0, *(features.get(name, 0.5) - 0.5 for name in FEATURES)]
    rows = np.zeros((len(arms), 1 + len(ARMS), len(centred)))
    rows[:, 0] = rows[range(len(arms)), [1 + ARMS.index(arm) for arm in arms]] = centred
    return rows.reshape(len(arms), -1)


@cache
def _normal_points() -> Floats:
    """Standard normal points, more evenly spread than random ones. A row for each arm."""
    return np.ascontiguousarray(scipy.special.ndtri(scipy.stats.qmc.Sobol(len(ARMS), rng=0).random(_SAMPLES)).T)
