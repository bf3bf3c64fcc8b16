"""The Stem: takes a question through its plan and the fences, to a certified answer or a refusal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cortex.memory.fences import certify
from cortex.memory.index import Corpus
from cortex.memory.lock import LOCK
from cortex.memory.recall.extractive import extract
from cortex.memory.recall.models import Models
from cortex.memory.recall.outcome import Outcome
from cortex.memory.recall.report import report
from cortex.memory.recall.results import Answer, Claim, Quote, plain
from cortex.memory.recall.search import hits
from cortex.settings import Settings


class Stem:
    def __init__(self, folder: Path, models: Models, settings: Settings) -> None:
        self._folder, self._models, self._settings = folder, models, settings

    def answer(self, corpus: Corpus, question: str, model: Any, budget: int | str | None) -> Answer:
        return conclude(corpus, question, extract(corpus, question, self._models))

    def check(self, corpus: Corpus, claim: str) -> Answer:
        from cortex.memory.recall.checking import check

        return conclude(corpus, claim, check(corpus, claim, self._models))

    def certify(
        self,
        corpus: Corpus,
        question: str,
        claims: Sequence[Mapping[str, Any]],
        connections: Sequence[Mapping[str, Any]],
    ) -> Answer:
        from cortex.memory.recall.checking import submitted

        return conclude(corpus, question, submitted(corpus, question, claims, connections, self._models))

    def close(self) -> None:
        pass


def conclude(corpus: Corpus, question: str, outcome: Outcome) -> Answer:
    claims, refusal, tape = outcome.claims, outcome.refusal, corpus.view.tape
    measured = report(corpus, question, outcome.read, claims, outcome.dropped)
    kind = refusal.kind if refusal else None
    return Answer(
        question=question,
        text=None if refusal else " ".join(word for claim in claims[: outcome.said] for word in claim.text.split()),
        refusal=refusal,
        claims=[Claim(claim.text, claim.closure, [Quote.of(span, tape) for span in claim.quotes]) for claim in claims],
        report=measured,
        certificate=certify(corpus.view, question, claims, kind, plain(measured)) if claims else None,
        nearest=hits(corpus, outcome.nearest, LOCK.answers.nearest) if refusal else [],
    )
