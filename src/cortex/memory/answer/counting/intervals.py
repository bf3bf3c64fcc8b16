"""How many of a set match, given how many did in a random sample drawn without replacement."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple


class Sample(NamedTuple):
    population: int
    size: int
    matches: int

    @property
    def total(self) -> float:
        """Horvitz and Thompson's estimate: each match stands for one over its chance of being drawn."""
        return self.matches * self.population / self.size if self.size else 0.0

    @property
    def possible(self) -> range:
        return range(self.matches, self.population - self.size + self.matches + 1)


@lru_cache(maxsize=4096)
def exact_interval(sample: Sample, alpha: float) -> tuple[int, int]:
    """For a size fixed in advance: the totals under which neither hypergeometric tail is below half of alpha."""
    misses = sample._replace(matches=sample.size - sample.matches)
    return _lower_bound(sample, alpha / 2), sample.population - _lower_bound(misses, alpha / 2)


def _lower_bound(sample: Sample, alpha: float) -> int:
    """The smallest total that gives at least this many matches with a chance above alpha."""
    return _first(sample.possible, lambda total: _upper_tail(sample, total) > alpha)


@lru_cache(maxsize=4096)
def anytime_interval(sample: Sample, alpha: float) -> tuple[int, int]:
    """For a sample that may have stopped because of what it showed. It holds at all sizes at once.

    Under the true total, the chance of the draws so far under a uniform prior, over their real chance, is a martingale.
    It ever reaches 1 / alpha with a chance of at most alpha (Waudby-Smith and Ramdas, 2020).
    """
    floor = math.log(alpha / (sample.size + 1))  # a uniform prior makes every number of matches equally likely

    def plausible(total: int) -> bool:
        return _log_chance(sample, total) > floor

    possible = sample.possible
    likeliest = min(max(sample.matches * (sample.population + 1) // max(sample.size, 1), possible[0]), possible[-1])
    return (
        _first(range(possible[0], likeliest + 1), plausible),
        _first(range(possible[-1], likeliest - 1, -1), plausible),
    )


def _first(totals: range, holds: Callable[[int], bool]) -> int:
    return totals[min(bisect_left(totals, True, key=holds), len(totals) - 1)]


def _upper_tail(sample: Sample, total: int) -> float:
    population, size, matches = sample
    if matches <= size * total / population if population else True:
        return 1.0  # at or below the mean: far above any alpha, and the sum would start from a term too small to hold
    tail, term = 0.0, math.exp(_log_chance(sample, total))
    while term > 1e-12 * tail:
        tail += term
        term *= (total - matches) * (size - matches) / ((matches + 1) * (population - total - size + matches + 1))
        matches += 1
    return tail


def _log_chance(sample: Sample, total: int) -> float:
    population, size, matches = sample
    return _log_choose(total, matches) + _log_choose(population - total, size - matches) - _log_choose(population, size)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
