"""Puts statements and answers through the fences, against quotes from the tape. No reasoner judges its own words."""

from collections.abc import Iterator, Sequence

from cortex.memory.fences import ClosedClaim, Stance, asserted, is_statement, windows
from cortex.memory.fences.oracle import Oracle
from cortex.memory.fences.premises import merged, premise, whole, with_lead_in
from cortex.memory.fences.verdicts import Verdict, derived, paraphrased, refused
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models


def stances(statement: str, texts: Sequence[str | Span], models: Models) -> list[Stance]:
    """The oracle's word on each text, with no rule before it. A span is read with its title and speaker."""
    premises = (premise([text], statement) if isinstance(text, Span) else text for text in texts)
    return Oracle(models).stances([(each, statement) for each in premises])


def judge_statement(text: str, spans: Sequence[Span], models: Models, rule: str | None = None) -> Verdict:
    """The strongest closure that a statement has: verbatim, then derived, then the oracle's."""
    if not spans:
        return refused("It has no quote.")
    if rule is None and (quotes := [quote for span in spans if (quote := saying(text, span, models))]):
        return Verdict(ClosedClaim(text, "verbatim", merged(quotes)))
    if (verdict := derived(text, spans, rule)).claim or rule:
        return verdict
    if len(text) > LOCK.claims.most_characters:
        return refused(f"A paraphrase may have {LOCK.claims.most_characters:,} characters. Split it, or quote it.")
    verdicts = []
    for view in _views(spans):
        if (verdict := paraphrased(text, text, view, models)).claim:
            return verdict
        verdicts.append(verdict)
    return verdicts[0] if verdicts else refused("Its quotes have no words.")


def saying(text: str, span: Span, models: Models) -> Span | None:
    """The whole sentences in which a quote asserts these very words."""
    around = whole(span)
    if not (found := asserted(text, around.text)):
        return None
    quote = whole(Span(span.passage, around.start + found[0], around.start + found[1]))
    # Rules know only the common ways in which the rest of a sentence can change the sense of a part.
    is_part = is_statement(text) and len(quote.text.rstrip(".!").split()) > len(text.split())
    doubted = is_part and stances(text, [quote.text], models)[0].entailment < LOCK.oracle.assent
    return None if doubted else quote


def _views(spans: Sequence[Span]) -> Iterator[list[Span]]:
    """The quotes together, then each with its lead-in, and a long one in overlapping parts."""
    quotes, most = merged(map(whole, spans)), LOCK.oracle.window_characters
    views = [quotes, merged(map(with_lead_in, quotes))]
    views = [view for view in views if sum(len(each.text) for each in view) <= 2 * most]
    views += ([Span(q.passage, q.start + start, q.start + end)] for q in quotes for start, end in windows(q.text))
    return map(list, dict.fromkeys(map(tuple, views)))
