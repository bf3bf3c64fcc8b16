"""Tests passages for words, and counts those that pass in files, records, lines, sentences or mentions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from tantivy import Occur, Query

from cortex.memory.answer.plans.plan import Scan, Unit
from cortex.memory.fences.premises import sentences_of
from cortex.memory.ingest import Passage
from cortex.memory.lock import LOCK
from cortex.memory.search import Corpus, all_of, same_document
from cortex.memory.search.sampling_frame import Frame, key_of, passage_at
from cortex.memory.text.analyzer import phrase, terms
from cortex.verify import find_span


def candidates(corpus: Corpus, step: Scan) -> Frame:
    """Every passage that the words of a literal scan make worth reading."""
    wanted = list(map(terms, step.phrases))
    if not wanted or not all(wanted) or step.needs == "none":
        return Frame(corpus)
    return Frame(corpus, Query.boolean_query([(Occur.Should, all_of(words)) for words in wanted]))


def has_files_named(corpus: Corpus, kind: str) -> bool:
    return any(is_named(passage, kind) for passage in corpus.find(all_of(terms(kind)), LOCK.matching.matches))


def is_named(passage: Passage, kind: str | None) -> bool:
    return set(terms(kind or "")) <= set(terms(passage.source))


def text_of(passage: Passage) -> str:
    """A row's title and author are fields of it like any other. Those of a document or a conversation are not."""
    label = passage.label
    is_row = label.extracted and passage.placement.line and not (label.page or label.thread)
    return "\n".join(filter(None, [label.title, label.author, passage.text])) if is_row else passage.text


def passes(step: Scan, text: str) -> bool:
    return _is_enough(step, _had(step, text))


def occurrences(words: str, text: str) -> int:
    """In any case and inflection. Where they hold signs, as "C++" and "$5" do, whole and as they are written."""
    wanted = terms(words)
    if wanted and all(character.isalnum() or character in " -'’" for character in words):
        return len(re.findall(f"(?={re.escape(phrase(wanted))})", phrase(terms(text))))
    words, text, count = words.casefold(), text.casefold(), 0
    while found := find_span(words, text):
        text, count = text[found[1] :], count + 1
    return count if wanted else text.count(words)


def one_for_each(unit: Unit, step: Scan, corpus: Corpus, keys: Iterable[int]) -> list[int]:
    """For each unit that passes the test, the key of a passage in it. A record is a row, a message or a whole text.

    The tape stores equal records once. Each counts as often as one file repeats it, and copies of a file add nothing.
    """
    passages = (
        passage for key in sorted(keys) if (passage := passage_at(corpus, key)) and is_named(passage, step.kind)
    )
    if unit not in ("file", "record"):
        return [key_of(each) for each in passages for _ in range(_within(each, unit, step) * _copies(corpus, each))]
    had: dict[tuple[int, int], set[str]] = {}
    shown: dict[tuple[int, int], int] = {}
    for passage, names in (_in_files if unit == "file" else _in_records)(corpus, passages):
        phrases = _had(step, text_of(passage))
        for name in names:
            if not had.setdefault(name, set()) and (phrases or name not in shown):
                shown[name] = key_of(passage)
            had[name] |= phrases
    return [shown[name] for name in had if _is_enough(step, had[name])]


Member = tuple[Passage, list[tuple[int, int]]]
"""A passage, and a name for each unit that it is in."""


def _in_files(corpus: Corpus, passages: Iterable[Passage]) -> Iterator[Member]:
    return ((passage, [(version, 0) for version in _repeats(corpus, passage)]) for passage in passages)


def _in_records(corpus: Corpus, passages: Iterable[Passage]) -> Iterator[Member]:
    previous, names = None, []
    for passage in passages:
        if not (previous and same_document(previous, passage)):
            names = [(key_of(passage), n) for n in range(_copies(corpus, passage) if passage.label.extracted else 1)]
        yield (previous := passage), names


def _within(passage: Passage, unit: Unit, step: Scan) -> int:
    if unit == "mention":
        return sum(occurrences(each, passage.text) for each in step.phrases)
    if unit == "line":
        return sum(passes(step, line) for line in passage.text.splitlines() if line.strip())
    return sum(passes(step, each.text) for each in sentences_of(passage) if each.start >= passage.start)


def _repeats(corpus: Corpus, passage: Passage) -> Counter[int]:
    return Counter(place.version for place in corpus.view.places(passage.record.entry, every=True))


def _copies(corpus: Corpus, passage: Passage) -> int:
    return max(_repeats(corpus, passage).values(), default=1)


def _had(step: Scan, text: str) -> set[str]:
    return {each for each in step.phrases if occurrences(each, text)}


def _is_enough(step: Scan, had: set[str]) -> bool:
    return not had if step.needs == "none" else bool(had) if step.needs == "any" else had >= set(step.phrases)
