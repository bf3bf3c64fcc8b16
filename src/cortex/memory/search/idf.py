"""How much a word tells, in some body of passages."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable


class Idf(ABC):
    total: float
    """How many passages there are."""

    @abstractmethod
    def frequency(self, word: str) -> float:
        """How many of them have a term."""

    def idf(self, word: str) -> float:
        """A term's inverse document frequency, as BM25 has it."""
        return self.idf_of(self.frequency(word))

    def idf_of(self, frequency: float) -> float:
        return math.log(1 + (max(self.total - frequency, 0) + 0.5) / (frequency + 0.5))

    def specificity(self, name: Iterable[str]) -> float:
        """How nearly these terms together single out one passage, from 0 to 1."""
        return min(1.0, math.fsum(map(self.idf, set(name))) / self.idf_of(1))
