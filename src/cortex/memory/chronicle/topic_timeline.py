"""Folds what the passages about one topic say, there and then. It needs no stored Chronicle, so it never waits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cortex.memory.chronicle.store import (
    Section,
    Step,
    Told,
    fold,
    moment_of,
    own_sentences,
    records_about,
    sections_of,
    statements_in,
    subject_key,
    voice_of,
)
from cortex.memory.chronicle.views import DatedBy, Delta, Kind
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.results import Quote
from cortex.memory.search import Corpus, all_of
from cortex.memory.text.analyzer import content_terms, terms
from cortex.verify import Evidence, dates_in

_TUNED = LOCK.timeline
_ASPECTS = frozenset(terms("date plans status situation views opinion"))


class Beat(NamedTuple):
    """A delta, while it still points into the tape."""

    kind: Kind
    rank: int
    time: str
    dated_by: DatedBy
    name: str
    span: Span
    prior: Span | None = None

    @property
    def order(self) -> tuple[int, int, int]:
        return moment_of(self.time), self.span.passage.record.entry, self.span.start

    def delta(self, corpus: Corpus) -> Delta:
        tape = corpus.view.tape
        dates = dates_in(Evidence(self.span.text, self.time)) if self.dated_by in ("record", "heading") else []
        happened = next((each.period.text for each in dates if each.period and each.reading == "relative"), None)
        replaces = self.prior and Quote.of(self.prior, tape)
        quote, speaker = Quote.of(self.span, tape), voice_of(self.span.passage.record) or None
        return Delta(self.kind, self.time, self.dated_by, self.name, quote, replaces, happened, speaker)


def span_at(corpus: Corpus, record: int, start: int, end: int) -> Span | None:
    """None if the record is not served."""
    return next((Span(each, start, end) for each in corpus.passages(record) if start < each.end), None)


def beat_at(span: Span, kind: Kind, rank: int, name: str, prior: Span | None = None) -> Beat:
    record = span.passage.record
    section = next(each for each in sections_of(record) if span.start < each.end)
    dated_by: DatedBy = "record" if section.time == record.label.time else "heading"
    return Beat(kind, rank, section.time, dated_by, name, span, prior)


def topic_terms(topic: str) -> set[str]:
    """Texts about "the adoption plans" or "the launch date" seldom have that last word."""
    return set(content_terms(topic)) - _ASPECTS or set(content_terms(topic))


def passages_about(corpus: Corpus, topic: str) -> list[Passage]:
    """Those that have all its words. However many there are, the newest news of it is among them once it is folded."""
    wanted = topic_terms(topic)
    found = corpus.find(all_of(sorted(wanted)), _TUNED.topic_passages) if wanted else {}
    folded = records_about(corpus, subject_key(topic), _TUNED.candidates)
    return list(dict.fromkeys([*found, *(passage for record in folded for passage in corpus.passages(record))]))


def steps_in(passages: Iterable[Passage]) -> list[Step]:
    """Every statement in these passages, judged as the Chronicle would, oldest first."""
    threads: dict[str, set[Told]] = defaultdict(set)
    for passage in passages:
        for section in _dated_parts(passage):
            for each in statements_in(passage.record, section, passage.source):
                if passage.start <= each.start < passage.end:
                    threads[each.subject].add(Told.of(each, passage.record.entry, section.time))
    return sorted((step for thread in threads.values() for step in fold(sorted(thread))), key=lambda each: each.told)


def span_of(corpus: Corpus, told: Told) -> Span:
    span = span_at(corpus, told.record, told.statement.start, told.statement.end)
    assert span  # it came from a passage of this corpus
    return span


def story(corpus: Corpus, topic: str, passages: list[Passage]) -> list[Beat]:
    """The deltas that mention a topic, and other sentences that say something new of it, oldest first."""
    wanted = topic_terms(topic)

    def bearing(step: Step) -> tuple[bool, int]:  # of a sentence's statements, the one that is about the topic
        return not wanted.isdisjoint(step.told.statement.subject.split()), step.rank

    steps = {(step.told.record, step.told.statement.start): step for step in sorted(steps_in(passages), key=bearing)}
    beats = [beat for passage in passages for beat in _mentions(corpus, passage, wanted, steps)]
    known = set(wanted)
    news: list[Beat] = []
    for beat in sorted(beats, key=lambda each: each.order):
        words = set(content_terms(beat.span.text)) - wanted
        if not news:
            news.append(beat._replace(rank=max(each.rank for each in beats) + 1))  # a story keeps its beginning
        elif beat.kind != "appears" or beat.rank > 1 or len(words - known) > _TUNED.novelty * max(len(words), 5):
            news.append(beat)
        known |= words
    return news


def best_first(beats: Sequence[Beat]) -> Iterator[Beat]:
    """By rank, less a little for each one already taken from the same day or record, or about the same words."""
    waiting = {n: set(content_terms(beat.span.text)) for n, beat in enumerate(beats)}
    worth = {n: beat.rank + min(len(waiting[n]), 12) / 24 for n, beat in enumerate(beats)}
    while waiting:
        best = max(waiting, key=worth.__getitem__)
        words, taken = waiting.pop(best), beats[best]
        yield taken
        for n, other in waiting.items():
            worth[n] -= (beats[n].time[:10] == taken.time[:10]) / 2
            if beats[n].kind == "appears":
                worth[n] -= 3 * (len(words & other) / max(len(other), 1)) ** 2


def _mentions(corpus: Corpus, passage: Passage, wanted: set[str], steps: dict[tuple[int, int], Step]) -> Iterator[Beat]:
    record = passage.record
    if record.label.model_written:
        return
    dated = _dated_parts(passage)
    around = set(terms(f"{voice_of(record)} {record.label.title or ''} {passage.heading}"))
    for part in dated or [Section(passage.start, passage.end, "")]:
        for start, end in own_sentences(record, part.start, part.end):
            span, step = Span(passage, start, end), steps.get((record.entry, start))
            if not passage.start <= start < passage.end or span.text.endswith("?"):
                continue
            own = wanted.intersection(terms(span.text))
            if not (wanted <= own | around and (own or (step and step.told.statement.weight))):
                continue
            if step and step.kind:
                prior = step.prior and span_of(corpus, step.prior)
                yield beat_at(span, step.kind, step.rank + 1 + bool(own), step.told.statement.name, prior)
            elif dated and not step:
                yield beat_at(span, "appears", 0, voice_of(record))
            elif not dated and (time := _stated_time(span.text)):
                yield Beat("appears", int(own == wanted), time, "text", "", span)


def _dated_parts(passage: Passage) -> list[Section]:
    return [each for each in sections_of(passage.record) if each.start < passage.end and passage.start < each.end]


def _stated_time(sentence: str) -> str | None:
    """The one date that an undated sentence gives, in ISO 8601."""
    periods = {each.period for each in dates_in(Evidence(sentence)) if each.period}
    if len(periods) != 1:
        return None
    [(_, first, last)] = periods
    return first.isoformat()[: 10 if first == last else 7 if first.month == last.month else 4]
