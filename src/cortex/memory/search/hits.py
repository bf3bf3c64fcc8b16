"""Search: the passages that best match a query."""

from functools import partial
from itertools import islice

from cortex import progress
from cortex.memory.ingest import Span
from cortex.memory.models import Models
from cortex.memory.results import Hit
from cortex.memory.search.corpus import Corpus, Scores
from cortex.memory.search.penalties import apply_penalties
from cortex.memory.search.reranker import rerank
from cortex.memory.search.retrieval import retrieve
from cortex.memory.text.analyzer import content_terms


def search(corpus: Corpus, query: str, k: int, models: Models | None) -> list[Hit]:
    """Rerank only when given the models."""
    found = retrieve(corpus, query, partial(rerank, corpus, query, models=models) if models else None)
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
    matches = apply_penalties(corpus.bm25(dict.fromkeys(content_terms(query), 1.0), k))
    further = {passage: score for passage, score in matches.items() if passage not in found}
    scale = min(found.values()) / max(further.values(), default=1.0)
    return {passage: score * scale for passage, score in further.items()}
