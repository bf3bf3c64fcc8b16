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
        return bool(self.confidence >= LOCK.confidence.bars[self.reader]) and not self._is_vetoed

    @property
    def _is_vetoed(self) -> bool:
        """Doubts that are too rare among the tuning questions for a weight to be fitted."""
        signals = self.signals
        # A model that is shown three rows of a table will name the largest of the three.
        is_partial = signals["unshown_row"]
        is_off_topic = signals["in_a_sentence"] and not signals["line_coverage"]
        is_unvouched = self.reader == "span" or (signals.get("entailment", 0) < 0 and signals["margin"] < 0)
        is_denied = signals.get("contradiction", 0) > LOCK.opposition.contradiction
        return bool(is_partial or (not signals["amends"] and (is_denied or (is_off_topic and is_unvouched))))

    def unopposed(self) -> "Finding":
        """As it would stand if no other text had been found."""
        return self._replace(signals={**self.signals, "rival": 0, "behind": 0})
