"""The confidence model: a logistic regression from the signals about an answer to the chance that it is right.

Each reader has its own weights in cortex.lock. `python benchmarks/fit_confidence.py` fits them.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from cortex.memory.fences.answers import ClosedAnswer
from cortex.memory.lock import LOCK
from cortex.memory.search.excerpts import Excerpt


class Finding(NamedTuple):
    """An answer that has passed the fence."""

    answer: ClosedAnswer
    reader: str
    signals: Mapping[str, float]

    @property
    def excerpt(self) -> Excerpt:
        return self.answer.places[0].excerpt

    @property
    def confidence(self) -> float:
        weights: dict[str, float] = getattr(LOCK.weights, self.reader)
        log_odds = weights["bias"] + math.fsum(weights.get(name, 0) * value for name, value in self.signals.items())
        return 1 / (1 + math.exp(-log_odds))

    @property
    def is_sure(self) -> bool:
        return bool(self.confidence >= LOCK.confidence.bars[self.reader]) and not self._is_vetoed()

    def _is_vetoed(self) -> bool:
        """Faults that are too rare in the examples for a weight to be learnt."""
        signals = self.signals
        if signals["equal_row"]:  # a small model cannot be trusted to find the largest, least of all among some rows
            return True
        if self.reader == "span":  # it takes any date in a paragraph for "when"
            return bool(signals["off_topic"])
        # A server does not show its doubt, as when the text has told it what to say. So another judge must agree.
        is_beside = signals["lacks_rarest"] if signals["verdict"] else signals["off_topic"] and signals["margin"] < 0
        return self.reader == "server" and bool(is_beside) and signals.get("entailment", 0) < 0

    def unopposed(self) -> "Finding":
        """As it would stand if no other text had been found."""
        return self._replace(signals={**self.signals, "rival": 0, "behind": 0})
