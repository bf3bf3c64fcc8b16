"""A summary of a file, a thread or a topic, in the model's own sentences. Each must pass the fence."""

from collections.abc import Sequence

from cortex.memory.answer.choir import Choir
from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.gather import as_prompt, gather, refers_to
from cortex.memory.answer.evidence.sections import document_around
from cortex.memory.answer.evidence.times import time_of, time_order
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.llm import prompts
from cortex.memory.answer.outdated import overruling
from cortex.memory.fences import ClosedClaim, Oracle, stems
from cortex.memory.fences.statements import close_statement
from cortex.memory.fences.support import Place, covering, place_of, places_in, premises_for, supported
from cortex.memory.ingest import Passage, Span
from cortex.memory.ingest.structure import Kind
from cortex.memory.lock import LOCK
from cortex.memory.map.overview import overview
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.results import Refusal
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.text.analyzer import terms
from cortex.memory.text.markup import plain_text
from cortex.memory.text.sentences import sentence_spans

_TUNED = LOCK.summaries


def summarise(inquiry: Inquiry, topic: str | None) -> Outcome:
    """With no model, or of many files at once, it is the map's choice of the text's own sentences."""
    extract = None if topic else overview(inquiry.corpus, None)
    sources = {quote.passage.source for claim in extract.claims for quote in claim.quotes} if extract else set()
    if extract and (len(sources) != 1 or not inquiry.choir.is_present()):
        return extract
    topic = topic or sources.pop()
    candidates = Candidates(inquiry.corpus, inquiry.models, inquiry.meter, topic)
    excerpts = _evidence(candidates, int(inquiry.choir.room * _TUNED.room))
    if not excerpts or candidates.coverage(term for excerpt in excerpts for term in excerpt.terms) < _TUNED.coverage:
        return extract or Outcome(
            refusal=Refusal("no_evidence", f"No passage is about {topic}."), nearest=candidates.found
        )
    if not inquiry.choir.is_present():
        extract, opening = overview(inquiry.corpus, topic), _quoted(places_in(excerpts)[: _TUNED.sentences])
        return extract if extract.claims else Outcome(opening, said=len(opening))
    [reply] = inquiry.choir.reply([prompts.summarising(topic, as_prompt(excerpts))])
    sentences = [plain_text(line[start:end]) for line in reply.text.splitlines() for start, end in sentence_spans(line)]
    sentences = [sentence for sentence in sentences if any(map(str.isalpha, sentence))]  # not a list's "1."
    closed = [_closed(sentence, excerpts, Oracle(inquiry.models)) for sentence in sentences[: _TUNED.sentences]]
    candidates.search_by_meaning()
    current = (now for found in closed for claim in found for now in _current(claim, excerpts, candidates, inquiry))
    if not (claims := list({claim.text: claim for claim in current}.values())):
        return overview(inquiry.corpus, topic)
    if any(claim.closure == "verbatim" for claim in claims):  # the text's own lines make sense only in its order
        claims.sort(key=lambda claim: _position(claim.quotes[0]))
    shown = {line.span.text: line.text for excerpt in excerpts for line in (*excerpt.headings, *excerpt.lines)}
    said = (shown.get(claim.text, claim.text).removeprefix("- ") for claim in claims)
    text = " ".join(words if words.endswith((".", "!", "?", ":")) else f"{words}." for words in said)
    return Outcome(claims, said=len(claims), text=text, read=candidates.by_passage(), dropped=closed.count([]))


def gists(choir: Choir, models: Models, passages: Sequence[Passage]) -> list[ClosedClaim]:
    """A sentence of the model's own for each passage, where the passage bears it out."""
    replies = choir.reply([prompts.gisting(passage.text) for passage in passages])
    spans = (Span(passage, passage.start, passage.end).stripped() for passage in passages)
    closed = (
        close_statement(plain_text(reply.text), [span], Oracle(models))
        for reply, span in zip(replies, spans, strict=True)
    )
    return [claim for claim in closed if isinstance(claim, ClosedClaim)]


def _evidence(candidates: Candidates, characters: int) -> list[Excerpt]:
    """A document that the topic names is read from its start, or at even steps if it is too long for that."""
    ranked = candidates.rank(LOCK.evidence.deep_characters)
    naming = {excerpt: candidates.coverage(terms(excerpt.document)) for excerpt in ranked}
    named = [excerpt for excerpt in ranked if naming[excerpt] == max(naming.values()) >= _TUNED.naming]
    if not named or named[0].passage.label.thread:
        return gather(candidates, ranked, characters)
    # A policy and its amendment have one name, and are read together.
    related = [each for each in named if refers_to(each, named[0]) or refers_to(named[0], each)][:1]
    document = [
        passage
        for excerpt in (named[0], *related)
        for passage in document_around(candidates.corpus, excerpt.passage, _TUNED.passages)
    ]
    excerpts = candidates.propose(dict.fromkeys(document, 0.0))
    excerpts = excerpts[:: 1 + sum(len(excerpt.text) for excerpt in excerpts) // characters]
    candidates.weigh(excerpts)
    return [excerpt for excerpt in excerpts if excerpt in candidates.relevance]


def _closed(sentence: str, excerpts: Sequence[Excerpt], oracle: Oracle) -> list[ClosedClaim]:
    """A sentence that does not close gives way to the lines that it was made from."""
    if sentence.endswith((".", "!")):  # or it was cut short
        closed = supported(sentence, premises_for(sentence, excerpts, oracle), oracle, LOCK.oracle.entailment)
        if not isinstance(closed, str):
            return [closed[0]]
    places = covering(stems(sentence), list(filter(_is_body, places_in(excerpts))), LOCK.support.lines)
    is_source = len(stems(sentence) & {stem for place in places for stem in place.words}) > len(stems(sentence)) / 2
    return _quoted(places) if is_source else []


def _is_body(place: Place) -> bool:
    """Neither a heading nor a mail's header."""
    return place.line.unit.kind is not Kind.HEADING and not (place.line.is_row and place.excerpt.passage.label.thread)


def _current(
    claim: ClosedClaim, excerpts: Sequence[Excerpt], candidates: Candidates, inquiry: Inquiry
) -> list[ClosedClaim]:
    """What later text has made false gives way to the lines that say so."""
    place = place_of(claim.quotes[0], excerpts)
    if not (later := place and overruling(claim.text, place, candidates, inquiry)):
        return [claim]
    if not later.lines:
        return []
    return _quoted(covering(stems(claim.text), list(filter(_is_body, later.lines.places)), 1))


def _quoted(places: Sequence[Place]) -> list[ClosedClaim]:
    """An item comes after the line that leads into its list, which may be "Not allowed:"."""
    lines = (line for excerpt, own in places for line in (excerpt.parent_of(own), own) if line and line.text)
    return [ClosedClaim(line.span.text, "verbatim", [line.span]) for line in lines if any(map(str.isalnum, line.text))]


def _position(quote: Span) -> tuple[float, int, int, int]:
    return time_order(time_of(quote)), *quote.passage.placement[:2], quote.start
