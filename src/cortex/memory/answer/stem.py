"""The Stem: takes a question through its plan and the fences, to a certified answer or a refusal."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cortex.memory.answer.budget import Budget, Meter
from cortex.memory.answer.conclusion import conclude
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.plans.plan import Locate, Plan, Scan
from cortex.memory.answer.plans.primitives import run
from cortex.memory.answer.plans.rules import GUESS, compile_plans
from cortex.memory.answer.readers.extractive import reading_of
from cortex.memory.answer.readers.sources import agree
from cortex.memory.fences import ClosedClaim
from cortex.memory.ingest import Passage
from cortex.memory.map.usage import learn
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.results import Answer, Calibration, Refusal
from cortex.memory.search import Corpus
from cortex.settings import Settings

if TYPE_CHECKING:
    from cortex.memory.answer.choir.choir import Choir
    from cortex.memory.answer.llm import Reasoner

_FINAL = ("conflict", "absence_unproven")  # refusals that another plan must not talk over
_LEARNT_FROM = ("look-up", "multi-hop", "proposed")
_HALF_WAY = "The text says what the question describes, but not what it asks about that."


class Stem:
    def __init__(self, folder: Path, models: Models, settings: Settings) -> None:
        self._folder, self._models, self._settings = folder, models, settings
        self._latest: tuple[object, Reasoner] | None = None
        self._choosing = threading.Lock()

    def answer(self, corpus: Corpus, question: str, model: object, budget: Budget | int | str | None) -> Answer:
        meter = Meter(budget if isinstance(budget, Budget) else Budget(budget))
        inquiry = Inquiry(corpus, self._models, meter, None if model is None else self._choir(corpus, model))
        plan, outcome = _first_answer(inquiry, question)
        step = plan.steps[0]
        if meter.budget.is_set and corpus.characters() and not isinstance(step, Scan):  # a scan spends it itself
            listed = step.question if isinstance(step, Locate) and step.want == "all" else None
            reading_of(inquiry, listed or question).deepen()
            plan, outcome = _first_answer(inquiry, question)
        if self._settings.memory.learning and plan.shape in _LEARNT_FROM and not outcome.refusal:
            learn(corpus, [quote.passage for claim in outcome.claims for quote in claim.quotes])
        return conclude(inquiry, question, outcome, plan)

    def check(self, corpus: Corpus, claim: str) -> Answer:
        from cortex.memory.answer.check import check

        return conclude(self._plain(corpus), claim, check(corpus, claim, self._models))

    def certify(
        self,
        corpus: Corpus,
        question: str,
        claims: Sequence[Mapping[str, Any]],
        connections: Sequence[Mapping[str, Any]],
    ) -> Answer:
        from cortex.memory.answer.check import submitted

        return conclude(self._plain(corpus), question, submitted(corpus, question, claims, connections, self._models))

    def calibrate(self, model: object) -> Calibration:
        from cortex.memory.answer.choir.calibration import calibrate

        return calibrate(self._reasoner(model))

    def gist_writer(self, model: object) -> Callable[[Corpus, list[Passage]], list[ClosedClaim]]:
        from cortex.memory.answer.choir.notes import summarise

        reasoner = self._reasoner(model)
        return lambda corpus, passages: summarise(reasoner, passages, self._models)

    def _plain(self, corpus: Corpus) -> Inquiry:
        return Inquiry(corpus, self._models, Meter(Budget()))

    def _choir(self, corpus: Corpus, model: object) -> Choir:
        from cortex.memory.answer.choir.choir import Choir

        return Choir(self._reasoner(model), corpus)

    def _reasoner(self, model: object) -> Reasoner:
        """The last one is kept, with its connections and the prompts' openings that it has read."""
        from cortex.memory.answer.llm import reasoner_for

        with self._choosing:
            if self._latest is None or self._latest[0] != model:
                self._latest = model, reasoner_for(model, self._folder / "models", self._settings)
            return self._latest[1].counting_afresh()


def _plans(inquiry: Inquiry, question: str) -> Iterator[Plan]:
    yield from compile_plans(question)
    if inquiry.choir and not inquiry.meter.ran_out and (proposed := inquiry.choir.propose(question)):
        yield proposed


def _first_answer(inquiry: Inquiry, question: str) -> tuple[Plan, Outcome]:
    """If no plan answers, the last of those with a single step says best why not."""
    if not inquiry.corpus.characters():  # or a count would be 0, and a model would be asked about nothing
        return compile_plans(question)[-1], Outcome(refusal=Refusal("no_evidence", "There is no text to search."))
    refused: list[tuple[Plan, Outcome]] = []
    for plan in _plans(inquiry, question):
        outcome = run(inquiry, plan)
        if plan.shape == GUESS and not outcome.claims:
            continue
        # "How old is the town where Ada died?" is not answered by the town's name.
        passed = [hop for _, each in refused for hop in each.waypoints]
        if len(plan.steps) == 1 and any(agree(hop.text, claim.text) for hop in passed for claim in outcome.claims[:1]):
            outcome = replace(outcome, claims=(), connections=(), refusal=Refusal("no_evidence", _HALF_WAY))
        if not outcome.refusal or outcome.estimate or (len(plan.steps) == 1 and outcome.refusal.kind in _FINAL):
            return plan, outcome
        refused.append((plan, outcome))
    return next(each for each in refused[::-1] if each[0].by == "rules" and len(each[0].steps) == 1)
