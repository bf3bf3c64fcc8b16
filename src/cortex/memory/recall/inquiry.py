"""What the steps of one question share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cortex.memory.fences import Span
from cortex.memory.index import Corpus
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.recall.dial import Meter
from cortex.memory.recall.models import Models

if TYPE_CHECKING:
    from cortex.memory.recall.choir import Choir
    from cortex.memory.recall.extractive import Reading


@dataclass(frozen=True)
class Inquiry:
    corpus: Corpus
    models: Models
    meter: Meter
    choir: Choir | None = None
    readings: dict[str, Reading] = field(default_factory=dict)
    """Each look-up so far, so that plans which share one pay for it once."""

    @property
    def judge_name(self) -> str:
        return self.choir.name if self.choir else str(LOCK.oracle.model["name"])

    def judge(self, statement: str, passages: list[Passage]) -> list[bool]:
        """Whether each passage bears the statement out, in the opinion of the question's model or else the oracle."""
        from cortex.memory.recall.closing import stances

        if self.choir:
            return self.choir.judge(statement, passages)
        spans = [Span(passage, passage.start, passage.end) for passage in passages]
        return [each.entailment > LOCK.field.entails for each in stances(statement, spans, self.models)]
