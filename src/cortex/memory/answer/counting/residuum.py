"""The residuum: a floor on the passages that bear on a question and were not read."""

import math
from itertools import islice

from cortex.memory.answer.counting.field import shuffled
from cortex.memory.answer.counting.intervals import Sample, lower_bound
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.lock import LOCK
from cortex.memory.outcome import Outcome
from cortex.memory.search import Corpus, Scores
from cortex.memory.search.reranker import skim
from cortex.memory.search.sampling_frame import key_of
from cortex.memory.text.analyzer import content_terms

_TUNED = LOCK.report
# The floor is the larger of two, so each is given half of the 5% chance of being too high.
_ALPHA, _Z = 0.025, 1.96


def residuum(inquiry: Inquiry, question: str, outcome: Outcome) -> int:
    """A passage counts if the cross-encoder finds it relevant, and as much so as one that was quoted."""
    read = outcome.read
    if not read or outcome.estimate or inquiry.meter.characters >= inquiry.corpus.characters():
        return 0
    bar = bar_of(outcome)
    relevant = {key_of(passage) for passage, logit in read.items() if logit >= bar}
    return max(_recaptured(inquiry, question, relevant, len(read)), _audited(inquiry, question, bar)) if relevant else 0


def bar_of(outcome: Outcome) -> float:
    quoted = [
        outcome.read[span.passage] for claim in outcome.claims for span in claim.quotes if span.passage in outcome.read
    ]
    return max(float(_TUNED.relevant), min(quoted, default=-math.inf))


def _audited(inquiry: Inquiry, question: str, bar: float) -> int:
    """Draw at random from the best matches that were left, and bound how many of those would have passed."""
    left = [
        each
        for each in _matches(inquiry.corpus, content_terms(question), _TUNED.audit_pool)
        if each not in inquiry.meter
    ]
    drawn = [left[rank] for rank in islice(shuffled(len(left), question), _TUNED.audited)]
    passed = sum(logit >= bar for logit in skim(inquiry.models, question, drawn).values())
    return lower_bound(Sample(len(left), len(drawn), passed), _ALPHA)


def _recaptured(inquiry: Inquiry, question: str, relevant: set[int], depth: int) -> int:
    """Capture and recapture: two searches, each with half the question's words, and how their relevant finds overlap.

    Both tend to find the same easy passages, so Chapman's estimate of what neither found errs low. The floor is the
    lower end of its log-normal interval. It says nothing once more has been read than the searches could find.
    """
    words = sorted(content_terms(question), key=inquiry.corpus.frequency)
    if len(relevant) < 2 or len(words) < 2 or inquiry.meter.budget.is_set:
        return 0
    first, second = (
        relevant.intersection(map(key_of, _matches(inquiry.corpus, half, depth))) for half in (words[::2], words[1::2])
    )
    only_first, only_second, both = len(first - second), len(second - first), len(first & second)
    if not (estimate := only_first * only_second / (both + 1)):
        return 0
    variance = estimate * (len(first) + 1) * (len(second) + 1) / ((both + 1) * (both + 2))
    low = estimate / math.exp(_Z * math.sqrt(math.log1p(variance / estimate**2)))
    return max(int(low) - len(relevant - first - second), 0)


def _matches(corpus: Corpus, words: list[str], limit: int) -> Scores:
    return corpus.bm25(dict.fromkeys(words, 1.0), limit)
