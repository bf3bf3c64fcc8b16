"""The derivation fence: claims and connections that a rule makes from quotes. The rules are the verifier's."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, combinations, permutations
from typing import Any

from cortex import verify
from cortex.errors import InputError
from cortex.memory.fences.certificate import ClosedClaim, ClosedConnection
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.verify import Evidence, Invalid, Statement

Basis = dict[str, Any]
Term = tuple[int, str]
"""The place of a quote, and a date or a number as that quote spells it."""

# Unasked, these are the only rules tried: a product, or the date of a record, would too often match by chance.
_UNASKED = ("date", "count", "order", "compare", "days", "sum", "difference")
_NAME = re.compile(r"(?<=[\w,;] )[A-Z][\w-]+(?: [A-Z][\w-]+)*")


def evidence_of(span: Span) -> Evidence:
    """A quote as the verifier will see it."""
    record = span.passage.record
    ends = list(accumulate(map(len, record.paragraphs), initial=0))
    first, last = bisect_right(ends, span.start), bisect_left(ends, span.end)
    paragraphs = record.paragraphs[first - 1 : last]
    return verify.evidence_in(span.text, record.label._asdict(), record.entry, first, paragraphs)


def derivation(
    claim: str, evidence: Iterable[str | tuple[str, str | None] | Evidence | Span], rule: str | None = None
) -> Basis | None:
    """The rule and terms that give exactly this claim. A text may come paired with its record's ISO time."""
    quotes = list(map(_as_evidence, evidence))
    most = LOCK.derivations.most_terms if rule else LOCK.derivations.most_terms_unasked
    for name in [rule] if rule else _UNASKED:
        for terms in _choices(name, quotes, most, claim):
            basis = _basis(name, terms)
            with suppress(Invalid):
                if verify.agrees(claim, verify.recompute(basis, quotes).text):
                    return basis
    return None


def derive(rule: str, spans: Sequence[Span], terms: Sequence[Term] | None = None) -> ClosedClaim | None:
    """What a rule makes of these quotes. Without `terms` it takes all their dates or numbers, in order."""
    quotes = list(map(evidence_of, spans))
    if rule == "count":
        kept = verify.distinct(quotes)
        spans, quotes = [spans[n] for n in kept], [quotes[n] for n in kept]
    basis = _basis(rule, _terms(rule, quotes) if terms is None else terms)
    try:
        return ClosedClaim(verify.recompute(basis, quotes).text, "derived", spans, basis) if spans else None
    except Invalid:
        return None


def both_mention(
    claims: Sequence[ClosedClaim], first: int, second: int, name: str | None = None
) -> ClosedConnection | None:
    """Without `name`, the longest capitalised name that both claims' quotes have."""
    one, other = _statement(claims[first]), _statement(claims[second])
    found = {each for quote in (*one.evidence, *other.evidence) for each in _NAME.findall(quote.text)}
    for each in [name] if name else sorted(found, key=lambda each: (-len(each), each)):
        with suppress(Invalid):
            text = verify.both_mention(each, one, other)
            return ClosedConnection("both_mention", first, second, text, "derived", basis={"name": each})
    return None


def in_time(claims: Sequence[ClosedClaim], first: int, second: int) -> ClosedConnection | None:
    """ "before" or "after", whichever the claims' dates show. None if a date is missing or the two overlap."""
    try:
        kind, text = verify.in_order(*(verify.event_date(_statement(claims[n])) for n in (first, second)))
    except Invalid:
        return None
    return ClosedConnection(kind, first, second, text, "derived")


def because(claims: Sequence[ClosedClaim], effect: int, cause: int, span: Span) -> ClosedConnection | None:
    """Closed if the span joins the two claims' own words with "because", "so" or the like."""
    text = verify.stated_cause(claims[effect].text, claims[cause].text, span.text)
    return ClosedConnection("because", effect, cause, text, "verbatim", [span]) if text else None


def _statement(claim: ClosedClaim) -> Statement:
    return Statement(claim.text, list(map(evidence_of, claim.quotes)), dict(claim.basis) if claim.basis else None)


def _as_evidence(given: str | tuple[str, str | None] | Evidence | Span) -> Evidence:
    if isinstance(given, Span):
        return evidence_of(given)
    return Evidence(given) if isinstance(given, str) else Evidence(*given)


def _basis(rule: str, terms: Iterable[Term]) -> Basis:
    return {"rule": rule, "terms": [list(term) for term in terms]}


def _terms(rule: str, quotes: Sequence[Evidence]) -> list[Term]:
    if rule not in verify.RULES:
        raise InputError(f"There is no rule called {rule}. The rules are {', '.join(verify.RULES)}.")
    if rule == "count":
        return []
    if rule in ("written", "said"):
        return [(n, quote.text if rule == "said" else "") for n, quote in enumerate(quotes)]
    if rule == "date":
        return [(n, each.words) for n, quote in enumerate(quotes) for each in verify.dates_in(quote)]
    if rule in ("days", "order"):
        dates = ([each.words for each in verify.dates_in(quote)] or [""] for quote in quotes)
        return [(n, words) for n, each in enumerate(dates) for words in each]
    return [(n, each.words) for n, quote in enumerate(quotes) for each in verify.amounts_in(quote)]


def _choices(rule: str, quotes: Sequence[Evidence], most: int, claim: str) -> Iterator[Sequence[Term]]:
    terms, takes = _terms(rule, quotes), verify.RULES[rule]
    if rule == "said":
        yield from ([(n, claim.rpartition(" (as said on ")[0])] for n, _ in terms)
    elif takes in (0, 1):
        yield from combinations(terms, takes) if quotes else ()
    elif rule in ("order", "compare"):  # these claims spell out both terms, so none matches by chance
        yield from permutations(terms[: LOCK.derivations.most_terms], 2)
    elif len(terms) <= most:
        yield from permutations(terms, 2)
        if rule == "sum" and len(terms) > 2:
            yield terms
