"""Chooses what a reader is shown: the best excerpts, and whatever may have overruled them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.times import is_later, time_of, time_order
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus, all_of, same_document
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.text.analyzer import content_terms, terms
from cortex.memory.text.names import find_names

_TUNED = LOCK.evidence


def written(excerpt: Excerpt) -> str | None:
    return time_of(excerpt.lines[-1].span)


def gather(candidates: Candidates, ranked: Sequence[Excerpt], characters: int) -> list[Excerpt]:
    """About so much text, in the order of its claim to be read."""
    if not ranked:
        return []
    best, floor = ranked[0], candidates.score(ranked[0]) - _TUNED.within
    near = [excerpt for excerpt in ranked[1:] if candidates.score(excerpt) > floor]
    if candidates.is_definition(best):  # mere uses of the name would only draw a reader away from it
        near = [
            other
            for other in near
            if candidates.is_definition(other) or (set(other.terms) - set(best.terms)) & candidates.weights.keys()
        ]
    elif not near and len(best.text) < _TUNED.short_characters:
        near = [excerpt for excerpt in ranked[1:2] if candidates.coverage(excerpt.terms)]
    thread, amending = thread_of(candidates, best), _amending(candidates, best)
    following = [excerpt for excerpt in (*thread, *amending) if is_later(written(excerpt), written(best))]
    candidates.predecessors |= dict.fromkeys(
        [*following, *(excerpt for excerpt in ranked if refers_to(excerpt, best))], best
    )
    wanted = chain(
        [best],
        thread,
        near[:1],
        amending,
        _later(candidates, ranked),
        near[1:2],
        _elsewhere(candidates, ranked),
        near,
    )
    return fitting(wanted, characters)


def fitting(wanted: Iterable[Excerpt], characters: int) -> list[Excerpt]:
    """The first, and each later one that there is still room for. Copies are left out."""
    chosen: dict[tuple[str, str, str | None], Excerpt] = {}
    for excerpt in wanted:
        key, size = (excerpt.section, excerpt.text, written(excerpt)), len(excerpt.in_context)
        if key not in chosen and (size <= characters or not chosen):
            chosen[key], characters = excerpt, characters - size
    return list(chosen.values())


def challengers(candidates: Candidates, excerpt: Excerpt, ranked: Sequence[Excerpt]) -> list[Excerpt]:
    """What may overrule an excerpt: a reply, later text, or another document on its subject."""
    ranked = [excerpt, *(other for other in ranked if other is not excerpt)]
    replies = replies_to(candidates, excerpt)
    return [*replies, *_amending(candidates, excerpt), *_later(candidates, ranked), *_elsewhere(candidates, ranked)]


def replies_to(candidates: Candidates, message: Excerpt) -> list[Excerpt]:
    """The newest first."""
    return [other for other in thread_of(candidates, message) if is_later(written(other), written(message))]


def thread_of(candidates: Candidates, best: Excerpt) -> list[Excerpt]:
    """The replies to a message, newest first, and then what it replied to. A reply seldom repeats its subject."""
    passage, corpus = best.passage, candidates.corpus
    if not (passage.label.extracted and passage.label.thread) or passage.label.page:
        return []
    mates = [
        *_same_subject(corpus, passage),
        *(other for step in (1, -1) for other in islice(corpus.beside(passage, step), 1)),
    ]
    excerpts = [excerpt for excerpt in candidates.propose(dict.fromkeys(mates, 0.0)) if excerpt is not best]
    excerpts = sorted(excerpts, key=lambda excerpt: time_order(written(excerpt)), reverse=True)[: _TUNED.thread]
    candidates.weigh(excerpts)
    return [excerpt for excerpt in excerpts if excerpt in candidates.relevance]


def _same_subject(corpus: Corpus, message: Passage) -> list[Passage]:
    """Mail of one thread lies scattered, so it is sought by its subject, less any "Re:"."""
    label = message.label
    if not (label.thread and label.title and (words := content_terms(label.title.rpartition(": ")[2]))):
        return []
    found = corpus.find(all_of(words), _TUNED.passages)
    return [other for other in found if other.label.thread == label.thread and other.record is not message.record]


def _amending(candidates: Candidates, best: Excerpt) -> list[Excerpt]:
    """A later text that repeats much of the best one. It may have none of the question's words."""
    corpus = candidates.corpus
    weights = {term: corpus.idf(term) for term in content_terms(best.text)} if written(best) else {}
    if not weights or best.passage.label.id:  # rows and messages repeat each other's form
        return []
    found = (other for other in corpus.bm25(weights, _TUNED.thread) if not same_document(other, best.passage))
    later = [
        excerpt
        for excerpt in candidates.propose(candidates.parties.select({best.passage: 0.0} | dict.fromkeys(found, 0.0)))
        if is_later(written(excerpt), written(best))
    ]
    needed = _TUNED.later_coverage * len(weights)
    repeating = [excerpt for excerpt in later if len(weights.keys() & excerpt.terms) >= needed][:1]
    candidates.weigh(repeating)
    return [excerpt for excerpt in repeating if excerpt in candidates.relevance]


def _later(candidates: Candidates, ranked: Sequence[Excerpt]) -> Iterator[Excerpt]:
    """Dated text on the same subject that is newer than the best, or may be."""
    best, floor = ranked[0], candidates.score(ranked[0]) - _TUNED.later_within
    later = (
        excerpt
        for excerpt in ranked[1:]
        if candidates.score(excerpt) > floor
        and (is_later(written(excerpt), written(best)) or (written(excerpt) and not written(best)))
        and candidates.coverage(excerpt.terms) >= _TUNED.later_coverage * candidates.coverage(best.terms)
    )
    return islice(later, _TUNED.later)


def _elsewhere(candidates: Candidates, ranked: Sequence[Excerpt]) -> Iterator[Excerpt]:
    """The best of another document with the question's name or rarest word. An amendment may have no date."""
    best, weights = ranked[0], candidates.weights
    if candidates.is_definition(best):
        return iter(())
    named = weights.keys() & terms(" ".join(find_names(best.text)))
    rarest = max((named or weights.keys()) & set(best.terms), key=lambda term: (weights[term], term), default=None)
    floor = -math.inf if named else candidates.score(best) - _TUNED.later_within
    others = (excerpt for excerpt in ranked if excerpt.passage.placement.version != best.passage.placement.version)
    return islice(
        (excerpt for excerpt in others if rarest in excerpt.own_terms and candidates.score(excerpt) > floor), 1
    )


def refers_to(one: Excerpt, other: Excerpt) -> bool:
    """Does it have the name of the other's file, and not the reverse? Then it was written afterwards."""
    return one.passage.source != other.passage.source and one.names(other) and not other.names(one)


def in_reading_order(excerpts: Iterable[Excerpt]) -> list[Excerpt]:
    """Undated documents, then dated ones from the oldest. A model heeds the last most.

    So among equals the best comes last, unless another refers to it, as an amendment does.
    """
    chosen = list(excerpts)
    versions = [excerpt.passage.placement.version for excerpt in chosen]
    citing = {excerpt.document for excerpt in chosen if any(refers_to(excerpt, other) for other in chosen)}

    def place(excerpt: Excerpt) -> tuple[object, ...]:
        version, position = excerpt.passage.placement[:2]
        rank = excerpt.document in citing, -versions.index(version)
        return time_order(written(excerpt)), rank, position, excerpt.lines[0].span.start

    return sorted(chosen, key=place)


def as_prompt(excerpts: Iterable[Excerpt]) -> str:
    """Each document under its name and date, and each excerpt under its headings."""
    parts = []
    for (document, day), group in groupby(
        in_reading_order(excerpts), lambda excerpt: (excerpt.document, (written(excerpt) or "")[:10])
    ):
        lines, section = [f"[{document}{f', {day}' * (day not in document)}]"], ""
        for excerpt in group:
            lines += [f"{excerpt.section}:"] * (excerpt.section not in ("", section))
            lines.append(excerpt.in_context.partition("\n")[2])
            section = excerpt.section
        parts.append("\n".join(lines) + "\n\n")
    return "".join(parts)
