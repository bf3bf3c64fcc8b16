"""Answers questions about time: how something changed, and which of two things came first."""

import re
from dataclasses import replace
from itertools import islice

from cortex import verify
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.look_up import look_up
from cortex.memory.chronicle.store import sections_of
from cortex.memory.chronicle.topic_timeline import best_first, passages_about, story
from cortex.memory.fences import ClosedClaim, derived
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.map.usage import unjudged
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal

_TUNED = LOCK.temporal


def history(inquiry: Inquiry, topic: str) -> Outcome:
    """The few most telling statements about a topic, oldest first, each with its date."""
    beats = story(inquiry.corpus, topic, passages_about(inquiry.corpus, topic))
    if len({beat.time for beat in beats}) < 2:
        return Outcome(refusal=Refusal("no_evidence", "No two statements about it have different dates."))
    chosen = sorted(islice(best_first(beats), _TUNED.history), key=lambda beat: beat.order)
    lines = [_with_its_date(_verbatim(beat.span)) for beat in chosen]
    text, read = " ".join(text for text, _ in lines), unjudged(beat.span for beat in chosen)
    return Outcome([claim for _, claims in lines for claim in claims], text=text, read=read)


def order(inquiry: Inquiry, first: str, second: str) -> Outcome:
    """Dates each event, and lets the dates decide. The answer is the earlier one's quote, and the comparison."""
    found = [_dated(inquiry, event) for event in (first, second)]
    read = found[0].read | found[1].read
    for event, outcome in zip((first, second), found, strict=True):
        if outcome.refusal or not outcome.claims:
            refusal = Refusal("no_evidence", f"No passage gives one date for “{event}”.")
            return Outcome(refusal=refusal, read=read, nearest=outcome.nearest)
    dates = [outcome.claims[0] for outcome in found]
    tie = derived.in_time(dates, 0, 1)
    if tie and tie.kind == "after":
        dates.reverse()
        tie = derived.in_time(dates, 0, 1)
    if tie is None:
        return Outcome(dates, refusal=Refusal("not_closed", "Their dates do not show which came first."), read=read)
    earlier = _verbatim(dates[0].quotes[0])
    text = f"{' '.join(earlier.text.split())} {tie.text}."
    return Outcome([earlier, *dates], [tie._replace(first=1, second=2)], text=text, read=read)


def _dated(inquiry: Inquiry, event: str) -> Outcome:
    """An event's date, as a derived claim. That a record merely mentions it does not date it."""
    is_thing = re.match(r"(?:the|an?|my|our|\w+['’]s) ", event, re.IGNORECASE) or " " not in event
    outcome = Outcome()
    for question in (f"When was {event}?", f"When is {event}?") if is_thing else (f"When did {event}?",):
        outcome = look_up(inquiry, question)
        for claim in outcome.claims[:1] if not outcome.refusal else ():
            is_dated = claim.basis and claim.basis["rule"] in ("date", "written")
            if date := claim if is_dated else _date_in(claim):
                return replace(outcome, claims=[date])
    return replace(outcome, claims=[])


def _date_in(claim: ClosedClaim) -> ClosedClaim | None:
    """What the one date in a verbatim claim means."""
    quote = claim.quotes[0]
    dates = [
        each.words
        for each in verify.dates_in(derived.evidence_of(quote))
        if verify.find_span(each.words, claim.text) or verify.find_span(claim.text, each.words)
    ]
    return derived.derive("date", [quote], [(0, dates[0])]) if len(dates) == 1 and not claim.basis else None


def _verbatim(span: Span) -> ClosedClaim:
    return ClosedClaim(span.text, "verbatim", [span])


def _with_its_date(claim: ClosedClaim) -> tuple[str, list[ClosedClaim]]:
    """A claim beside the date of its record or of the heading above it, and the claims that say so."""
    quote = claim.quotes[0]
    record, text = quote.passage.record, " ".join(claim.text.split())
    section = next((each for each in sections_of(record) if each.start <= quote.start < each.end), None)
    if section and section.time != record.label.time:
        heading = _verbatim(Span(quote.passage, section.heading, section.start).stripped())
        return f"{text} (under {heading.text.splitlines()[0].lstrip('# ')})", [claim, heading]
    said = section and derived.derive("said", claim.quotes, [(0, claim.text)])
    return (" ".join(said.text.split()), [said]) if said else (text, [claim])
