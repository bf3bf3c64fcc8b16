"""A verdict on one claim, and the two closures that statements and short answers share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cortex import verify
from cortex.memory.fences import ClosedClaim, rests_on_facts
from cortex.memory.fences.derived import derivation, evidence_of
from cortex.memory.fences.oracle import Oracle
from cortex.memory.fences.premises import merged, naming, premise, whole
from cortex.memory.ingest import Span
from cortex.memory.models import Models


class Verdict(NamedTuple):
    claim: ClosedClaim | None
    reason: str = ""
    """What is wrong with the claim as it was made. A claim beside a reason is the mended one."""


def refused(reason: str) -> Verdict:
    return Verdict(None, reason)


def derived(text: str, spans: Sequence[Span], rule: str | None) -> Verdict:
    if not (basis := derivation(text, spans, rule)):
        return refused(f'The rule "{rule}" does not give this from these quotes.' if rule else "No rule gives this.")
    if not rests_on_facts(basis, [whole(span).text for span in spans]):
        return refused("It is worked out from a figure that the text denies, hedges or gives as somebody's view.")
    return Verdict(ClosedClaim(text, "derived", spans, basis))


def paraphrased(text: str, statement: str, spans: Sequence[Span], models: Models) -> Verdict:
    """Closes `text` if the quotes bear out `statement`, which is the same text or what it says as an answer."""
    evidence = premise(spans, statement)
    if objection := Oracle(models).objection(statement, evidence):
        return refused(objection)
    [stance] = Oracle(models).stances([(evidence, statement)])
    if not stance.supports:
        finding = "contradicts it" if stance.contradiction > stance.entailment + 0.5 else "does not clearly say it"
        return refused(f"In the judging model's view the text {finding}. Keep closer to the text's words.")
    return judged(text, spans, Oracle(models).basis(stance.entailment))


def judged(text: str, spans: Sequence[Span], basis: dict[str, Any]) -> Verdict:
    """A model's judgement, with quotes that are enough for the verifier: it sees no heading or speaker unquoted."""
    for quotes in spans, merged([*spans, *(each for span in spans for each in naming(span))]):
        if not (objection := verify.oracle_objection(text, list(map(evidence_of, quotes)))):
            return Verdict(ClosedClaim(text, "oracle", quotes, basis))
    return refused(f"It {objection}.")
