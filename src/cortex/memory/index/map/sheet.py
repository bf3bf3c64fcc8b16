"""Reads passages into rows of numbers: a key, a vector, marks, a run and an aside. The map holds no text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from cortex.memory.index import names
from cortex.memory.index.corpus import KEY_BITS, lasting_key, runs_on, same_document
from cortex.memory.index.map.arrays import Flags, Floats, Ints, unit
from cortex.memory.index.map.embedding import Bags, Lexicon, mark_of
from cortex.memory.ingest import Passage, passages_of
from cortex.memory.lock import LOCK
from cortex.memory.tape import Damaged, Tape

_TUNED = LOCK.sheet
SCALE = 400  # a unit vector's components are within 127 / 400 of zero, all but one in a million
_PIECE_END = re.compile(r"[.!?]\s+(?![a-z])|。|\n\n")  # rough, and ten times quicker than finding sentences
_PLAIN = re.compile(r"(?:[^`_=|<>{}\[\]/#*:\d]++|\d{1,4}+(?!\S*\d)|: )*+")


class Sheet(NamedTuple):
    """One row a passage, in the order of the tape."""

    keys: Ints
    vectors: Ints
    marks: Ints
    """The hyperedges that it is on: its links, names and rare words. Zero is none."""
    opens: Flags
    """Whether it begins a run: a document, or one sitting of a conversation."""
    asides: Ints
    """Its sentence that has least to do with what stands around it: a start, an end, and how odd, in thousandths."""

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
    pieces = [[f"{_title_of(each)}\n{each.heading}", *_PIECE_END.split(each.text)] for each in passages]
    owners = np.repeat(np.arange(len(passages)), list(map(len, pieces)))
    bags = lexicon.bags(chain.from_iterable(pieces))
    parts = lexicon.sums(bags)
    sums = np.array([part.sum(axis=0) for part in np.split(parts, np.flatnonzero(np.diff(owners)) + 1)])
    pairs = zip([before, *passages], passages, strict=False)
    opens = np.array([not (one and _continues(one, other)) for one, other in pairs], np.bool_)
    around = _around(sums, opens)
    # A short passage, such as "That's great!", is about what stands around it.
    lengths = np.array([each.end - each.start for each in passages], np.float32)
    vectors = unit(sums + around * (_TUNED.lent * 0.5 ** (lengths / LOCK.surroundings.halving_characters))[:, None])
    asides = _asides(passages, pieces, parts, (sums + around)[owners])
    marks = np.zeros((len(passages), _TUNED.marks), np.uint32)
    for passage, rare, row in zip(passages, _rare_words(lexicon, bags, owners), marks, strict=True):
        if found := list(dict.fromkeys([*_links(passage), *_names(passage), *rare]))[: len(row)]:
            row[: len(found)] = found
    keys = np.array(list(map(lasting_key, passages)), np.int64)
    return Sheet(keys, np.rint(vectors * SCALE).clip(-127, 127).astype(np.int8), marks, opens, asides)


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


def _around(sums: Floats, opens: Flags) -> Floats:
    around = np.zeros_like(sums)
    around[1:] += sums[:-1] * ~opens[1:, None]
    around[:-1] += sums[1:] * ~opens[1:, None]
    return around


def _asides(passages: Sequence[Passage], pieces: list[list[str]], parts: Floats, settings: Floats) -> Ints:
    """A passage's vector drowns one sentence on another subject, so that sentence is marked for the Atlas."""
    settings -= parts
    said, around = (np.sqrt(np.einsum("ij,ij->i", each, each)) for each in (parts, settings))
    fit = np.einsum("ij,ij->i", parts, settings) / np.maximum(said * around, 1e-9)
    scores = iter((1000 * (1 - fit.clip(0)) * said / (said + _TUNED.aside_weight)).tolist())
    asides = []
    for passage, texts in zip(passages, pieces, strict=True):
        ranked = sorted(list(zip(islice(scores, len(texts)), texts, strict=True))[1:], reverse=True)
        score, text = next((each for each in ranked if _is_plain_sentence(each[1])), (0.0, ""))
        start = passage.start + passage.text.find(text)
        asides.append((start, start + len(text), score))
    return np.array(asides, np.uint16)


def _is_plain_sentence(text: str) -> bool:
    return 30 < len(text) < 400 and not text[0].islower() and _PLAIN.fullmatch(text) is not None


def _links(passage: Passage) -> list[int]:
    """A file's opening is on the same hyperedge as whatever links to it."""
    opens_file = passage.ordinal == passage.placement.position == 0
    targets = [names.file_key(passage.source)] * opens_file + sorted(names.links(passage.text))
    return [mark_of(each, is_link=True) for each in targets[: _TUNED.links]]


def _names(passage: Passage) -> list[int]:
    """Names of several words. One of a single word is a rare word, or else a hub."""
    spelt = (name.lower().split() for name in names.compound_names(passage.text))
    return [mark_of(name) for name in dict.fromkeys(map(" ".join, spelt))][: _TUNED.names]


def _rare_words(lexicon: Lexicon, bags: Bags, owners: Ints) -> Iterator[list[int]]:
    """For each passage, the rarest that occur elsewhere, then those that may come to."""
    frequencies, holders = lexicon.frequencies[bags.words], owners[bags.texts]
    rare = np.flatnonzero(frequencies <= LOCK.firing.hub)
    rare = rare[np.lexsort([np.where(frequencies[rare] > 1, frequencies[rare], LOCK.firing.hub), holders[rare]])]
    marks, starts = lexicon.marks[bags.words[rare]].tolist(), holders[rare].searchsorted(range(owners[-1] + 2))
    return (marks[start:end] for start, end in pairwise(starts.tolist()))
