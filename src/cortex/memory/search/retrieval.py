"""The Connectome's first layers: relevance spreads from the best matches to the passages they are tied to.

Nothing is built in advance. Ties are read from the few passages that a query reaches, so the work is bounded.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search.association import with_learnt, with_meaning
from cortex.memory.search.bm25 import Matcher
from cortex.memory.search.context_expansion import in_context
from cortex.memory.search.corpus import Corpus, Scores, best_first
from cortex.memory.search.links import Bridges
from cortex.memory.search.partition_selection import Home, has_homes
from cortex.memory.search.penalties import apply_penalties

_TUNED = LOCK.bridges


def retrieve(corpus: Corpus, query: str, judge: Callable[[Scores], Scores] | None = None) -> Scores:
    """Passages worth reading for a query, best first, with scores up to 1.

    A judge corrects the direct matches before they spread. It is not asked about a second hop, which seldom looks
    like an answer to the whole query.
    """
    matcher = Matcher(corpus, query)
    scores = _direct(matcher, query)
    scores = _out_of_one(judge(scores)) if judge else scores
    ranked = apply_penalties(_spread(matcher, scores))
    return with_learnt(corpus, _with_hearings(matcher.home, scores, ranked) if matcher.home else ranked)


def _direct(matcher: Matcher, query: str) -> Scores:
    """How well each passage matches by its own words, those around it and, failing those, meaning. The best has 1."""
    scores, matched = {}, 0.0
    for passage, evidence in in_context(matcher).items():
        speaker = 1 + LOCK.matching.speaker * matcher.names_speaker_of(passage)
        scores[passage] = sum(evidence.values()) * speaker * matcher.belonging(passage)
        matched = max(matched, sum(matcher.weights.get(term, 0.0) for term in evidence))
    share = matched / sum(matcher.weights.values()) if matcher.weights else 1.0
    return _out_of_one(with_meaning(matcher.corpus, query, _out_of_one(scores), share))


def _spread(matcher: Matcher, own: Scores) -> Scores:
    """Take the best passage, raise those it points to by what they add to it, and go on from the next best."""
    subjects = _subjects(matcher, own)
    waiting = own | subjects
    taken: Scores = {}
    known: dict[Passage, set[str]] = {}  # the query's terms that were met on the way to a passage
    for turn in range(min(_TUNED.origins, len(waiting))):
        origin = max(waiting, key=waiting.__getitem__)
        taken[origin] = level = waiting.pop(origin)
        if turn >= LOCK.home.origins and has_homes(matcher.corpus) and origin not in subjects and origin not in known:
            continue  # a mere runner-up: in a large memory its ties are dear, and lead everywhere
        met = known.get(origin, set()) | matcher.evidence(origin).keys()
        for passage, pull in _pulls(matcher, origin, met, is_subject=origin in subjects):
            score = level * math.tanh(pull * _TUNED.decay**turn)  # never above the passage that led to it
            if passage not in taken and score > waiting.get(passage, 0.0):
                waiting[passage], known[passage] = score, met
    return taken | waiting


def _pulls(matcher: Matcher, origin: Passage, met: set[str], is_subject: bool) -> Iterator[tuple[Passage, float]]:
    """A tie pulls harder the more of the query is still unmet, and the more of that its far end supplies."""
    wanted = {term: weight for term, weight in matcher.weights.items() if term not in met}
    lacking = sum(wanted.values()) / sum(matcher.weights.values())
    need = _TUNED.tie + _TUNED.named * is_subject + _TUNED.lacking * lacking
    for passage, strength in Bridges(matcher, origin).cross(wanted).items():
        added = sum(weight for term, weight in matcher.evidence(passage).items() if term not in met)
        yield passage, strength * matcher.belonging(passage) * (need + added / matcher.rarities.idf_of(1))


def _with_hearings(home: Home, direct: Scores, ranked: Scores) -> Scores:
    """The likeliest shelf may be the wrong one, so each that is likely has its best matches among the first hits."""
    level, heard = min(islice(ranked.values(), LOCK.home.heard_within), default=0.0), Scores()
    for shelf in home.shelves:
        own = (each for each in direct if home.shelf_of(each) is shelf and not each.label.model_written)
        heard |= {each: max(ranked[each], math.nextafter(level, 1.0)) for each in islice(own, LOCK.home.heard)}
    return best_first(ranked | heard)


def _out_of_one(scores: Scores) -> Scores:
    # A passage scores nothing if the index knows it by a file name that it does not have in this view.
    best = max(scores.values(), default=1.0)
    return best_first({passage: score / best for passage, score in scores.items() if score})


def _subjects(matcher: Matcher, scores: Scores) -> Scores:
    """The best passage about each thing that the query names, raised so that a comparison gets both its sides."""
    # In a query without capitals, any word may be a name.
    unclaimed = matcher.weights.keys() & (matcher.named or matcher.terms)
    raised = {}
    for passage, score in scores.items():
        subject = matcher.wording(passage).subject
        if matcher.mentions(subject) and (claimed := unclaimed.intersection(subject)):
            unclaimed -= claimed
            surety = matcher.rarities.specificity(claimed) * matcher.belonging(passage)
            raised[passage] = score + (1 - score) * _TUNED.entry * surety
    return raised
