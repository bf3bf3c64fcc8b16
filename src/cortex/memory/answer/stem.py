"""The Stem: takes a question through its plan and the fences, to a certified answer or a refusal."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cortex.memory.answer.budget import Budget, Meter
from cortex.memory.answer.choir import Choir
from cortex.memory.answer.conclusion import conclude
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.plans.plan import PARTS, Locate, Plan, in_hops
from cortex.memory.answer.plans.primitives import run
from cortex.memory.answer.plans.rules import BY_FIELD, compile_plans
from cortex.memory.answer.understand import Turn, hops_of, parts_of, understand
from cortex.memory.fences import ClosedClaim
from cortex.memory.ingest import Passage
from cortex.memory.map.usage import learn
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.results import Answer, Calibration, Refusal
from cortex.memory.search import Corpus
from cortex.memory.text.questions import clauses_of, refers_back
from cortex.memory.text.whitespace import collapse_whitespace
from cortex.settings import DEFAULT_MODEL, Settings

if TYPE_CHECKING:
    from cortex.memory.answer.llm import Reasoner

_FINAL = ("conflict", "absence_unproven")  # refusals that another plan must not talk over
_LEARNT_FROM = ("look-up", "multi-hop")


class Stem:
    def __init__(self, folder: Path, models: Models, settings: Settings) -> None:
        self._folder, self._models, self._settings = folder, models, settings
        self._latest: tuple[object, Reasoner] | None = None
        self._choosing = threading.Lock()

    def answer(
        self, corpus: Corpus, question: str, history: Sequence[Turn], model: object, budget: Budget | int | str | None
    ) -> Answer:
        inquiry = self._inquiry(corpus, model, budget if isinstance(budget, Budget) else Budget(budget))
        if not corpus.characters():  # or a count would be 0, and a model would be asked about nothing
            return conclude(inquiry, question, Outcome(refusal=Refusal("no_evidence", "There is no text to search.")))
        understood = understand(inquiry, question, history)
        has_parts = len(clauses_of(question)) > 1
        plan, outcome = _first_answer(inquiry, _plans(inquiry, understood, has_parts))
        # A small model adds words from the conversation even when the subject has changed.
        if outcome.refusal and not refers_back(question) and (alone := understand(inquiry, question, ())) != understood:
            retried = _first_answer(inquiry, _plans(inquiry, alone, has_parts))
            if not retried[1].refusal:
                understood, (plan, outcome) = alone, retried
        # Given both questions at once, the span reader may answer the earlier one again.
        if understood != question and inquiry.choir.absence and ("assistant", outcome.text) in history[-1:]:
            outcome = Outcome.unsure(outcome.claims[0], None)
        if self._settings.memory.learning and plan.shape in _LEARNT_FROM and not outcome.refusal:
            learn(corpus, [quote.passage for claim in outcome.claims for quote in claim.quotes])
        return conclude(
            inquiry, question, outcome, plan, None if understood == collapse_whitespace(question) else understood
        )

    def check(self, corpus: Corpus, claim: str, model: object) -> Answer:
        from cortex.memory.answer.check import check

        inquiry = self._inquiry(corpus, model, Budget())
        return conclude(inquiry, claim, check(inquiry, claim))

    def certify(
        self,
        corpus: Corpus,
        question: str,
        claims: Sequence[Mapping[str, Any]],
        connections: Sequence[Mapping[str, Any]],
    ) -> Answer:
        from cortex.memory.answer.submissions.certify import submitted

        outcome = submitted(corpus, question, claims, connections, self._models)
        return conclude(self._inquiry(corpus, "none", Budget()), question, outcome)

    def calibrate(self, model: object) -> Calibration:
        from cortex.memory.answer.llm.calibration import calibrate

        return calibrate(self._reasoner(model))

    def gist_writer(self, model: object) -> Callable[[Corpus, list[Passage]], list[ClosedClaim]]:
        from cortex.memory.answer.summary import gists

        reasoner = self._reasoner(model)
        return lambda corpus, passages: gists(Choir(lambda: reasoner, corpus), self._models, passages)

    def _inquiry(self, corpus: Corpus, model: object, budget: Budget) -> Inquiry:
        chosen = self._default_model() if model is None else model
        choir = Choir(None if chosen == "none" else lambda: self._reasoner(chosen), corpus, is_named=model is not None)
        if choir.is_named:
            choir.is_present()  # a mistaken name is an error, even where the span reader could answer alone
        return Inquiry(corpus, self._models, Meter(budget), choir)

    def _default_model(self) -> str:
        """Never the engine's setting, which may name a remote model that the user did not choose for their files."""
        name, folder = self._settings.memory.model, self._settings.memory.models_folder
        return str(folder.expanduser() / name) if folder and name == DEFAULT_MODEL else name

    def _reasoner(self, model: object) -> Reasoner:
        """The last one is kept, with its connections and the prompts' openings that it has read."""
        from cortex.memory.answer.llm.choosing import reasoner_for

        with self._choosing:
            if self._latest is None or self._latest[0] != model:
                self._latest = model, reasoner_for(model, self._folder / "models", self._settings)
            return self._latest[1].counting_afresh()


def _plans(inquiry: Inquiry, question: str, has_parts: bool) -> Iterator[Plan]:
    if has_parts and (parts := parts_of(inquiry, question))[1:]:
        yield Plan(shape=PARTS, steps=tuple(Locate(question=part) for part in parts))
        return
    yield from (plans := compile_plans(question))
    if [plan.shape for plan in plans] == ["look-up"] and (hops := in_hops(hops_of(inquiry, question))):
        yield hops


def _first_answer(inquiry: Inquiry, plans: Iterator[Plan]) -> tuple[Plan, Outcome]:
    """If no plan answers, the likeliest guess is given, or else the last refusal of a plan that rules made."""
    refused: list[tuple[Plan, Outcome]] = []
    for plan in plans:
        outcome = run(inquiry, plan)
        if plan.shape == BY_FIELD and not outcome.claims:
            continue
        if not outcome.refusal or outcome.estimate or outcome.refusal.kind in _FINAL:
            return plan, outcome
        refused.append((plan, outcome))
    return max(refused[::-1], key=lambda tried: (tried[1].confidence or 0, tried[0].by == "rules"))
