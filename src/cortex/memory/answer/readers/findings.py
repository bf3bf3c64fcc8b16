"""Reads the passages that a question reached, and drafts what each of them says in answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import fsum

from cortex.memory.answer.readers import reader
from cortex.memory.answer.readers.excerpts import Excerpt
from cortex.memory.answer.readers.question import Shape, shape_of, subject_of
from cortex.memory.answer.readers.reader import Mark
from cortex.memory.answer.readers.sources import negated
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.search import Corpus, Scores, with_context
from cortex.memory.text.analyzer import content_terms, terms
from cortex.memory.text.sentences import sentence_spans

_TUNED = LOCK.answers
_RELAYED = re.compile(
    r"^-+ ?(?:Original|Forwarded) [Mm]essage|^Begin forwarded message|^From: .*\n(?:Sent|Date): ", re.MULTILINE
)


@dataclass(frozen=True)
class Finding:
    claim: Span
    quote: Span
    confidence: float
    """How far it clears the bar for an answer."""
    standing: float
    """Its confidence, less how far its passage ranks below the best. Above zero, it can be the answer."""
    said: Outcome | None = field(default=None, compare=False)
    """What a model's seat said, closed, where that is more than words of one quote."""

    @property
    def text(self) -> str:
        return self.said.claims[0].text if self.said else self.claim.text

    @property
    def quotes(self) -> Sequence[Span]:
        return self.said.claims[0].quotes if self.said else [self.quote]

    @property
    def passage(self) -> Passage:
        return self.claim.passage

    @property
    def is_hearsay(self) -> bool:
        """A model wrote it, or a mail only quotes it from an earlier one. It is then weaker than any person's word."""
        label, before = self.passage.label, self.passage.record.text[: self.claim.start]
        quoted = before.rpartition("\n")[2].startswith(">") or bool(_RELAYED.search(before))
        return label.model_written or (quoted and label.thread is not None)


def judge(excerpts: Sequence[Excerpt], corpus: Corpus, models: Models, nameless: bool) -> Scores:
    """The cross-encoder's logit for each passage or, if higher, for its key sentence: a long passage can drown that.

    Among one party's own papers, judge `nameless`, or whichever passage repeats the name would win.
    """
    texts = [(each, text) for each in excerpts for text in {each.prose.text, _key_sentence(each, corpus)}]
    pairs = [(each.nameless if nameless else each.question, each.preface + text) for each, text in texts]
    logits: list[float] = models.reranker.score(pairs).tolist() if pairs else []
    best: Scores = {}
    for (excerpt, _), logit in zip(texts, logits, strict=True):
        best[excerpt.passage] = max(logit, best.get(excerpt.passage, logit))
    return best


def skim(question: str, passages: Sequence[Passage], models: Models) -> Scores:
    """The cross-encoder's logit for each passage as it stands."""
    pairs = [(question, with_context(passage, passage.text)) for passage in passages]
    return dict(zip(passages, models.reranker.score(pairs).tolist(), strict=True)) if pairs else {}


def _key_sentence(excerpt: Excerpt, corpus: Corpus) -> str:
    wanted, text = set(content_terms(excerpt.question)), excerpt.prose.text
    sentences = (text[start:end] for start, end in sentence_spans(text))
    return max(sentences, key=lambda each: fsum(map(corpus.idf, wanted.intersection(terms(each)))), default=text)


def draft(
    question: str, excerpts: Sequence[Excerpt], found: Scores, relevance: Scores, models: Models
) -> list[Finding]:
    """What the best few passages say, where that comes near to an answer."""
    shape, listed = shape_of(question), _shortlist(found, relevance)
    excerpts = [each for each in excerpts if each.passage in listed]
    marks = reader.mark_answers(excerpts, models) if excerpts and shape is not Shape.VERDICT else [None] * len(excerpts)
    findings = []
    for excerpt, mark in zip(excerpts, marks, strict=True):
        if read := _read(shape, excerpt, mark, relevance[excerpt.passage], models):
            claim, quote, confidence = read
            if not quote.text.endswith("?"):  # "Is checkout at 11?" does not say when checkout is
                findings.append(Finding(claim, quote, confidence, confidence - listed[excerpt.passage]))
    return findings


def shortlisted(found: Scores, relevance: Scores, floor: float = _TUNED.least_relevance) -> list[Passage]:
    """The passages that are not about something else, best first."""
    scores = _combined(found, relevance)
    return sorted((each for each in scores if relevance[each] > floor), key=lambda p: -scores[p])


def _combined(found: Scores, relevance: Scores) -> Scores:
    best = max((found[passage] for passage in relevance), default=0.0) or 1.0
    return {passage: logit + _TUNED.search_weight * found[passage] / best for passage, logit in relevance.items()}


def _shortlist(found: Scores, relevance: Scores) -> Scores:
    """The few passages that are worth the reader's time, each with how far it is below the best."""
    scores, ranked = _combined(found, relevance), shortlisted(found, relevance)
    near = [each for each in ranked if scores[ranked[0]] - scores[each] < _TUNED.read_within]
    # A later statement may overrule the best match, and a person's outranks a model's, so both get a hearing.
    newest = sorted((each for each in near if each.label.time), key=written_at, reverse=True)[:1]
    human = [each for each in ranked if not each.label.model_written][:1]
    return {each: scores[ranked[0]] - scores[each] for each in [*near[: _TUNED.read], *newest, *human]}


def _read(
    shape: Shape, excerpt: Excerpt, mark: Mark | None, relevance: float, models: Models
) -> tuple[Span, Span, float] | None:
    if shape is Shape.FACT and mark:
        sentence = reader.whole_sentences(mark.span)
        confidence = mark.margin - (_TUNED.terse_margin if _is_terse(sentence, excerpt) else _TUNED.margin)
        return (mark.span, sentence, confidence) if confidence > -_TUNED.doubt else None
    if mark and mark.margin > _TUNED.margin:
        return mark.span, reader.deciding_sentences(excerpt, models, mark.span), mark.margin - _TUNED.margin
    if _is_about_another(excerpt):
        return None
    if relevance > _TUNED.deciding_relevance and (mark is None or mark.margin > _TUNED.explaining_margin):
        sentences = reader.deciding_sentences(excerpt, models)
        return sentences, sentences, relevance - _TUNED.deciding_relevance
    return None


def _is_terse(sentence: Span, excerpt: Excerpt) -> bool:
    """Is it little more than the question's words and an answer, as in "Rent: $900"? That leaves no room for a trap."""
    wanted, words = set(content_terms(excerpt.question)), set(content_terms(sentence.text))
    alike = wanted <= words and negated(sentence.text) == negated(excerpt.question)
    return alike and len(words - wanted) <= _TUNED.terse_words


def is_a_label(question: str, finding: Finding) -> bool:
    """ "Order 12 arrived late" does not say how many orders did."""
    counted = re.match(r"(?i)\s*how many (\w{3,}?)e?s\b", question)
    if not (counted and finding.text.isdecimal()):
        return False
    return bool(re.search(rf"(?i)\b{counted[1]}e? (?:#|no\.? |number )?{finding.text}\b", finding.quote.text))


def _is_about_another(excerpt: Excerpt) -> bool:
    """ "Are cats allowed?" matches "Dogs are allowed" in every word but the one that matters."""
    subject = subject_of(excerpt.question)
    absent = set(content_terms(excerpt.question)).difference(terms(excerpt.preface + excerpt.prose.text))
    return subject is not None and absent == set(terms(subject))


def written_at(passage: Passage) -> datetime:
    """For ordering. A time without a zone is taken as UTC, and text without a time as the oldest."""
    time = passage.label.time or "0001"
    moment = datetime.fromisoformat(time + "0000-01-01"[len(time) :])
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
