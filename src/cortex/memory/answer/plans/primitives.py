"""Runs a plan: each step goes to its primitive, and hops are joined into one chain of claims."""

from collections.abc import Callable

from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.plans.plan import Fold, Locate, Plan, Relate, Scan, Step
from cortex.memory.answer.plans.rules import asks_when
from cortex.memory.answer.readers.extractive import look_up, reading_of
from cortex.memory.fences import ClosedClaim, derived
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.text.analyzer import content_terms
from cortex.memory.text.names import find_names
from cortex.memory.text.whitespace import collapse_whitespace


def run(inquiry: Inquiry, plan: Plan) -> Outcome:
    *leading, last = plan.steps
    if not leading:
        return _step(inquiry, last)
    hops: list[ClosedClaim] = []
    wording = " ".join(getattr(step, "question", "") for step in plan.steps)
    for step in plan.steps:
        assert isinstance(step, Locate | Relate) and step.question  # a plan's checks allow no other hop
        asked = step.filled_in([hop.text for hop in hops]) if isinstance(step, Relate) else step.question
        outcome = _hop(inquiry, collapse_whitespace(asked), is_last=step is last)
        if step is last and asks_when(asked) and not outcome.refusal:  # "yesterday" becomes the day that it means
            outcome = _step(inquiry, Fold(want="when", about=(collapse_whitespace(asked),)))
        if outcome.refusal:
            return Outcome(refusal=outcome.refusal, waypoints=hops)
        if not _advances(outcome.claims[0], f"{asked} {wording}", hops) or not (
            step is last or _is_name(outcome.claims[0].text)
        ):
            return Outcome(refusal=Refusal("no_evidence", "The hops lead nowhere new."), waypoints=hops)
        hops.append(outcome.claims[0])
    return _chain(hops[::-1])


def _step(inquiry: Inquiry, step: Step) -> Outcome:
    # Each primitive is imported when a plan needs it, so that a plain look-up starts quickly.
    match step:
        case Locate(want="answer", question=str(question)):
            return look_up(inquiry, question)
        case Locate(want="all", question=str(question)):
            return reading_of(inquiry, question).every_answer()
        case Locate():
            from cortex.memory.map.overview import overview

            return overview(inquiry.corpus, step.question)
        case Scan():
            from cortex.memory.answer.counting.scan import scan

            return scan(inquiry, step)
        case Fold():
            from cortex.memory.answer import temporal

            folds: dict[str, Callable[..., Outcome]] = {
                "when": temporal.when,
                "latest": temporal.latest,
                "history": temporal.history,
                "order": temporal.order,
            }
            return folds[step.want](inquiry, *step.about)
        case Relate():
            from cortex.memory.map.relations import relate

            assert step.between
            return relate(inquiry.corpus, *step.between)


def _hop(inquiry: Inquiry, question: str, is_last: bool) -> Outcome:
    """The reader is good at one plain hop, so a model is seated only where it fails.

    It may be less sure on the way than at the end: a wrong turn seldom leads to a text that answers the next hop.
    """
    reading = reading_of(inquiry, question, convened=False)
    outcome = reading.outcome(slack=0.0 if is_last else LOCK.plans.slack)
    if outcome.refusal and outcome.refusal.kind == "no_evidence" and inquiry.choir:
        reading.convene(alone=True)
        return reading.outcome()
    return outcome


def _advances(hop: ClosedClaim, asked: str, earlier: list[ClosedClaim]) -> bool:
    """A hop must name something new, and in a passage that no earlier hop used."""
    used = {quote.passage for claim in earlier for quote in claim.quotes}
    is_new = not set(content_terms(hop.text)) <= set(content_terms(asked))
    return is_new and hop.quotes[0].passage not in used


def _is_name(words: str) -> bool:
    """The next hop looks the thing up by these words, and "my kids" would find anybody's."""
    return len(words) <= LOCK.plans.longest_name_characters and bool(find_names(f"of {words}"))


def _chain(claims: list[ClosedClaim]) -> Outcome:
    """The answer, then each hop that led to it. A shared name closes only as "both mention"."""
    links = (derived.both_mention(claims, n, n + 1, claims[n + 1].text) for n in range(len(claims) - 1))
    return Outcome(claims, [link for link in links if link])
