"""Picks the next token from a row of logits."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex.errors import ModelError
from cortex.settings import SamplingSettings

COLDEST = 1e-6  # below it, the likeliest token is taken
HOTTEST = 1e30  # every token is as likely as any other by now, and float32 can still divide by it


class Draws(NamedTuple):
    """What a decoder needs to pick tokens on its own device, as `Sampler` would."""

    settings: SamplingSettings
    uniforms: list[float]  # a random number for each output
    allowed: bytes | None  # a bit for each token that may come next


class Sampler:
    """Applies the temperature, then top-k, top-p and min-p. Each token uses one random number."""

    def __init__(self, settings: SamplingSettings) -> None:
        self._settings, self._random = settings, np.random.default_rng(settings.seed)
        self._lent = deque[float]()

    def draws(self, count: int, allowed: bytes | None) -> Draws:
        """For the next `count` tokens. The numbers of those that are never accepted are lent again."""
        while len(self._lent) < count:
            self._lent.append(self._random.random())
        return Draws(self._settings, list(self._lent)[:count], allowed)

    def accept(self, token: int) -> int:
        """Take a token that a decoder drew. It gives -1 where it could draw none."""
        if token < 0:
            raise _not_a_number()
        self._lent.popleft()
        return token

    def __call__(self, logits: NDArray[np.float32]) -> int:
        settings, best = self._settings, int(logits.argmax())
        if not np.isfinite(logits[best]):
            raise _not_a_number()
        if settings.temperature < COLDEST:
            return best
        weights = np.exp((logits - logits[best]) / np.float32(min(settings.temperature, HOTTEST)))
        tokens = np.arange(len(weights))
        if 0 < settings.top_k < len(weights):
            tokens = np.argpartition(logits, -settings.top_k)[-settings.top_k :]
        if settings.top_p < 1:
            tokens = _nucleus(tokens, weights[tokens], settings.top_p)
        if settings.min_p:
            tokens = tokens[weights[tokens] >= settings.min_p]
        bounds = np.cumsum(weights[tokens], dtype=np.float64)
        return int(tokens[np.searchsorted(bounds, self._random.random() * bounds[-1], side="right")])


def _not_a_number() -> ModelError:
    return ModelError("The model's output is not a number. Its weights may be damaged.")


def _nucleus(tokens: NDArray[np.intp], weights: NDArray[np.float32], share: float) -> NDArray[np.intp]:
    mass = weights.sum()
    # Tokens under this weight add up to less than what is left out anyway, so they need no sorting.
    likely = np.flatnonzero(weights >= mass * (1 - share) / len(weights) / 2)
    order = likely[np.argsort(-weights[likely], kind="stable")]
    return tokens[order[: np.searchsorted(np.cumsum(weights[order]), share * mass) + 1]]
