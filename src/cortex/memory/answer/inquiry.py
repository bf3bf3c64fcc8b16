"""What the steps of one question share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cortex.memory.answer.budget import Meter
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.search import Corpus

if TYPE_CHECKING:
    from cortex.memory.answer.choir.choir import Choir
    from cortex.memory.answer.readers.extractive import Reading

_ORACLE: str = LOCK.oracle.model["name"]


@dataclass(frozen=True)
class Inquiry:
    corpus: Corpus
    models: Models
    meter: Meter
    choir: Choir | None = None
    readings: dict[str, Reading] = field(default_factory=dict)
    """Each look-up so far, so that plans which share one pay for it once."""
    judges: set[str] = field(default_factory=set)
    """The models that have given a verdict on a passage."""

    @property
    def judge_name(self) -> str:
        return " or ".join(sorted(self.judges)) or (self.choir.name if self.choir else _ORACLE)

    def judge(self, statement: str, passages: list[Passage]) -> list[bool]:
        """Whether each passage bears the statement out, in the opinion of the question's model or else the oracle.

        A model that refuses or rambles has not said no.
        """
        from cortex.memory.fences.statements import stances

        said = self.choir.judge(statement, passages) if self.choir else [None] * len(passages)
        left = [
            Span(each, each.start, each.end) for each, verdict in zip(passages, said, strict=True) if verdict is None
        ]
        if self.choir and len(left) < len(passages):
            self.judges.add(self.choir.name)
        if left:
            self.judges.add(_ORACLE)
        judged = (
            each.entailment > LOCK.field.entails for each in (stances(statement, left, self.models) if left else ())
        )
        return [next(judged) if verdict is None else verdict for verdict in said]
