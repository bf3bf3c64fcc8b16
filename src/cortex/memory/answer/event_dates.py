"""Finds when something happened in dated messages, whose writers say "yesterday" and seldom the date."""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import islice
from math import fsum
from typing import NamedTuple

from cortex import verify
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.answer.readers.speakers import OWN, YOURS, is_anothers, speakers_named
from cortex.memory.answer.readers.subjects import Subjects
from cortex.memory.chronicle.store import own_sentences, voice_of
from cortex.memory.fences import ClosedClaim, derived
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.search import Corpus, best_first, retrieve
from cortex.memory.text.analyzer import content_terms, terms
from cortex.verify import Dated

_TUNED = LOCK.temporal
_PAST = re.compile(r"\b(?:did|was|were|had)\b", re.IGNORECASE)
_AHEAD = re.compile(r"\b(?:plan\w*|going to|due|schedul\w+|start|begin|decide|intend)\b", re.IGNORECASE)
# What is told as it happens: "I just got back", "I'm at the airport now".
_JUST = re.compile(
    r"\bjust (?:\w+ed|got|had|went|took|made|came|won|bought|met|saw|found|left|lost|did)\b|\bright now\b|\bnow[.!]"
    r"|\b(?:I['’]m|I am|we['’]re|we are) (?:currently|at|here|off to|on (?:my|our) way)\b|\bI['’]ve decided\b",
    re.IGNORECASE,
)
# What is done by writing the message.
_SPEECH = re.compile(
    r"\b(?:say|mention|suggest|recommend|propose|invite|promise|offer|ask|share|discuss|talk|decide|agree)\b", re.I
)
_PROPOSES = re.compile(r"\b(?:let['’]s|should|how about|recommend|suggest|try)\b", re.IGNORECASE)
# A pronoun, or a verb with its subject left out, as in "Took the kids along".
_LINKED = re.compile(
    r"\b(?:i|we|me|my|our|us|it|that|this|there|they|he|she)\b|^(?:\w+(?:ed|ing)|had|got|went|took|made|just|finally)\b",
    re.IGNORECASE,
)
_PAST_FORMS = dict(
    pair.split("/")
    for pair in """begin/began break/broke bring/brought build/built buy/bought catch/caught choose/chose draw/drew
    drive/drove eat/ate fall/fell find/found fly/flew give/gave hold/held leave/left lose/lost meet/met pay/paid run/ran
    see/saw sell/sold send/sent speak/spoke teach/taught tell/told win/won write/wrote""".split()
)


class _Candidate(NamedTuple):
    sentence: Span
    """The one that tells of the event."""
    quote: Span
    """That, with the neighbour that holds the date if it has none of its own."""
    dated: Dated | None
    distance: int


def is_about_the_past(question: str) -> bool:
    return bool(_PAST.search(question))


def happening(inquiry: Inquiry, question: str) -> Outcome:
    """The date that a message gives for the event, or else the message's own. No claim if none tells of it."""
    corpus = inquiry.corpus
    told = _as_told(question)
    found = retrieve(corpus, told)
    if not any(map(_is_message, islice(found, _TUNED.leading))):
        return Outcome()
    subjects = Subjects(corpus, question, found)
    reached = [each for each in islice(found, _TUNED.passages) if _is_message(each) and not subjects.missing_from(each)]
    named = speakers_named(corpus, question, reached)
    weights = {term: corpus.idf(term) for term in set(content_terms(told)).difference(terms(" ".join(named)))}
    for term in weights.keys() & terms("".join(re.split(r" (?:after|before|during) ", question)[1:])):
        weights[term] = 0.0  # "the hike after the trip" is not the trip
    candidates = [each for passage in reached for each in _candidates(passage, question, weights.keys())]
    candidates = [each for each in candidates if not is_anothers(each.quote, named)]

    def shared(each: _Candidate) -> float:
        return fsum(weights[term] for term in weights.keys() & terms(each.quote.text)) / (fsum(weights.values()) or 1)

    def promise(each: _Candidate) -> float:
        """All of its score that needs no model."""
        passage = each.sentence.passage
        features = {
            "search": found[passage],
            "words": shared(each),
            "dated": bool(each.dated),
            "distance": each.distance,
            "just": not each.dated and _happens_as_told(each, question),
            "ahead": _is_ahead(each.dated, passage) and is_about_the_past(question) and not _AHEAD.search(question),
            "speaker": not named or voice_of(passage.record) in named,
        }
        return fsum(_TUNED.weights[name] * value for name, value in features.items())

    candidates = sorted(candidates, key=promise, reverse=True)[: _TUNED.sentences]
    afforded = inquiry.meter.afford(dict.fromkeys(each.sentence.passage for each in candidates))
    candidates = [each for each in candidates if each.sentence.passage in afforded]
    if not candidates:
        return Outcome()
    texts = list(dict.fromkeys(text for each in candidates for text in (_told(each), each.sentence.passage.text)))
    scored = inquiry.models.reranker.score([(question, text) for text in texts])
    logits = dict(zip(texts, scored.tolist(), strict=True))
    read = best_first({each.sentence.passage: logits[each.sentence.passage.text] for each in candidates})
    scores = {
        each: promise(each) + _TUNED.weights["model"] * (logits[_told(each)] + read[each.sentence.passage])
        for each in candidates
    }
    best = max(scores, key=scores.__getitem__)
    claim = _claim(best, question) if scores[best] > _TUNED.least_score else None
    return Outcome([claim] if claim else [], read=read, nearest=read)


def _as_told(question: str) -> str:
    """ "When did Ann leave?" is answered by "Ann left", which no stemmer matches."""
    verb = re.search(rf"\bdid\b.*?\b({'|'.join(_PAST_FORMS)})\b", question)
    return f"{question} {_PAST_FORMS[verb[1]]}" if verb else question


def is_astray(question: str, quote: Span, corpus: Corpus) -> bool:
    """Does a reader's quote from a message date another's doing, or something else altogether?"""
    if not (_is_message(quote.passage) and voice_of(quote.passage.record)):
        return False
    is_related = set(content_terms(_as_told(question))).intersection(terms(quote.text)) or _LINKED.search(quote.text)
    return not is_related or is_anothers(quote, speakers_named(corpus, question, [quote.passage]))


def _is_message(passage: Passage) -> bool:
    label = passage.label
    return len(label.time or "") >= len("2024-01-31") and not (label.model_written or label.page)


def _candidates(passage: Passage, question: str, wanted: Set[str]) -> Iterator[_Candidate]:
    spans = [Span(passage, *each) for each in own_sentences(passage.record, 0, passage.end) if each[0] >= passage.start]
    dates = [[each for each in verify.dates_in(derived.evidence_of(span)) if each.period] for span in spans]
    matching = [not wanted.isdisjoint(terms(span.text)) for span in spans]
    for n, span in enumerate(spans):
        if span.text.endswith("?") or (any(matching) and not matching[n] and not _LINKED.search(span.text)):
            continue
        nearest = min((m for m in range(len(spans)) if dates[m]), key=lambda m: (abs(m - n), m), default=None)
        if nearest is None or abs(nearest - n) > _TUNED.reach or not _lends(spans[nearest], dates[nearest], span):
            if _is_news(span.text) or (_SPEECH.search(question) and _PROPOSES.search(span.text)):
                yield _Candidate(span, span, None, 0)
            continue
        quote = Span(passage, spans[min(n, nearest)].start, spans[max(n, nearest)].end)
        for dated in dates[nearest]:
            if _fits(dated, question, passage):
                yield _Candidate(span, quote, dated, abs(nearest - n))


def _lends(lender: Span, dates: Sequence[Dated], sentence: Span) -> bool:
    """ "Last night was great! We saw a play." is one event. "Dana left last week. The offsite is off." is two."""
    if lender == sentence or set(content_terms(lender.text)).intersection(content_terms(sentence.text)):
        return True
    return bool(
        _LINKED.search(sentence.text) and (_LINKED.search(lender.text) or lender.text.startswith(dates[0].words))
    )


def _is_news(sentence: str) -> bool:
    """With no date, it must at least tell of the writer's own doing. "That race sounds great" dates nothing."""
    is_own = OWN.search(sentence) or _JUST.search(sentence)
    return bool(is_own) and not (YOURS.search(sentence) or re.search(verify.NEGATION, sentence))


def _fits(dated: Dated, question: str, passage: Passage) -> bool:
    """Is it in a month that the question names? And "3 March" of a past event is not the coming one."""
    assert dated.period
    months = {number for number, name in enumerate(verify.MONTHS, 1) if re.search(rf"\bin {name}\b", question)}
    if months and months.isdisjoint([dated.period.first.month, dated.period.last.month]):
        return False
    return not (dated.reading == "yearless" and _is_ahead(dated, passage) and is_about_the_past(question))


def _is_ahead(dated: Dated | None, passage: Passage) -> bool:
    return bool(dated and dated.period and dated.period.first.isoformat() > (passage.label.time or "")[:10])


def _happens_as_told(candidate: _Candidate, question: str) -> bool:
    return bool(_JUST.search(candidate.sentence.text) or _SPEECH.search(question))


def _told(candidate: _Candidate) -> str:
    voice, text = voice_of(candidate.sentence.passage.record), candidate.sentence.text
    return f"{voice}: {text}" if voice else text


def _claim(candidate: _Candidate, question: str) -> ClosedClaim | None:
    if candidate.dated:
        return derived.derive("date", [candidate.quote], [(0, candidate.dated.words)])
    # Only news that is told as it happens has the date of its telling.
    return derived.derive("written" if _happens_as_told(candidate, question) else "said", [candidate.sentence])
