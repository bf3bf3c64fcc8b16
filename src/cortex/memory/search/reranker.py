"""Reorders passages with the cross-encoder, which reads each beside the query."""

import math
from collections.abc import Sequence
from itertools import islice

from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.memory.search.corpus import Corpus, Scores, best_first
from cortex.memory.search.lexical import context_of, with_context
from cortex.memory.search.penalties import apply_penalties

_TUNED = LOCK.reranking


def relevance(models: Models, query: str, texts: Sequence[str]) -> list[float]:
    """The cross-encoder's logit for each text."""
    return models.reranker.score([(query, text) for text in texts]).tolist() if texts else []


def skim(models: Models, query: str, passages: Sequence[Passage]) -> Scores:
    """The logit for each passage as it stands."""
    texts = [with_context(passage, passage.text) for passage in passages]
    return dict(zip(passages, relevance(models, query, texts), strict=True))


def rerank(corpus: Corpus, query: str, found: Scores, models: Models) -> Scores:
    """The same passages, best first. The model reads the leading ones, and scales each score by its verdict."""
    texts = _within_budget(corpus, apply_penalties(found))
    logits = relevance(models, query, list(texts.values()))
    # Above zero the model is sure that it sees an answer, and that part of a logit counts twice.
    verdicts = {each: logit + max(logit, 0.0) for each, logit in zip(texts, logits, strict=True)}
    best, worst = max(verdicts.values(), default=0.0), min(verdicts.values(), default=0.0)
    return best_first(
        {each: score * math.exp(_TUNED.trust * (verdicts.get(each, worst) - best)) for each, score in found.items()}
    )


def _within_budget(corpus: Corpus, found: Scores) -> dict[Passage, str]:
    """What the model is to read. Its time goes with the length, so it gets many short passages or a few long ones."""
    texts: dict[Passage, str] = {}
    left = _TUNED.characters
    for passage in islice(found, _TUNED.most_passages):
        if left <= 0:
            break
        texts[passage] = f"{context_of(passage.label, passage.source)}\n{lead_in(corpus, passage)}{passage.text}"
        left -= len(texts[passage])
    return texts


def lead_in(corpus: Corpus, passage: Passage) -> str:
    """The end of what a short message replies to."""
    label = passage.label
    if len(passage.text) >= LOCK.passages.enough_characters or not (label.extracted and (label.thread or label.time)):
        return ""
    before = next(corpus.beside(passage, -1), None)
    return f"{before.text[-_TUNED.lead_in_characters :]}\n" if before else ""
