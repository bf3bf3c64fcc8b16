"""What a step of a plan found, before the Stem reports on it and certifies it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cortex.memory.fences import ClosedClaim, ClosedConnection
from cortex.memory.results import Estimate, Refusal
from cortex.memory.search import Scores


@dataclass(frozen=True)
class Outcome:
    claims: Sequence[ClosedClaim] = ()
    connections: Sequence[ClosedConnection] = ()
    refusal: Refusal | None = None
    said: int = 1
    """How many of the leading claims make up the answer's text. The others stand behind them."""
    read: Scores = field(default_factory=dict)
    """Every passage that a model read, with the relevance that it gave."""
    missed: int = 0
    """The residuum."""
    dropped: int = 0
    reasons: Sequence[str] = ()
    """Why claims were dropped, for a reasoner that can mend them."""
    nearest: Scores = field(default_factory=dict)
    estimate: Estimate | None = None
    text: str | None = None
    """The answer in the Stem's own fixed wording, where it is a count or a list and not the claims run together."""
    confidence: float | None = None
    """The chance that the answer, or else the guess, is right."""
    guess: ClosedClaim | None = None
    replaced: Sequence[ClosedClaim] = ()
    """Those of the claims that the answer has overruled."""
    next_tokens: int | None = None
    """The budget that would give an estimate its next significant figure."""

    @classmethod
    def unsure(cls, guess: ClosedClaim, confidence: float | None, why: str = "Not sure.") -> "Outcome":
        return cls(refusal=Refusal("no_evidence", why), guess=guess, confidence=confidence)
