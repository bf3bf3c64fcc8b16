"""Search: the passages that best match a query."""

from functools import partial
from itertools import islice

from cortex import progress
from cortex.memory.fences import Span
from cortex.memory.index import Corpus, Scores, content_terms, fire, settle
from cortex.memory.recall.models import Models
from cortex.memory.recall.ranking import rerank
from cortex.memory.recall.results import Hit


def search(corpus: Corpus, query: str, k: int, models: Models | None) -> list[Hit]:
    """Rerank only when given the models."""
    found = fire(corpus, query, partial(rerank, corpus, query, models=models) if models else None)
    if 0 < len(found) < k:
        found |= _further_matches(corpus, query, found, k)
    for lag in corpus.troubles():
        progress.note(f"{lag.source.capitalize()}: {lag.cause}.")
    return hits(corpus, found, k)


def hits(corpus: Corpus, ranked: Scores, k: int) -> list[Hit]:
    spans = ((Span(passage, passage.start, passage.end), score) for passage, score in islice(ranked.items(), k))
    return [Hit.of(span.stripped(), corpus.view.tape, score=round(score, 4)) for span, score in spans]


def _further_matches(corpus: Corpus, query: str, found: Scores, k: int) -> Scores:
    """Plain matches, scored below all that was found, so that a larger `k` leaves the first hits as they were."""
    matches = settle(corpus.bm25(dict.fromkeys(content_terms(query), 1.0), k))
    further = {passage: score for passage, score in matches.items() if passage not in found}
    scale = min(found.values()) / max(further.values(), default=1.0)
    return {passage: score * scale for passage, score in further.items()}
