"""The layers of ranking that need more than words: nearness in meaning, and ties learnt from earlier answers."""

from contextlib import suppress
from itertools import islice
from math import nextafter

from cortex.errors import StorageError
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus, Scores, best_first, lasting_key
from cortex.memory.tape import SideTape


def with_meaning(corpus: Corpus, query: str, scores: Scores, matched: float) -> Scores:
    """Add the passages nearest in meaning, if even the best match has only this small a share of the query."""
    tuned = LOCK.meaning
    if not corpus.near or matched >= tuned.weak_match or (corpus.mapped_size() is None and not corpus.is_small()):
        return scores
    close = corpus.near(corpus, query, tuned.matches)
    if matched < tuned.no_match:
        level = tuned.level + 1 - matched / tuned.no_match
    else:  # The words found something, and their best matches keep their places.
        good = [score for score in islice(best_first(scores).values(), tuned.kept) if score >= tuned.good]
        level = nextafter(good[-1] if len(good) == tuned.kept else tuned.good, 0.0)
    nearest = max(close.values(), default=1.0)
    raised = {passage: level * (cosine / nearest) ** 2 for passage, cosine in close.items()}
    return scores | {passage: score for passage, score in raised.items() if score > scores.get(passage, 0.0)}


def with_learnt(corpus: Corpus, ranked: Scores) -> Scores:
    """Raise what closed an answer together with one of the first hits. Those hits keep their places."""
    tuned, ties = LOCK.learning, []
    origins = {lasting_key(passage): score for passage, score in islice(ranked.items(), tuned.origins)}
    with suppress(StorageError):  # a search does not depend on the side tape
        ties = SideTape(corpus.view.tape, patient=False).ties(origins) if corpus.learning and origins else []
    # A passage that has been tied to many shares its pull among them.
    uses = {origin: 1 + sum(count for first, _, count in ties if first == origin) for origin in origins}
    pulls = sorted(((origins[first] * count / uses[first], second) for first, second, count in ties), reverse=True)
    ceiling, raised = min(origins.values(), default=0.0), {}
    for pull, key in pulls[: tuned.raised]:
        if (passage := corpus.keyed(key)) and passage not in raised:
            raised[passage] = max(ranked.get(passage, 0.0), min(pull, ceiling))
    return best_first(ranked | raised) if raised else ranked
