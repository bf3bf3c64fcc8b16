"""Finds the later text that may have changed an answer. It is sought by the answer's line as well as the question."""

from cortex.memory.answer.evidence.candidates import Candidates
from cortex.memory.answer.evidence.gather import refers_to, thread_of, written
from cortex.memory.answer.evidence.sources import same_form
from cortex.memory.answer.evidence.times import is_later, time_of
from cortex.memory.fences.support import Place
from cortex.memory.lock import LOCK
from cortex.memory.search.excerpts import Excerpt
from cortex.memory.text.analyzer import content_terms

_TUNED = LOCK.revisions


def later_texts(candidates: Candidates, place: Place) -> list[Excerpt]:
    """The likeliest first. "Ask Tom from now on" has none of the question's words, but it names whom he replaces."""
    corpus, query = candidates.corpus, f"{candidates.question} {place.line.text}"
    weights = {term: corpus.idf(term) for term in content_terms(query)}
    found = [*corpus.bm25(weights, _TUNED.passages), *(candidates.dense.retrieve(query) if candidates.dense else ())]
    kept = candidates.parties.select(dict.fromkeys([place.excerpt.passage, *found], 0.0))
    proposed = dict.fromkeys([*thread_of(candidates, place.excerpt), *candidates.propose(kept), *candidates.relevance])
    later = [excerpt for excerpt in proposed if _may_overrule(excerpt, place)]
    cosines = candidates.dense.cosines(query, later) if candidates.dense else dict.fromkeys(later, 0.0)
    shares = {excerpt: sum(weights.get(term, 0) for term in set(excerpt.terms)) / sum(weights.values()) for excerpt in later}
    import os
    if os.environ.get("DBG"): print("LATER", query[:150], *(f"\n   {shares[e]:.2f} {cosines[e]:.3f} {e.text[-110:]!r}" for e in sorted(later,key=lambda e:-shares[e]-5*cosines[e])[:3]), flush=True)
    return sorted((e for e in later if candidates.dense or shares[e] > .15), key=lambda e: -shares[e] - 5 * cosines[e])[: _TUNED.excerpts]


def _may_overrule(excerpt: Excerpt, place: Place) -> bool:
    """A dated text may be newer than an undated one. Another row of a log is another event."""
    then, now = time_of(place.line.span), written(excerpt)
    if excerpt is place.excerpt or excerpt.passage.label.model_written > place.excerpt.passage.label.model_written:
        return False
    if excerpt.lines[0].is_row and same_form(excerpt.passage, place.excerpt.passage):
        return False
    return is_later(now, then) if then and now else bool(now) or (not then and refers_to(excerpt, place.excerpt))
