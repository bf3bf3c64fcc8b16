"""Reads passages into rows of numbers: a key, a vector, marks and a run. Nothing of the map holds any text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from cortex.memory.index import names
from cortex.memory.index.corpus import KEY_BITS, lasting_key, runs_on, same_document
from cortex.memory.index.map.arrays import Flags, Floats, Ints, unit
from cortex.memory.index.map.embedding import Bag, Lexicon, mark_of
from cortex.memory.ingest import Passage, passages_of
from cortex.memory.lock import LOCK
from cortex.memory.tape import Damaged, Tape

_TUNED = LOCK.sheet
SCALE = 400  # a unit vector's components are within 127 / 400 of zero, all but one in a million


class Sheet(NamedTuple):
    """One row a passage, in the order of the tape."""

    keys: Ints
    vectors: Ints
    marks: Ints
    """The hyperedges that it is on: its links, names and rare words. Zero is none."""
    opens: Flags
    """Whether it begins a run: a document, or one sitting of a conversation."""

    def rows_of(self, keys: Sequence[int] | Ints) -> Ints:
        """The row of each key, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        rows = np.minimum(self.keys.searchsorted(np.asarray(keys, np.int64)), len(self.keys) - 1)
        return np.where(self.keys[rows] == keys, rows, -1)

    def extents(self, records: Iterable[int]) -> tuple[Ints, Ints]:
        """Each record's first row, and how many it has."""
        firsts = np.fromiter(records, np.int64) << KEY_BITS
        starts = self.keys.searchsorted(firsts)
        return starts, self.keys.searchsorted(firsts + (1 << KEY_BITS)) - starts


def taped(tape: Tape, start: int, end: int) -> Iterator[list[Passage]]:
    """The passages of the records among these entries, retired or not, in batches of whole records."""
    batch: list[Passage] = []
    entry, version = None, None
    for place in tape.first_placements(start, end):
        with suppress(Damaged):  # `audit` names it, and it must not keep the rest off the map
            if place.version != entry or version is None:
                entry, version = place.version, tape.version(place.version)
            batch += passages_of(tape.record(place.record), place, version)
        if len(batch) >= _TUNED.batch:
            yield batch
            batch = []
    if batch:
        yield batch


def read(lexicon: Lexicon, passages: Sequence[Passage], before: Passage | None = None) -> Sheet:
    bags = lexicon.bags(f"{_title_of(each)}\n{each.heading}\n{each.text}" for each in passages)
    opens = np.array([not (one and _continues(one, other)) for one, other in pairwise([before, *passages])], bool)
    lengths = np.array([each.end - each.start for each in passages], np.float32)
    vectors = unit(_with_neighbours(lexicon.sums(bags), opens, lengths))
    marks = np.zeros((len(passages), _TUNED.marks), np.uint32)
    for passage, bag, row in zip(passages, bags, marks, strict=True):
        found = list(dict.fromkeys([*_links(passage), *_names(passage), *_rare_words(lexicon, bag)]))[: len(row)]
        row[: len(found)] = found
    keys = np.array(list(map(lasting_key, passages)), np.int64)
    return Sheet(keys, np.rint(vectors * SCALE).clip(-127, 127).astype(np.int8), marks, opens)


def _title_of(passage: Passage) -> str:
    return passage.label.title or ("" if passage.label.extracted else PurePosixPath(passage.source).stem)


def _continues(one: Passage, other: Passage) -> bool:
    """Dated rows are a conversation only if they are of one day and somebody speaks."""
    if one.placement.version != other.placement.version:
        return False
    if one.record is other.record or same_document(one, other):
        return True
    a, b = one.label, other.label
    is_talk = (a.time or "")[:10] == (b.time or "")[:10] and bool(b.author or names.speaker(other.text))
    return runs_on(one, other) and (is_talk if a.time and (a.thread or not a.title) else True)


def _with_neighbours(sums: Floats, opens: Flags, lengths: Floats) -> Floats:
    """A short passage, such as "That's great!", is about what stands around it."""
    around = np.zeros_like(sums)
    tied = ~opens[1:, None]
    around[1:] += sums[:-1] * tied
    around[:-1] += sums[1:] * tied
    blended: Floats = sums + around * (_TUNED.lent * 0.5 ** (lengths / LOCK.surroundings.halving_characters))[:, None]
    return blended


def _links(passage: Passage) -> list[int]:
    """A file's opening is on the same hyperedge as whatever links to it."""
    opens_file = passage.ordinal == passage.placement.position == 0
    targets = [names.file_key(passage.source)] * opens_file + sorted(names.links(passage.text))
    return [mark_of(each, is_link=True) for each in targets[: _TUNED.links]]


def _names(passage: Passage) -> list[int]:
    """Names of several words. One of a single word is a rare word, or else a hub."""
    spelt = (name.lower().split() for name in names.compound_names(passage.text))
    return [mark_of(name) for name in dict.fromkeys(map(" ".join, spelt))][: _TUNED.names]


def _rare_words(lexicon: Lexicon, bag: Bag) -> list[int]:
    """The rarest that occur elsewhere, then those that may come to."""
    frequencies = lexicon.frequencies[bag.words]
    rare = np.flatnonzero(frequencies <= LOCK.firing.hub)
    order = np.argsort(np.where(frequencies[rare] > 1, frequencies[rare], LOCK.firing.hub), kind="stable")
    return list(lexicon.marks[bag.words[rare[order]]].tolist())
