"""The order in which a question reads. It does not depend on the budget, which only says where to stop."""

from collections.abc import Iterable, Iterator

from cortex.memory.answer.budget import tokens_in
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus, Scores, runs_on
from cortex.memory.search.lexical import ORDINALS
from cortex.memory.search.sampling_frame import Frame, key_of, passage_at
from cortex.memory.text.analyzer import content_terms

_REGION_RECORDS = 32
_HELD_RECORDS = 1000


def schedule(corpus: Corpus, question: str, found: Scores) -> Iterator[Passage]:
    """Every passage once: what search found, then lesser matches, then the rest as the tape has them."""
    yield from found
    ranked = found | corpus.bm25(dict.fromkeys(content_terms(question), 1.0), LOCK.dial.ranked)
    yield from (passage for passage in ranked if passage not in found)
    keys, kept = set(map(key_of, ranked)), {passage.record.entry for passage in ranked}
    passed: list[int] = []
    for key in Frame(corpus):
        if key not in keys and (passage := passage_at(corpus, key)):
            yield passage
        if key % ORDINALS == 0 and key // ORDINALS not in kept:
            passed.append(key // ORDINALS)
        if len(passed) > _HELD_RECORDS:
            corpus.forget(passed[:-1])
            del passed[:-1]


def packed(passages: Iterable[Passage], tokens: float) -> Iterator[list[Passage]]:
    """Runs of passages, each within so many tokens unless it is a single passage."""
    run, size = list[Passage](), 0
    for passage in passages:
        if run and tokens_in(size + len(passage.text)) > tokens:
            yield run
            run, size = [], 0
        run.append(passage)
        size += len(passage.text)
    if run:
        yield run


def region_of(corpus: Corpus, passage: Passage, tokens: float) -> list[Passage]:
    """The stretch of its text that holds a passage. The stretches are fixed, so their cartridges are used again."""
    version, position = passage.placement[:2]
    first = position - position % _REGION_RECORDS
    places = corpus.view.tape.placements(version, first, first + _REGION_RECORDS)
    text = (each for place in places for each in corpus.passages(place.record) if runs_on(passage, each))
    return next((run for run in packed(text, tokens) if passage in run), [passage])
