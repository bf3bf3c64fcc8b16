"""What the edits of undated files brought. Versions have an order even where their text has no date.

Earlier versions are read to tell what is new. They are no longer served, so they are never quoted.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from cortex.memory.chronicle.store import own_sentences, sections_of
from cortex.memory.chronicle.topic_timeline import Beat, span_at
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus
from cortex.memory.tape import Damaged, Record, Tape
from cortex.memory.text.analyzer import terms

_TUNED = LOCK.timeline


def edits_of(corpus: Corpus, version: int) -> Iterator[Beat]:
    """Each sentence of a served version that an edit brought, dated by when that edit reached the memory."""
    tape, served = corpus.view.tape, corpus.view.version(version)
    history = [version]
    while len(history) <= _TUNED.versions and (earlier := tape.latest(served.key, history[-1])) is not None:
        history.append(earlier)
    held = [set(tape.records_in(each)) for each in history]
    unchanged = set.intersection(*held)
    if any(len(records - unchanged) > _TUNED.changed_records for records in held):
        return  # rewritten, not edited
    with suppress(Damaged):
        texts = [_sentences(tape, records - unchanged) for records in held]
        for sentence, (record, start, end) in texts[0].items():
            age = next((age for age, text in enumerate(texts) if sentence not in text), 0)
            if age and not sections_of(record) and (span := span_at(corpus, record.entry, start, end)):
                removed = texts[age].keys() - texts[age - 1].keys()
                time = corpus.view.version(history[age - 1]).added_at[:19] + "+00:00"
                is_rewording = _resembles(sentence, removed)
                yield Beat("changes" if is_rewording else "appears", is_rewording, time, "edit", served.source, span)


def _sentences(tape: Tape, records: Iterable[int]) -> dict[str, tuple[Record, int, int]]:
    return {
        " ".join(record.text[start:end].split()): (record, start, end)
        for record in map(tape.record, sorted(records))
        for start, end in own_sentences(record, 0, len(record.text))
        if any(map(str.isalnum, record.text[start:end]))
    }


def _resembles(sentence: str, removed: Iterable[str]) -> bool:
    words = set(terms(sentence))
    others = (set(terms(each)) for _, each in zip(range(_TUNED.candidates), sorted(removed), strict=False))
    return any(2 * len(words & other) >= max(len(words), len(other)) for other in others)
