"""The last step of every question: report on an outcome, certify it, and put its text together from closed claims."""

from collections.abc import Iterable

from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.plans.plan import Plan
from cortex.memory.answer.report import report
from cortex.memory.fences import ClosedClaim, certify
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.results import Answer, Claim, Link, Quote, plain
from cortex.memory.search.hits import hits
from cortex.memory.text.whitespace import run_together


def conclude(
    inquiry: Inquiry, question: str, outcome: Outcome, plan: Plan | None = None, understood: str | None = None
) -> Answer:
    corpus, claims, refusal = inquiry.corpus, outcome.claims, outcome.refusal
    measured, steps = report(inquiry, outcome), plan.to_dict() if plan else None
    if steps and understood:  # the plan is signed, so the certificate holds the question both ways
        steps["understood"] = understood

    def quoted(spans: Iterable[Span]) -> list[Quote]:
        return [Quote.of(span, corpus.view.tape) for span in spans]

    def told(claim: ClosedClaim) -> Claim:
        return Claim(claim.text, claim.closure, quoted(claim.quotes), dict(claim.basis) if claim.basis else None)

    certificate = None
    if claims:
        certificate = certify(
            corpus.view,
            question,
            claims,
            refusal.kind if refusal else None,
            plain(measured),
            connections=outcome.connections,
            plan=steps,
            estimate=plain(outcome.estimate) if outcome.estimate else None,
        )
    return Answer(
        question=question,
        text=None if refusal else outcome.text or run_together(claim.text for claim in claims[: outcome.said]),
        refusal=refusal,
        claims=list(map(told, claims)),
        report=measured,
        certificate=certificate,
        nearest=hits(corpus, outcome.nearest, LOCK.answers.nearest) if refusal else [],
        connections=[Link(*each[:5], quoted(each.quotes)) for each in outcome.connections],
        estimate=outcome.estimate,
        plan=steps,
        dropped=list(outcome.reasons),
        confidence=outcome.confidence and round(outcome.confidence, 2),
        guess=outcome.guess and told(outcome.guess),
        replaced=list(map(told, outcome.replaced)),
        understood=understood,
        notes=[inquiry.choir.absence] if inquiry.choir.absence else [],
    )
