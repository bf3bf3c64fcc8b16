"""Compares findings from different texts: which second an answer, which it replaces, and which dispute it."""

from collections.abc import Iterable

from cortex.memory.answer.confidence import Finding
from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.gather import refers_to
from cortex.memory.answer.evidence.sources import agree, are_copies, one_voice
from cortex.memory.answer.evidence.times import is_later, time_of
from cortex.memory.fences import ClosedClaim
from cortex.memory.lock import LOCK
from cortex.verify import find_span


def rivals_of(best: Finding, findings: Iterable[Finding], candidates: Candidates) -> list[Finding]:
    """Other answers of the same kind, from other texts that have about as much of the question."""
    floor = candidates.coverage(best.excerpt.terms) - LOCK.confidence.rival_within
    rivals: list[Finding] = []
    for other in findings if best.answer.form == "words" else ():
        is_apart = _time(other) != _time(best) or not one_voice(other.excerpt.passage, best.excerpt.passage)
        is_strong = other.confidence >= LOCK.confidence.rival and candidates.coverage(other.excerpt.terms) >= floor
        is_new = not any(agree(_words(other), _words(known)) for known in (best, *rivals))
        rivals += [other] * (is_apart and is_strong and is_new and _has_figure(other) == _has_figure(best))
    return rivals


def overrules(one: Finding, other: Finding) -> bool:
    """A person overrules a model, and otherwise the later overrules the earlier."""
    by_model = [finding.excerpt.passage.label.model_written for finding in (one, other)]
    if by_model[0] != by_model[1]:
        return by_model[1]
    return is_later(_time(one), _time(other)) if _time(one) and _time(other) else refers_to(one.excerpt, other.excerpt)


def disputes(rival: Finding, best: Finding) -> bool:
    as_near = rival.signals["line_coverage"] >= best.signals["line_coverage"]
    return as_near and rival.is_sure and not overrules(rival, best) and not overrules(best, rival)


def are_twins(one: Finding, other: Finding) -> bool:
    """The same wording with another value filled in, so nothing in the words can choose between them."""
    return are_copies(one.excerpt.text, other.excerpt.text)


def with_seconds(best: Finding, findings: Iterable[Finding]) -> list[ClosedClaim]:
    """An answer's claims, with the quotes of other texts that say the same."""
    first, *rest = best.answer.claims
    sure = (other for other in findings if other.is_sure and other.excerpt is not best.excerpt)
    quotes = [quote for other in sure if find_span(first.text, (quote := other.answer.claims[0].quotes[0]).text)]
    return [first._replace(quotes=[*first.quotes, *quotes]) if first.closure == "verbatim" else first, *rest]


def _time(finding: Finding) -> str | None:
    return time_of(finding.answer.places[0].line.span)


def _words(finding: Finding) -> str:
    return finding.answer.claims[-1].text


def _has_figure(finding: Finding) -> bool:
    return any(map(str.isdigit, _words(finding)))
