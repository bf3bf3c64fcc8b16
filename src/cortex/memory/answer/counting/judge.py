"""Says which passages a statement is true of, for a count that words alone cannot make."""

import re

from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.fences import Oracle
from cortex.memory.fences.premises import premise
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.search import with_context

_ORACLE: str = LOCK.oracle.model["name"]
_VERDICT = re.compile(r"\A\W*(yes|no)\b|(?<!not )\b(true|false)\W*\Z", re.IGNORECASE)


class Judge:
    """The oracle, unless the caller has named a model. The default one would take minutes over a sample."""

    def __init__(self, inquiry: Inquiry, statement: str) -> None:
        self._inquiry, self._statement = inquiry, statement
        self._names = set[str]()

    @property
    def name(self) -> str:
        return " or ".join(sorted(self._names)) or _ORACLE

    def __call__(self, passages: list[Passage]) -> list[bool]:
        """A model that refuses or rambles has not said no, so the oracle takes that passage."""
        with self._inquiry.meter.timing(passages):
            verdicts = self._by_model(passages) if self._inquiry.choir.is_named else {}
            verdicts |= self._by_oracle([passage for passage in passages if passage not in verdicts])
        self._inquiry.meter.charge(passages)
        return [verdicts[passage] for passage in passages]

    def _by_model(self, passages: list[Passage]) -> dict[Passage, bool]:
        from cortex.memory.answer.llm.prompts import judging

        choir = self._inquiry.choir
        replies = choir.reply([judging(self._statement, with_context(passage, passage.text)) for passage in passages])
        said = zip(passages, (_VERDICT.search(reply.text) for reply in replies), strict=True)
        verdicts = {passage: (word[1] or word[2]).lower() in ("yes", "true") for passage, word in said if word}
        self._names.update([choir.name] * bool(verdicts))
        return verdicts

    def _by_oracle(self, passages: list[Passage]) -> dict[Passage, bool]:
        texts = (premise([Span(passage, passage.start, passage.end)], self._statement) for passage in passages)
        stances = Oracle(self._inquiry.models).stances([(text, self._statement) for text in texts])
        self._names.update([_ORACLE] * bool(passages))
        return {
            passage: stance.entailment > LOCK.field.entails for passage, stance in zip(passages, stances, strict=True)
        }
