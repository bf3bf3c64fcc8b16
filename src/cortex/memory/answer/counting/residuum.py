"""The residuum: a floor on the passages that bear on a question and were not read."""

from cortex.memory.lock import LOCK
from cortex.memory.search import Scores

_TUNED = LOCK.report


def residuum(read: Scores, found: Scores) -> int:
    """One, if the reranker found nothing relevant in what it read and search had another strong match."""
    is_lacking = max(read.values(), default=_TUNED.relevant) < _TUNED.relevant
    return int(is_lacking and any(score > _TUNED.strong for passage, score in found.items() if passage not in read))
