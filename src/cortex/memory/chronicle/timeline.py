"""Tells how the whole memory, or one topic, changed over time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from cortex import progress
from cortex.memory.chronicle.edits import edits_of
from cortex.memory.chronicle.eras import divide, labels
from cortex.memory.chronicle.store import (
    DAY,
    Chronicle,
    Section,
    moment_of,
    own_sentences,
    sections_of,
    updated,
    voice_of,
)
from cortex.memory.chronicle.topic_timeline import (
    Beat,
    beat_at,
    best_first,
    passages_about,
    span_at,
    story,
    topic_terms,
)
from cortex.memory.chronicle.views import Delta, Era, Timeline
from cortex.memory.ingest import Span
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus
from cortex.memory.text.analyzer import terms

__all__ = ["Delta", "Era", "Timeline", "timeline"]

_TUNED = LOCK.timeline


class _Draft(NamedTuple):
    """An era, before its label and its deltas are chosen."""

    start: str
    end: str
    records: int
    beats: list[Beat]
    texts: list[str]


def timeline(corpus: Corpus, topic: str | None, limit: int) -> Timeline:
    """At most `limit` deltas, in eras and edits together."""
    told = updated(corpus, partial(_about, corpus, topic, limit) if topic else partial(_whole, corpus, limit))
    if damaged := [each for each in corpus.troubles() if each.cause.startswith("damaged")]:
        progress.note(f"Text of {damaged[0].source} is damaged, and was left out. `cortex audit` lists all damage.")
    return replace(told, complete=False) if damaged else told


def _whole(corpus: Corpus, limit: int, chronicle: Chronicle) -> Timeline:
    days = chronicle.days()
    undated = days.pop(0, 0)
    drafts = [_stored_era(corpus, chronicle, {day: days[day] for day in era}, limit) for era in divide(days, limit)]
    edits = [beat for version in chronicle.edited(limit) for beat in edits_of(corpus, version)]
    return _assemble(corpus, None, drafts, edits, limit, sum(days.values()), undated)


def _stored_era(corpus: Corpus, chronicle: Chronicle, days: dict[int, int], limit: int) -> _Draft:
    first, last = min(days), max(days)
    by_sentence: dict[tuple[int, int, int], Beat] = {}
    for kind, rank, name, extent, prior in chronicle.deltas(range(first, last + 1), max(_TUNED.candidates, limit)):
        if extent not in by_sentence and (span := span_at(corpus, *extent)):
            by_sentence[extent] = beat_at(span, kind, rank, name, prior and span_at(corpus, *prior))
    beats = list(by_sentence.values())
    texts = [beat.name for beat in beats] + [beat.span.text for beat in beats if beat.rank > 2]
    told = {moment_of(beat.time) // DAY for beat in beats}
    sampled = list(days)[:: len(days) // _TUNED.label_sample + 1]
    for day in sampled:
        for entry, section in chronicle.sections_on(day, _TUNED.label_sample // len(sampled)):
            sentences = _opening(corpus, entry, section)
            texts.append(" ".join(each.text for each in sentences))
            # Where the rules found nothing, as in another language, a day is shown by how its text opens.
            if day not in told and len(beats) < limit and sentences:
                longest = max(sentences[:3], key=lambda each: len(each.text))
                beats.append(beat_at(longest, "appears", 0, voice_of(longest.passage.record)))
                told.add(day)
    [(_, opening_section)], [(_, closing)] = (
        chronicle.sections_on(first, 1),
        chronicle.sections_on(last, 1, latest=True),
    )
    return _Draft(opening_section.time, closing.time, sum(days.values()), beats, texts)


def _opening(corpus: Corpus, entry: int, section: Section) -> list[Span]:
    """A section's first few sentences, but for questions."""
    first = span_at(corpus, entry, section.start, section.end)
    if first is None or first.passage.label.model_written:
        return []
    extents = islice(own_sentences(first.passage.record, section.start, section.end), _TUNED.label_sentences)
    spans = filter(None, (span_at(corpus, entry, *each) for each in extents))
    return [each for each in spans if terms(each.text) and not each.text.endswith("?")]


def _about(corpus: Corpus, topic: str, limit: int, chronicle: Chronicle) -> Timeline:
    passages = passages_about(corpus, topic)
    by_day: dict[int, list[Beat]] = defaultdict(list)
    for beat in story(corpus, topic, passages):
        by_day[moment_of(beat.time) // DAY].append(beat)
    drafts = []
    for era in divide({day: len(beats) for day, beats in by_day.items()}, limit):
        beats = [beat for day in era for beat in by_day[day]]
        records = len({beat.span.passage.record.entry for beat in beats})
        drafts.append(_Draft(beats[0].time, beats[-1].time, records, beats, [beat.span.text for beat in beats]))
    wanted = topic_terms(topic)
    versions = sorted({passage.placement.version for passage in passages}, reverse=True)
    edited = islice(filter(chronicle.is_edited, versions), limit)
    edits = [beat for version in edited for beat in edits_of(corpus, version) if wanted <= set(terms(beat.span.text))]
    dated = Counter(bool(sections_of(record)) for record in {passage.record for passage in passages})
    return _assemble(
        corpus, topic, drafts, edits, limit, dated[True], dated[False], len(passages) < _TUNED.topic_passages
    )


def _assemble(
    corpus: Corpus,
    topic: str | None,
    drafts: Sequence[_Draft],
    edits: list[Beat],
    limit: int,
    dated: int,
    undated: int,
    read_all: bool = True,
) -> Timeline:
    # Eras and edits take turns to give their best, so that a busy era cannot crowd out a quiet one.
    queues = [*(best_first(draft.beats) for draft in drafts), iter(sorted(edits, key=lambda b: b.time, reverse=True))]
    chosen: list[list[Beat]] = [[] for _ in queues]
    offered = sum(len(draft.beats) for draft in drafts) + len(edits)
    while sum(map(len, chosen)) < min(limit, offered):
        for queue, taken in zip(queues, chosen, strict=True):
            taken += islice(queue, sum(map(len, chosen)) < limit)

    def in_order(beats: list[Beat]) -> list[Delta]:
        return [beat.delta(corpus) for beat in sorted(beats, key=lambda each: each.order)]

    voices = " ".join({voice_of(beat.span.passage.record) for draft in drafts for beat in draft.beats})
    names = labels([draft.texts for draft in drafts], without=f"{topic or ''} {voices}")
    return Timeline(
        topic=topic,
        eras=[
            Era(draft.start, draft.end, label, draft.records, in_order(beats))
            for draft, label, beats in zip(drafts, names, chosen, strict=False)
        ],
        arc=in_order([beats[0] for beats in chosen[:-1] if beats]),
        edits=in_order(chosen[-1]),
        dated=dated,
        undated=undated,
        complete=read_all and offered <= limit,
    )
