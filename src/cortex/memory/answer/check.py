"""Checks a statement against the evidence that a question would get: it is supported, contradicted or not found."""

from collections.abc import Sequence
from dataclasses import replace

from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.gather import gather, written
from cortex.memory.answer.evidence.sources import are_copies
from cortex.memory.answer.evidence.times import is_later, time_of, time_order
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.outdated import overruling, verdict_on
from cortex.memory.fences import ClosedClaim, Oracle, stems, subject_of, two_events
from cortex.memory.fences.contradiction import opposes
from cortex.memory.fences.derived import in_time
from cortex.memory.fences.statements import derived, saying
from cortex.memory.fences.support import (
    Place,
    Premise,
    covering,
    overlap,
    place_of,
    places_in,
    premises_for,
    quotes_of,
    supported,
)
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.text.analyzer import content_terms, terms
from cortex.memory.text.whitespace import collapse_whitespace

_TUNED = LOCK.checking


def check(inquiry: Inquiry, claim: str) -> Outcome:
    claim = collapse_whitespace(claim)
    outcome = Check(inquiry, claim).outcome()
    if outcome.refusal and (events := two_events(claim)):
        return _in_order(claim, [Check(inquiry, event).outcome() for event in events]) or outcome
    return outcome


class Check:
    def __init__(self, inquiry: Inquiry, claim: str) -> None:
        self._inquiry, self._claim, self._oracle = inquiry, claim, Oracle(inquiry.models)
        self._candidates = Candidates(inquiry.corpus, inquiry.models, inquiry.meter, claim, subject_of(claim))
        if inquiry.choir.is_present():
            self._candidates.search_by_meaning()
        self._ranked = self._candidates.rank(LOCK.evidence.deep_characters)
        self._shown = gather(self._candidates, self._ranked, _TUNED.characters)
        # The reranker thinks little of a line that has another value, so those are sought by their words.
        wanted, unshown = stems(claim), [excerpt for excerpt in self._ranked if excerpt not in self._shown]
        alike = (
            place.excerpt
            for place in places_in(unshown)
            if 2 * len(wanted & place.words) >= max(len(wanted), len(place.words))
        )
        self._shown += list(dict.fromkeys(alike))[: LOCK.evidence.later]

    def outcome(self) -> Outcome:
        read = self._candidates.by_passage()
        if self._candidates.coverage(term for excerpt in self._shown for term in excerpt.terms) < _TUNED.least_shared:
            refusal = Refusal("no_evidence", "No passage has enough of the statement's words.")
            return Outcome(refusal=refusal, read=read, nearest=read)
        return replace(self._weigh(), read=read, nearest=read)

    def _weigh(self) -> Outcome:
        """The oracle finds the lines for and against. A language model, which sees them all, must concur."""
        claim, places = self._claim, places_in(self._shown)
        quoted = self._verbatim()
        if quoted and not any(self._may_differ(excerpt, quoted) for excerpt in self._shown):
            return self._unless_outdated(quoted)
        premises = premises_for(claim, self._shown, self._oracle)
        verdict = verdict_on(claim, self._shown, self._inquiry.choir)
        bar = _TUNED.seconded if verdict == "True" else LOCK.oracle.entailment
        closed = quoted or self._worked_out(places) or supported(claim, self._trusted(premises), self._oracle, bar)
        support = None if isinstance(closed, str) else closed if isinstance(closed, ClosedClaim) else closed[0]
        if against := self._against(premises, support, verdict):
            return _conflict(against, support)
        is_current = support and not self._has_later_word(support)
        # A paraphrase needs the model's assent, or else that nothing later is on its subject.
        if support and (verdict == "True" or (verdict is None and (quoted or is_current)) or (quoted and is_current)):
            return self._unless_outdated(support)
        doubt = "One passage seems to say so, but the rest of the text leaves it in doubt."
        return _unclosed(closed if isinstance(closed, str) else doubt)

    def _unless_outdated(self, support: ClosedClaim) -> Outcome:
        """What has changed it may have few of its words, and so not be among the evidence."""
        place = place_of(support.quotes[0], self._shown)
        later = place and overruling(self._claim, place, self._candidates, self._inquiry)
        if later and later.lines:
            return _conflict(quotes_of(later.lines.places), support)
        return _unclosed("The text said so once, but later text may have changed it.") if later else Outcome([support])

    def _trusted(self, premises: Sequence[Premise]) -> list[Premise]:
        """Leave out those with a line that contradicts the claim, and those about another project or another row."""
        subject, closest = set(content_terms(self._claim)[:1]), premises[:1]
        is_a_path = any(subject <= set(terms(excerpt.passage.source)) for excerpt in self._ranked)
        denied = [
            place
            for premise in closest
            if premise.stance.contradiction > LOCK.oracle.assent
            for place in premise.places
        ]
        return [
            premise
            for premise in premises
            if not any(place in denied for place in premise.places)
            and (not (is_a_path or denied) or any(subject <= set(place.excerpt.terms) for place in premise.places))
        ]

    def _verbatim(self) -> ClosedClaim | None:
        """The newest saying first, and a person's before a model's."""
        spans = (span for excerpt in self._shown for span in quotes_of(places_in([excerpt]))[:1])
        quotes = [quote for span in spans if (quote := saying(self._claim, span, self._oracle))]
        quotes.sort(key=lambda quote: (not quote.passage.label.model_written, time_order(time_of(quote))), reverse=True)
        return ClosedClaim(self._claim, "verbatim", quotes[: _TUNED.quotes]) if quotes else None

    def _worked_out(self, places: Sequence[Place]) -> ClosedClaim | None:
        closed = derived(self._claim, quotes_of(covering(stems(self._claim), places, 2)), None)
        return None if isinstance(closed, str) else closed

    def _may_differ(self, excerpt: Excerpt, support: ClosedClaim) -> bool:
        is_quoted = any(quote.passage.record is excerpt.passage.record for quote in support.quotes)
        has_its_words = len(stems(self._claim) & stems(excerpt.text)) >= _TUNED.least_shared * len(stems(self._claim))
        return not is_quoted and (has_its_words or excerpt in self._candidates.predecessors)

    def _has_later_word(self, support: ClosedClaim) -> bool:
        return any(
            is_later(written(other), time_of(support.quotes[0])) and self._may_differ(other, support)
            for other in self._shown
        )

    def _against(self, premises: Sequence[Premise], support: ClosedClaim | None, verdict: str | None) -> list[Span]:
        """The lines that contradict the claim, unless what bears it out has overtaken them."""
        for premise in sorted(
            premises, key=lambda premise: (premise.stance.contradiction < LOCK.oracle.assent, len(premise.places))
        ):
            quotes = quotes_of(premise.places)
            if not quotes or (support and not _can_dispute(quotes[0], support.quotes[0])):
                continue
            is_newer = support and is_later(time_of(quotes[0]), time_of(support.quotes[0]))
            is_on_it = self._candidates.coverage(terms(premise.text)) >= _TUNED.least_shared
            if (verdict == "False" or is_newer) and is_on_it and premise.stance.contradiction > LOCK.oracle.assent:
                return quotes
            # Where the model finds it true, only the same sentence with another value can say otherwise.
            may_oppose = (
                are_copies(quotes[0].text, support.quotes[0].text)
                if support and verdict == "True"
                else support or not verdict
            )
            if may_oppose and opposes(self._claim, premise.text, self._oracle, closely=bool(support)):
                return quotes
        return []


def _can_dispute(theirs: Span, ours: Span) -> bool:
    by_model = theirs.passage.label.model_written > ours.passage.label.model_written
    return not (overlap(theirs, ours) or by_model or is_later(time_of(ours), time_of(theirs)))


def _unclosed(reason: str) -> Outcome:
    return Outcome(refusal=Refusal("not_closed", reason), dropped=1, reasons=[reason])


def _conflict(against: list[Span], support: ClosedClaim | None) -> Outcome:
    if support is None:
        why = "In the judging model's view, the text says otherwise."
    elif is_later(time_of(against[0]), time_of(support.quotes[0])):
        why = "The text said so once, but in the judging model's view a newer record says otherwise."
    else:
        why = (
            "One passage says so and, in the judging model's view, another says otherwise. "
            "Their dates do not settle it."
        )
    sides = [ClosedClaim(against[0].text, "verbatim", against), *filter(None, [support])]
    return Outcome(sides, refusal=Refusal("conflict", why))


def _in_order(claim: str, events: Sequence[Outcome]) -> Outcome | None:
    """ "A after B" is borne out by A, by B, and by their own dates. When they were written down does not count."""
    if any(each.refusal for each in events):
        return None
    claims, read = [each.claims[0] for each in events], events[0].read | events[1].read
    if not (link := in_time(claims, 0, 1)) or "written" in link.text:
        return None
    if link.kind == "after":
        return Outcome(claims, [link], read=read, text=claim)
    return Outcome(
        claims, [link], Refusal("conflict", "Both happened, but their dates are the other way round."), read=read
    )
