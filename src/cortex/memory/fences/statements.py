"""Puts a statement through the fences, against quotes from the tape. It gives the closed claim, or why not."""

from collections.abc import Iterator, Sequence
from typing import Any

from cortex import verify
from cortex.memory.fences.certificate import ClosedClaim
from cortex.memory.fences.claims import asserted, rests_on_facts
from cortex.memory.fences.derived import derivation, evidence_of
from cortex.memory.fences.oracle import Oracle, windows
from cortex.memory.fences.premises import merged, naming, premise, whole, with_lead_in
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.text.words import is_statement


def close_statement(text: str, spans: Sequence[Span], oracle: Oracle, rule: str | None = None) -> ClosedClaim | str:
    """The strongest closure that it has: verbatim, then derived, then the oracle's."""
    if not spans:
        return "It has no quote."
    if rule is None and (quotes := [quote for span in spans if (quote := saying(text, span, oracle))]):
        return ClosedClaim(text, "verbatim", merged(quotes))
    if isinstance(closed := derived(text, spans, rule), ClosedClaim) or rule:
        return closed
    if len(text) > LOCK.claims.most_characters:
        return f"A paraphrase may have {LOCK.claims.most_characters:,} characters. Split it, or quote it."
    reason = ""
    for view in _views(spans):
        if isinstance(closed := paraphrased(text, view, oracle), ClosedClaim):
            return closed
        reason = reason or closed
    return reason or "Its quotes have no words."


def saying(text: str, span: Span, oracle: Oracle) -> Span | None:
    """The whole sentences in which a quote asserts these very words."""
    around = whole(span)
    if not (found := asserted(text, around.text)):
        return None
    quote = whole(Span(span.passage, around.start + found[0], around.start + found[1]))
    # Rules know only the common ways in which the rest of a sentence can change the sense of a part.
    is_part = is_statement(text) and len(quote.text.rstrip(".!").split()) > len(text.split())
    return None if is_part and oracle.stances([(quote.text, text)])[0].entailment < LOCK.oracle.assent else quote


def derived(text: str, spans: Sequence[Span], rule: str | None) -> ClosedClaim | str:
    if not (basis := derivation(text, spans, rule)):
        return f'The rule "{rule}" does not give this from these quotes.' if rule else "No rule gives this."
    if not rests_on_facts(basis, [whole(span).text for span in spans]):
        return "It is worked out from a figure that the text denies, hedges or gives as somebody's view."
    return ClosedClaim(text, "derived", spans, basis)


def paraphrased(text: str, spans: Sequence[Span], oracle: Oracle) -> ClosedClaim | str:
    if objection := oracle.objection(text, evidence := premise(spans, text)):
        return objection
    [stance] = oracle.stances([(evidence, text)])
    if not stance.supports:
        finding = "contradicts it" if stance.contradiction > stance.entailment + 0.5 else "does not clearly say it"
        return f"In the judging model's view the text {finding}. Keep closer to the text's words."
    return judged(text, spans, oracle.basis(stance.entailment))


def judged(text: str, spans: Sequence[Span], basis: dict[str, Any]) -> ClosedClaim | str:
    """A model's judgement, with quotes that are enough for the verifier: it sees no heading or speaker unquoted."""
    for quotes in spans, merged([*spans, *(name for span in spans for name in naming(span))]):
        if not (objection := verify.oracle_objection(text, list(map(evidence_of, quotes)))):
            return ClosedClaim(text, "oracle", quotes, basis)
    return f"It {objection}."


def _views(spans: Sequence[Span]) -> Iterator[list[Span]]:
    """The quotes together, then each with its lead-in, and a long one in overlapping parts."""
    quotes, most = merged(map(whole, spans)), LOCK.oracle.window_characters
    views = [quotes, merged(map(with_lead_in, quotes))]
    views = [view for view in views if sum(len(each.text) for each in view) <= 2 * most]
    views += ([Span(q.passage, q.start + start, q.start + end)] for q in quotes for start, end in windows(q.text))
    return map(list, dict.fromkeys(map(tuple, views)))
