"""What every answer tells the map and is told by it. Neither waits, and without a map neither loads any of it."""

import math
from collections.abc import Iterable
from contextlib import suppress
from itertools import permutations

from cortex.errors import StorageError
from cortex.memory.ingest import Passage, Span
from cortex.memory.lock import LOCK
from cortex.memory.map.views import PairCoverage
from cortex.memory.search import Corpus, Scores, is_community, lasting_key
from cortex.memory.tape import SideTape


def pair_coverage(corpus: Corpus) -> PairCoverage | None:
    """None without a map, and for a view of only part of the tape, which the map does not describe."""
    if corpus.mapped_size() is None or corpus.view.is_narrowed:
        return None
    from cortex.memory.map.store import stored, verified_pairs

    with suppress(StorageError):  # an answer does not depend on the side tape
        if (chart := stored(corpus)) and chart.gists:
            pairs = math.comb(sum(map(is_community, chart.gists)), 2)
            verified = verified_pairs(chart, SideTape(corpus.view.tape, patient=False))
            # A cell is computed from its two communities' rows when it is wanted, so every pair has one.
            return PairCoverage(pairs, 1.0, float(f"{verified / max(pairs, 1):.3g}"))
    return None


def unjudged(quotes: Iterable[Span]) -> Scores:
    """Passages that count as read, though no model weighed them, so that nothing is estimated from their relevance."""
    return dict.fromkeys((each.passage for each in quotes), -math.inf)


def learn(corpus: Corpus, passages: Iterable[Passage]) -> None:
    """Tie the passages that closed one answer together. If the side tape is busy, the lesson is dropped."""
    keys = list(dict.fromkeys(map(lasting_key, passages)))[: LOCK.learning.passages]
    if len(keys) > 1:
        with suppress(StorageError, OSError):
            SideTape(corpus.view.tape, patient=False).strengthen(permutations(keys, 2))
