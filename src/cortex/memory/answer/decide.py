"""Turns findings into an answer, a guess or a conflict. The newest word wins, and shows what it replaced."""

import math
from collections.abc import Callable, Iterable, Sequence

from cortex.memory.answer.confidence import Finding
from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.gather import refers_to
from cortex.memory.answer.evidence.sources import agree, are_copies, one_voice
from cortex.memory.answer.evidence.times import is_later, time_of
from cortex.memory.fences import ClosedClaim
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.verify import Evidence, dates_in, find_span

_TUNED = LOCK.confidence


def decide(
    best: Finding, marked: Sequence[Finding], candidates: Candidates, changes_with_order: Callable[[], bool]
) -> Outcome | None:
    """`marked` is what the span reader found in each excerpt. None if even the best is not worth a guess."""
    rivals, is_marked = rivals_of(best, marked), best.reader in ("span", "sentences")
    for rival in rivals:
        # A language model has seen both, and may know better, unless a model's note has misled it.
        if overrules(rival, best) and (is_marked or best.excerpt.passage.label.model_written):
            best, rivals = rival, [best, *(other for other in rivals if other is not rival)]
    replaced = [rival.answer.claims[-1] for rival in rivals if overrules(best, rival)]
    disputing = [rival for rival in rivals if _disputes(rival, best)]
    best = best.unopposed() if replaced or disputing else best
    if best.confidence < _TUNED.guessing:
        return None
    if names := candidates.parties.other_parties([place.line.span for place in best.answer.places]):
        return Outcome(refusal=Refusal("no_evidence", f"The closest text is not about {' and '.join(names)}."))
    # Where two texts differ only in a value, nothing in their words can choose between them.
    twins = [rival for rival in rivals if are_copies(rival.excerpt.text, best.excerpt.text)]
    unknown = candidates.parties.unknown() or (candidates.strange_words() if twins else [])
    is_outdated = any(_supersedes(rival, best) and rival.unopposed().is_sure for rival in rivals)
    if unknown or is_outdated or not best.is_sure:
        why = f"Not sure: the text never mentions {unknown[0]}." if unknown else "Not sure."
        return Outcome.unsure(best.answer.claims[0]._replace(text=best.answer.text), best.confidence, why)
    claims = _with_corroboration(best, marked)
    if disputing and (is_marked or any(rival in twins for rival in disputing) or changes_with_order()):
        refusal = Refusal("conflict", "These passages disagree, and their dates do not say which is current.")
        return Outcome([claims[0], *(rival.answer.claims[0] for rival in disputing)], refusal=refusal)
    return Outcome([*claims, *replaced], text=_dated(best), confidence=best.confidence, replaced=replaced)


def rivals_of(best: Finding, findings: Iterable[Finding]) -> list[Finding]:
    """Other answers of the same kind, from other texts that have about as much of the question."""
    rivals: list[Finding] = []
    for other in findings if best.answer.form == "words" and len(best.answer.places) == 1 else ():
        is_apart = _time(other) != _time(best) or not one_voice(other.excerpt.passage, best.excerpt.passage)
        is_near = other.signals["coverage"] >= best.signals["coverage"] - _TUNED.rival_within
        is_new = all(_is_another_value(other, known) for known in (best, *rivals))
        rivals += [other] * (is_apart and is_near and is_new and other.unopposed().confidence >= _TUNED.rival)
    return rivals


def revises(later: Finding, best: Finding) -> bool:
    """Is what a model found in later text sure enough to take the answer's place?"""
    signals, bars = later.signals, LOCK.revisions
    assent = signals.get("confirmed", bars.assent) + bars.entailment_weight * signals.get("entailment", 0)
    is_sure = signals.get("declining", -math.inf) < bars.declining and assent > bars.assent
    return is_sure and not later.answer.text.endswith("?") and _is_another_value(later, best)


def revised(outcome: Outcome, later: Finding) -> Outcome:
    replaced = [outcome.claims[0], *outcome.replaced]
    confidence = (outcome.confidence or 0) / (1 + math.exp(later.signals.get("declining", LOCK.revisions.declining)))
    return Outcome([*later.answer.claims, *replaced], text=_dated(later), confidence=confidence, replaced=replaced)


def _is_another_value(one: Finding, other: Finding) -> bool:
    """A name is no rival to a number."""
    is_alike = any(map(str.isdigit, _words(one))) == any(map(str.isdigit, _words(other)))
    return is_alike and not agree(_words(one), _words(other))


def overrules(one: Finding, other: Finding) -> bool:
    """A person overrules a model, and otherwise the later overrules the earlier."""
    by_model = [finding.excerpt.passage.label.model_written for finding in (one, other)]
    if by_model[0] != by_model[1]:
        return by_model[1]
    return is_later(_time(one), _time(other)) if _time(one) and _time(other) else refers_to(one.excerpt, other.excerpt)


def _supersedes(rival: Finding, best: Finding) -> bool:
    """Is it from a later message of the same thread, or from an amendment?"""
    thread = rival.excerpt.passage.label.thread
    return overrules(rival, best) and bool(
        rival.signals["amends"] or (thread and thread == best.excerpt.passage.label.thread)
    )


def _disputes(rival: Finding, best: Finding) -> bool:
    as_near = (
        rival.signals["line_coverage"] >= best.signals["line_coverage"]
        and rival.signals["behind"] < _TUNED.disputing_within
    )
    return as_near and rival.unopposed().is_sure and not overrules(rival, best) and not overrules(best, rival)


def _with_corroboration(best: Finding, findings: Iterable[Finding]) -> list[ClosedClaim]:
    """An answer's claims, with the quotes of other texts that say the same."""
    first, *rest = best.answer.claims
    sure = (other for other in findings if other.unopposed().is_sure and other.excerpt is not best.excerpt)
    quotes = [quote for other in sure if find_span(first.text, (quote := other.answer.claims[0].quotes[0]).text)]
    return [first._replace(quotes=[*first.quotes, *quotes]) if first.closure == "verbatim" else first, *rest]


def _dated(finding: Finding) -> str:
    """ "Two weeks ago" means nothing without its day, which a journal has only in a heading."""
    text, day = finding.answer.text, _time(finding)
    is_relative = any(date.reading == "relative" for date in dates_in(Evidence(text)))
    return (
        f"{text} (as of {day[:10]})" if is_relative and day and finding.answer.claims[0].closure != "derived" else text
    )


def _time(finding: Finding) -> str | None:
    return time_of(finding.answer.places[0].line.span)


def _words(finding: Finding) -> str:
    return finding.answer.claims[-1].text
