"""The Field: decides what a count reads, and turns what it finds into an estimate.

Importance only proposes reads. A proposed item is read for certain and stands for itself alone. Every other item has
the same, known chance of being drawn, so a bad proposal costs reading and can never bias the result.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from cortex.memory.answer.counting.intervals import Sample, anytime_interval, exact_interval
from cortex.memory.lock import LOCK

Test = Callable[[list[int]], Sequence[bool] | None]
"""Whether each of some items matches, or None once no more may be read."""


@dataclass(frozen=True)
class Tally:
    matching: list[int]
    """The items that were seen to match, the proposed ones first."""
    proposed: int
    sample: Sample
    stopped_early: bool

    @property
    def read(self) -> int:
        return self.proposed + self.sample.size

    @property
    def population(self) -> int:
        return self.proposed + self.sample.population

    @property
    def value(self) -> float:
        return self._certain + self.sample.total

    @property
    def interval(self) -> tuple[int, int]:
        bounds = anytime_interval if self.stopped_early else exact_interval
        low, high = bounds(self.sample, LOCK.field.alpha)
        return self._certain + low, self._certain + high

    @property
    def reads_for_next_figure(self) -> int:
        """How many reads in all would make the interval ten times narrower."""
        rest, size, matches = self.sample
        # With no match the interval narrows with the sample's size, and otherwise with its square root.
        gain = 100 if 0 < matches < size else 10
        wanted = gain * max(size, 1) * rest / max(rest + (gain - 1) * size, 1)
        return self.proposed + min(math.ceil(wanted), rest)

    @property
    def _certain(self) -> int:
        return len(self.matching) - self.sample.matches


def survey(
    items: Sequence[int], proposals: Iterable[int], sample_size: float, test: Test, seed: str | int, batch: int
) -> Tally:
    """Read the proposed items, then a sample of the others. With one seed, a larger survey includes a smaller."""
    proposed = dict.fromkeys(proposals)
    matching, certain = _read(iter(proposed), test, batch)
    taken = set(islice(proposed, certain))
    wanted = int(min(sample_size, len(items) - certain))
    drawn = (item for rank in shuffled(len(items), seed) if (item := items[rank]) not in taken)
    found, size = _read(islice(drawn, wanted), test, batch) if certain == len(proposed) else ([], 0)
    return Tally(matching + found, certain, Sample(len(items) - certain, size, len(found)), size < wanted)


def _read(items: Iterator[int], test: Test, batch: int) -> tuple[list[int], int]:
    matching, count = list[int](), 0
    while (some := list(islice(items, batch))) and (verdicts := test(some)) is not None:
        matching += [item for item, matches in zip(some, verdicts, strict=True) if matches]
        count += len(some)
    return matching, count


def shuffled(count: int, seed: str | int) -> Iterator[int]:
    """The numbers below `count` in a uniformly random order, at a cost that goes with how many are taken."""
    dice, moved = random.Random(seed), dict[int, int]()
    for last in range(count - 1, -1, -1):
        chosen = dice.randrange(last + 1)
        yield moved.get(chosen, chosen)
        moved[chosen] = moved.pop(last, last)
