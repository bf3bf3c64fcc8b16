"""Reads passages into rows of numbers: a key, a vector, marks, a run and an aside. The map holds no text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from cortex.memory.ingest import Passage, passages_of
from cortex.memory.lock import LOCK
from cortex.memory.map.store.arrays import Flags, Floats, Ints, unit, weighted_sums
from cortex.memory.map.store.embedding import Bags, Lexicon, mark_of
from cortex.memory.search.corpus import KEY_BITS, lasting_key, runs_on, same_document
from cortex.memory.tape import Damaged, Tape
from cortex.memory.text import names

_TUNED = LOCK.sheet
SCALE = 400  # a unit vector's components are within 127 / 400 of zero, all but one in a million
# Rough, and many times quicker than finding sentences. A pattern that opens with a set skips to its members.
_PIECE_END = re.compile(r"[.!?。\n](?:(?<=\n)\n|(?<=[.!?])\s+(?![a-z])|(?<=。))")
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
    texts = [each.record.text[each.start : each.end] for each in passages]
    pieces = [
        [f"{each.label.title or _title_of(each)}\n{each.heading}", *_PIECE_END.split(text)]
        for each, text in zip(passages, texts, strict=True)
    ]
    starts = np.cumsum([0, *map(len, pieces)])
    owners = np.repeat(np.arange(len(passages)), np.diff(starts))
    said = list(chain.from_iterable(pieces))
    bags = lexicon.bags(said)
    parts = lexicon.sums(bags)
    sums = weighted_sums(parts, np.arange(len(parts)), np.ones(len(parts), np.float32), starts)
    pairs = zip([before, *passages], passages, strict=False)
    opens = np.array([not (one and _continues(one, other)) for one, other in pairs], np.bool_)
    around = _around(sums, opens)
    # A short passage, such as "That's great!", is about what stands around it.
    lengths = np.array([each.end - each.start for each in passages], np.float32)
    vectors = unit(sums + around * (_TUNED.lent * 0.5 ** (lengths / LOCK.surroundings.halving_characters))[:, None])
    asides = np.zeros((len(passages), 3), np.uint16)
    for row, piece, oddness in _asides(said, owners, parts, sums + around):
        start = passages[row].start + texts[row].find(piece)
        asides[row] = start, start + len(piece), oddness
    marks = np.zeros((len(passages), _TUNED.marks), np.uint32)
    for row, (passage, text, rare) in enumerate(zip(passages, texts, _rare_words(lexicon, bags, owners), strict=True)):
        if found := [*_links(passage, text), *_names(text), *rare]:
            found = list(dict.fromkeys(found))[: _TUNED.marks]
            marks[row, : len(found)] = found
    keys = np.array(list(map(lasting_key, passages)), np.int64)
    return Sheet(keys, np.rint(vectors * SCALE).clip(-127, 127).astype(np.int8), marks, opens, asides)


def _title_of(passage: Passage) -> str:
    is_nameless = passage.source == passage.version.path  # a note that is called by its hash
    return "" if passage.label.extracted or is_nameless else _stem(passage.source)


@lru_cache(maxsize=1)
def _stem(source: str) -> str:
    return PurePosixPath(source).stem


def _continues(one: Passage, other: Passage) -> bool:
    """Dated rows are a conversation only if they are of one day and somebody speaks."""
    if one.placement.version != other.placement.version:
        return False
    if one.record is other.record or same_document(one, other):
        return True
    a, b = one.label, other.label
    is_talk = (a.time or "")[:10] == (b.time or "")[:10] and bool(b.author or names.find_speaker(other.text))
    return runs_on(one, other) and (is_talk if a.time and (a.thread or not a.title) else True)


def _around(sums: Floats, opens: Flags) -> Floats:
    around = np.zeros_like(sums)
    around[1:] += sums[:-1] * ~opens[1:, None]
    around[:-1] += sums[1:] * ~opens[1:, None]
    return around


def _asides(pieces: list[str], owners: Ints, parts: Floats, settings: Floats) -> Iterator[tuple[int, str, float]]:
    """A passage's vector drowns one sentence on another subject, so each row's oddest is marked for the Atlas."""
    is_body = np.diff(owners, prepend=-1) == 0
    plain = np.flatnonzero(is_body & np.fromiter(map(_is_plain_sentence, pieces), np.bool_, len(pieces)))
    rows, parts = owners[plain], parts[plain]
    settings = settings[rows] - parts
    said, around = (np.sqrt(np.einsum("ij,ij->i", each, each)) for each in (parts, settings))
    fit = np.einsum("ij,ij->i", parts, settings) / np.maximum(said * around, 1e-9)
    oddness = 1000 * (1 - fit.clip(0)) * said / (said + _TUNED.aside_weight)
    best = np.lexsort([-oddness, rows])[np.diff(rows, prepend=-1) > 0]
    return zip(rows[best].tolist(), map(pieces.__getitem__, plain[best].tolist()), oddness[best].tolist(), strict=True)


def _is_plain_sentence(text: str) -> bool:
    return 30 < len(text) < 400 and not text[0].islower() and _PLAIN.fullmatch(text) is not None


def _links(passage: Passage, text: str) -> list[int]:
    """A file's opening is on the same hyperedge as whatever links to it."""
    targets = [names.file_key(passage.source)] if passage.ordinal == passage.placement.position == 0 else []
    if "](" in text or "[[" in text or "`" in text:  # far quicker than the pattern
        targets += sorted(names.links(text))
    return [mark_of(each, is_link=True) for each in targets[: _TUNED.links]]


def _names(text: str) -> list[int]:
    """Names of several words. One of a single word is a rare word, or else a hub."""
    spelt = names.compound_names(text)
    return list(map(mark_of, islice(dict.fromkeys(map(str.lower, spelt)), _TUNED.names))) if spelt else []


def _rare_words(lexicon: Lexicon, bags: Bags, owners: Ints) -> Iterator[list[int]]:
    """For each passage, the rarest that occur elsewhere, then those that may come to."""
    frequencies, holders = lexicon.frequencies[bags.words], owners[bags.texts]
    rare = np.flatnonzero(frequencies <= LOCK.firing.hub)
    rare = rare[np.lexsort([np.where(frequencies[rare] > 1, frequencies[rare], LOCK.firing.hub), holders[rare]])]
    marks, starts = lexicon.marks[bags.words[rare]].tolist(), holders[rare].searchsorted(range(owners[-1] + 2))
    return (marks[start:end] for start, end in pairwise(starts.tolist()))
