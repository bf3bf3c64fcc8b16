"""Runs a plan: each step goes to its primitive, and the steps' answers are joined."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.look_up import look_up
from cortex.memory.answer.plans.plan import PARTS, Fold, Locate, Plan, Relate, Scan, Step
from cortex.memory.fences import ClosedClaim, derived, stems
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.text.whitespace import collapse_whitespace


def run(inquiry: Inquiry, plan: Plan) -> Outcome:
    if len(plan.steps) == 1:
        return _step(inquiry, plan.steps[0])
    steps = [step for step in plan.steps if isinstance(step, Locate | Relate)]  # a plan's checks allow no other
    return _parts(inquiry, [step.question or "" for step in steps]) if plan.shape == PARTS else _hops(inquiry, steps)


def _step(inquiry: Inquiry, step: Step) -> Outcome:
    # Each primitive is imported when a plan needs it, so that a plain look-up starts quickly.
    match step:
        case Locate(want="answer", question=str(question)):
            return look_up(inquiry, question)
        case Locate():
            from cortex.memory.answer.summary import summarise

            return summarise(inquiry, step.question)
        case Scan():
            from cortex.memory.answer.counting.scan import scan

            return scan(inquiry, step)
        case Fold():
            from cortex.memory.answer import temporal

            return (
                temporal.order(inquiry, *step.about) if step.want == "order" else temporal.history(inquiry, *step.about)
            )
        case Relate():
            from cortex.memory.map.relations import relate

            assert step.between
            return relate(inquiry.corpus, *step.between)


def _parts(inquiry: Inquiry, questions: Sequence[str]) -> Outcome:
    """If any part goes unanswered, the rest is only a guess, and the refusal names that part."""
    outcomes = [look_up(inquiry, question) for question in questions]
    read = {passage: score for outcome in outcomes for passage, score in outcome.read.items()}
    found = [claim for outcome in outcomes if (claim := _closest(outcome))]
    if not found:
        return replace(outcomes[0], read=read)
    text, confidence = "; ".join(dict.fromkeys(claim.text.rstrip(".") for claim in found)), _joint(outcomes)
    texts = [outcome.text for outcome in outcomes]  # one that repeats an earlier part's answer has answered that part
    if unmet := [questions[n] for n, said in enumerate(texts) if said is None or said in texts[:n]]:
        guess = found[0]._replace(text=text, quotes=[quote for claim in found for quote in claim.quotes])
        return replace(Outcome.unsure(guess, None, f"Not sure of this part: {unmet[0]}"), read=read, nearest=read)
    replaced = [claim for outcome in outcomes for claim in outcome.replaced]
    claims = [claim for outcome in outcomes for claim in outcome.claims if claim not in replaced]
    return Outcome([*claims, *replaced], text=text, confidence=confidence, replaced=replaced, read=read)


def _hops(inquiry: Inquiry, steps: Sequence[Locate | Relate]) -> Outcome:
    """A guess will do on the way: a wrong turn seldom leads to a text that answers the next hop."""
    outcomes, hops = list[Outcome](), list[ClosedClaim]()
    for step in steps:
        asked = step.filled_in([hop.text for hop in hops]) if isinstance(step, Relate) else step.question or ""
        outcomes.append(look_up(inquiry, collapse_whitespace(asked)))
        hop = _closest(outcomes[-1])
        if not hop or stems(hop.text) <= stems(asked) or len(hop.text) > LOCK.plans.longest_name_characters:
            return Outcome(refusal=Refusal("no_evidence", "The hops lead nowhere new."))
        hops.append(hop)
    if any(outcome.refusal for outcome in outcomes):
        return Outcome.unsure(hops[-1], _joint(outcomes))
    # The answer comes first, then each hop that led to it. A shared name closes only as "both mention".
    claims = [outcome.claims[0] for outcome in outcomes[::-1]]
    links = (derived.both_mention(claims, n, n + 1, claims[n + 1].text) for n in range(len(claims) - 1))
    return Outcome(claims, [link for link in links if link], text=hops[-1].text, confidence=_joint(outcomes))


def _closest(outcome: Outcome) -> ClosedClaim | None:
    return outcome.guess if outcome.refusal else outcome.claims[0]._replace(text=outcome.text or "")


def _joint(outcomes: Sequence[Outcome]) -> float:
    return prod(outcome.confidence or 0.0 for outcome in outcomes)
