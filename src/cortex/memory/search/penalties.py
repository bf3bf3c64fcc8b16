"""What lowers a passage whatever the query: a model wrote it, or it repeats one that ranks higher."""

from collections import Counter
from collections.abc import Iterable

from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Scores, best_first

_TUNED = LOCK.search


def apply_penalties(scores: Scores) -> Scores:
    """Put passages with positive scores in their final order."""
    settled = {each: score * _TUNED.model_written**each.label.model_written for each, score in scores.items()}
    seen: Counter[str] = Counter()
    for passage in best_first(settled):
        gist = _gist(passage)
        settled[passage] *= _TUNED.copy / seen[gist] if seen[gist] else 1
        seen[gist] += 1
    return best_first(settled)


def count_originals(passages: Iterable[Passage]) -> int:
    """How many different texts by people there are."""
    return len({_gist(passage) for passage in passages if not passage.label.model_written})


def _gist(passage: Passage) -> str:
    return " ".join(passage.text.casefold().split())
