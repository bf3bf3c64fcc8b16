"""Finds the later text that may have changed an answer. It is sought by the answer's line as well as the question."""

from math import fsum

from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.gather import refers_to, replies_to, thread_of, written
from cortex.memory.answer.evidence.sources import are_copies, same_form
from cortex.memory.answer.evidence.times import is_later, time_of
from cortex.memory.fences.support import Place
from cortex.memory.lock import LOCK
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.text.analyzer import content_terms

_TUNED = LOCK.revisions


def later_texts(candidates: Candidates, place: Place) -> list[Excerpt]:
    """The likeliest first. "Ask Tom from now on" has none of the question's words, but it names whom he replaces."""
    corpus, dense, query = candidates.corpus, candidates.dense, f"{candidates.question} {place.line.text}"
    weights = {term: corpus.idf(term) for term in content_terms(query) if corpus.frequency(term)}
    found = [*corpus.bm25(weights, _TUNED.passages), *(dense.retrieve(query) if dense else ())]
    found += corpus.bm25(dict.fromkeys(content_terms(place.excerpt.document), 1.0), _TUNED.naming)
    kept = candidates.parties.select(dict.fromkeys([place.excerpt.passage, *found], 0.0))
    proposed = dict.fromkeys([*thread_of(candidates, place.excerpt), *candidates.propose(kept), *candidates.relevance])
    later = [
        excerpt
        for excerpt in proposed
        if _may_overrule(excerpt, place) and not _is_anothers(excerpt, place, candidates)
    ]
    cosines = dense.cosines(query, later) if dense else {}

    def likeness(excerpt: Excerpt) -> float:
        """Above 0 if it is alike enough in its words or in its meaning."""
        share = fsum(weights[term] for term in weights.keys() & excerpt.terms) / (fsum(weights.values()) or 1)
        return float(max(share - _TUNED.share, _TUNED.cosine_weight * (cosines.get(excerpt, 0) - _TUNED.cosine)))

    # An amendment points to a section by its number, and need have none of its words.
    alike = [excerpt for excerpt in later if likeness(excerpt) > 0 or refers_to(excerpt, place.excerpt)]
    chosen = sorted(alike, key=likeness, reverse=True)[: _TUNED.excerpts]
    # "Are we still on for Monday?" is like the answer, and the reply that changes it is not.
    replies = [reply for excerpt in chosen for reply in replies_to(candidates, excerpt)[:1]]
    return list(dict.fromkeys([*chosen, *replies]))


def _may_overrule(excerpt: Excerpt, place: Place) -> bool:
    """A dated text may be newer than an undated one. But a row's date is its event's, and each row is another event."""
    then, now = time_of(place.line.span), written(excerpt)
    if excerpt is place.excerpt or excerpt.passage.label.model_written > place.excerpt.passage.label.model_written:
        return False
    if excerpt.lines[0].is_row and (not then or same_form(excerpt.passage, place.excerpt.passage)):
        return False
    return is_later(now, then) if then and now else bool(now) or (not then and refers_to(excerpt, place.excerpt))


def _is_anothers(excerpt: Excerpt, place: Place, candidates: Candidates) -> bool:
    """ "Lease of Birch" changes nothing in "Lease of Alder", though it may mention Alder."""
    theirs, ours = (each.passage.label.title or "" for each in (excerpt, place.excerpt))
    lacks_name = any(name.is_in(ours) and not name.is_in(theirs) for name in candidates.parties.names)
    return lacks_name and are_copies(theirs, ours)
