"""What a step of a plan found, before the Stem reports on it and certifies it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cortex.memory.fences import ClosedClaim, ClosedConnection
from cortex.memory.index import Scores
from cortex.memory.recall.results import Refusal


@dataclass(frozen=True)
class Outcome:
    claims: Sequence[ClosedClaim] = ()
    connections: Sequence[ClosedConnection] = ()
    refusal: Refusal | None = None
    said: int = 1
    """How many of the leading claims make up the answer's text. The others stand behind them."""
    read: Scores = field(default_factory=dict)
    """Every passage that a model read, with the relevance that it gave."""
    dropped: int = 0
    nearest: Scores = field(default_factory=dict)
