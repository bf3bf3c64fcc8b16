"""Answers questions about time: when, what holds now, how it changed, and which came first. None of them waits."""

import re
from dataclasses import replace
from itertools import islice

from cortex import verify
from cortex.memory.answer.event_dates import happening, is_about_the_past, is_astray
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.readers.extractive import look_up
from cortex.memory.chronicle.store import (
    Statement,
    Step,
    Told,
    are_one,
    moment_of,
    party_at,
    records_about,
    sections_of,
    subject_key,
    voice_of,
)
from cortex.memory.chronicle.topic_timeline import best_first, passages_about, span_of, steps_in, story
from cortex.memory.fences import ClosedClaim, derived
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.map.usage import unjudged
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.search import Corpus, retrieve, with_context
from cortex.memory.text.analyzer import terms

_TUNED = LOCK.temporal
_NOW = re.compile(
    r"\b(?:(?:right |as of )?now|currently|current|latest|nowadays|these days|at present|most recent(?:ly)?)\b ?", re.I
)
# The words with which a question may ask for each kind of value, without their being in the statement.
_ASKING = {
    "date": "when date day",
    "day": "when date day",
    "hour": "when time",
    "place": "where live located place",
    "job": "where work employer company",
    "name": "who which name",
    "status": "status state",
    "figure": "much many cost price amount number",
}
_CHANGING = {"place": "moved", "job": "joined left quit"}
_ASKS_FOR = {
    r"\bwhen\b|\b(?:date|day|time)\b": {"date", "day", "hour"},
    r"\b(?:work|works|employer)\b": {"job"},
    r"\bwhere\b": {"place"},
    r"\bwho\b": {"name"},
    r"\bhow (?:much|many)\b|\b(?:cost|price)\b": {"figure"},
    r"\bstatus\b": {"status"},
}


def when(inquiry: Inquiry, question: str) -> Outcome:
    """A relative date comes out as the date that it means. On undated text this is the plain look-up."""
    is_past = is_about_the_past(question)
    told = happening(inquiry, question) if is_past else None
    if told and any(map(_needs_its_record, told.claims)):
        return told
    plain = look_up(inquiry, question) if is_past else latest(inquiry, question)
    if plain.claims:
        quote = plain.claims[0].quotes[0]
        if is_astray(question, quote, inquiry.corpus):
            refusal = Refusal("no_evidence", "The passage that comes closest is about someone or something else.")
            plain = Outcome(refusal=refusal, read=plain.read, nearest=plain.nearest)
        elif _date_in(plain.claims[0]) or not voice_of(quote.passage.record) or re.search(r"\d", plain.claims[0].text):
            return _resolved(plain)
    told = told or happening(inquiry, question)
    return replace(told, read=plain.read | told.read) if told.claims else plain


def latest(inquiry: Inquiry, question: str) -> Outcome:
    """The newest statement, and behind it the one that it replaced."""
    asked = re.sub(r"\s+(?=[?.]*$)", "", _NOW.sub("", question))
    plain = look_up(inquiry, question)
    if not plain.claims and asked != question:
        plain = look_up(inquiry, asked)
    step = _newest(inquiry.corpus, asked)
    if step and plain.claims and _is_another_partys(plain.claims[0].quotes[0], step.told.statement, asked):
        plain = Outcome(read=plain.read, nearest=plain.nearest)
    # The reader understands wordings that the Chronicle's rules do not, so its answer stands if it is the later one.
    times = [quote.passage.label.time for claim in plain.claims[:1] for quote in claim.quotes]
    if step is None or any(time and moment_of(time) > step.told.moment for time in times):
        return plain
    if plain.claims and not step.prior:  # with no change to show, there is nothing that the reader does not do better
        return plain
    if plain.refusal and plain.refusal.kind == "conflict" and not step.told.statement.cue:
        return plain  # only words that announce a change can settle what the dates did not
    sides = [step.told, step.prior] if step.prior else [step.told]
    new, *old = (_value(span_of(inquiry.corpus, each), each.statement.said, each.statement.negated) for each in sides)
    if step.told.statement.cue == "end":
        new = _verbatim(new.quotes[0])
    if step.kind == "contradicts" and step.prior and step.told.moment == step.prior.moment:
        refusal = Refusal("conflict", "These passages disagree, and their dates do not say which is current.")
        return Outcome([new, *old], refusal=refusal, read=plain.read, nearest=plain.nearest)
    return Outcome([new, *old], read=plain.read)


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
        outcome = when(inquiry, question)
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


def _needs_its_record(claim: ClosedClaim) -> bool:
    """Is it a date that no reader could take from the words alone? A note's "3 March" is left to the reader."""
    if not claim.basis or claim.basis["rule"] != "date":
        return False
    [(_, words)], [quote] = claim.basis["terms"], claim.quotes
    readings = {each.reading for each in verify.dates_in(derived.evidence_of(quote)) if each.words == words}
    return "relative" in readings or ("yearless" in readings and bool(voice_of(quote.passage.record)))


def _resolved(outcome: Outcome) -> Outcome:
    """Put "7 May 2023" before "yesterday". A date that the text spells out is left as it is spelt."""
    claim = outcome.claims[0]
    dates = verify.dates_in(verify.Evidence(claim.text))
    is_all_date = len(dates) == 1 and len(claim.text.split()) <= len(dates[0].words.split()) + 1
    if outcome.refusal or outcome.connections or not is_all_date or dates[0].reading != "relative":
        return outcome
    if date := _date_in(claim):
        return replace(outcome, claims=[date, *outcome.claims], said=1, text=None)
    text, claims = _with_its_date(claim)
    return replace(outcome, claims=[*claims, *outcome.claims[1:]], text=text)


def _newest(corpus: Corpus, question: str) -> Step | None:
    """The last delta of the one thread that the question is about, in all its words."""
    wanted = set(terms(question))
    slots = next((slots for pattern, slots in _ASKS_FOR.items() if re.search(pattern, question, re.IGNORECASE)), None)
    changes = " ".join(_CHANGING.get(slot, "") for slot in slots or ())
    passages = list(islice(retrieve(corpus, f"{question} {changes}"), LOCK.answers.reached))
    subjects = {step.told.statement.subject for step in steps_in(passages)}
    subjects = {each for each in subjects if wanted.issuperset(each.split())}
    records = (record for each in subjects for record in records_about(corpus, each, LOCK.chronicle.carried))
    passages += [passage for record in records for passage in corpus.passages(record)]

    def answers(told: Told) -> bool:
        statement, span = told.statement, span_of(corpus, told)
        slot = statement.slot if statement.slot in (*_ASKING, "", "words") else "figure"
        about = f"{with_context(span.passage, span.text)} {voice_of(span.passage.record)} {_ASKING.get(slot, '')}"
        is_asked_for = slot in slots | {""} if slots else slot != "words" or bool(statement.cue)
        known = {*terms(about), *statement.subject.split(), *statement.party.terms.split()}
        return is_asked_for and known.issuperset(subject_key(question).split())

    steps = [step for step in steps_in(passages) if step.told.statement.subject in subjects and step.kind]
    steps = [step for step in steps if answers(step.told)]
    replaced = {step.prior for step in steps}
    is_one_party = are_one(step.told.statement.party for step in steps if step.told not in replaced)
    if len({step.told.statement.subject for step in steps}) != 1 or not is_one_party:
        return None
    prior = steps[-1].prior
    is_same_party = prior and (prior.statement.slot == "words" or answers(prior))  # not another tenant's rent
    return steps[-1] if is_same_party else steps[-1]._replace(prior=None)


def _is_another_partys(quote: Span, statement: Statement, question: str) -> bool:
    """Birch's lease may mention Alder, and be the newer. Its rent is still not Alder's, unless it says so."""
    named = set(statement.party.terms.split()).intersection(terms(question))
    theirs = party_at(quote.passage.record, quote.passage.source, quote.start, statement.subject)
    return bool(named) and named.isdisjoint(terms(quote.text)) and not theirs.may_be(statement.party)


def _verbatim(span: Span) -> ClosedClaim:
    return ClosedClaim(span.text, "verbatim", [span])


def _value(sentence: Span, words: str, negated: bool) -> ClosedClaim:
    is_enough = words and not negated and verify.find_span(words, sentence.text)
    return ClosedClaim(words, "verbatim", [sentence]) if is_enough else _verbatim(sentence)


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
