"""The order in which a question reads. It does not depend on the budget, which only says where to stop."""

from collections.abc import Iterable, Iterator
from itertools import islice

from cortex import progress
from cortex.memory.answer.budget import tokens_in
from cortex.memory.answer.inquiry import Inquiry
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus, Scores, best_first, runs_on
from cortex.memory.search.lexical import ORDINALS
from cortex.memory.search.reranker import skim
from cortex.memory.search.sampling_frame import Frame, key_of, passage_at
from cortex.memory.text.analyzer import content_terms

_REGION_RECORDS = 32
_HELD_RECORDS = 1000


def skim_on(inquiry: Inquiry, question: str, found: Scores) -> Scores:
    """Have the reranker read as far as the budget goes, and give the passages that it likes best."""
    corpus, meter, leads = inquiry.corpus, inquiry.meter, Scores()
    with progress.task("Reading", int(min(tokens_in(corpus.characters()), meter.budget.tokens))) as advance:
        advance(meter.tokens)
        for batch in packed(schedule(corpus, question, found), LOCK.dial.batch_characters):
            before, batch = meter.tokens, [] if meter.is_over else meter.afford(batch)
            with meter.timing(batch):
                leads |= skim(inquiry.models, question, batch)
            leads = dict(islice(best_first(leads).items(), LOCK.dial.leads))
            advance(meter.tokens - before)
            if meter.ran_out:
                break
    return leads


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


def packed(passages: Iterable[Passage], characters: int) -> Iterator[list[Passage]]:
    """Runs of passages, each within so many characters unless it is a single passage."""
    run, size = list[Passage](), 0
    for passage in passages:
        if run and size + len(passage.text) > characters:
            yield run
            run, size = [], 0
        run.append(passage)
        size += len(passage.text)
    if run:
        yield run


def region_of(corpus: Corpus, passage: Passage, characters: int) -> list[Passage]:
    """The stretch of its text that holds a passage. The stretches are fixed, so their cartridges are used again."""
    version, position = passage.placement[:2]
    first = position - position % _REGION_RECORDS
    places = corpus.view.tape.placements(version, first, first + _REGION_RECORDS)
    text = (each for place in places for each in corpus.passages(place.record) if runs_on(passage, each))
    return next((run for run in packed(text, characters) if passage in run), [passage])
