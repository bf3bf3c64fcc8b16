"""The passages that one question can reach: a view of the tape, with the index over it."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from tantivy import Occur, Query, Searcher

from cortex.errors import StorageError
from cortex.memory.index.lexical import ORDINALS, SCHEMA
from cortex.memory.index.mapped import mapped
from cortex.memory.index.words import terms
from cortex.memory.ingest import Passage, passages_of
from cortex.memory.lock import LOCK
from cortex.memory.tape import Damaged, Placement, Unseen, View

Scores = dict[Passage, float]

KEY_BITS = 16  # a record has at most 16,384 characters
_FULL_RECORD = 15  # the fewest paragraphs, of 1 KB at most, that fill a record of 16 KB
_RETIRED = Query.term_query(SCHEMA, "retired", True, "basic")
_UNMAPPED = Unseen("recent changes", "searched by their words, but not on the map until `cortex consolidate`")


class IndexDamaged(StorageError):
    """The index failed while being read. Rebuilding it cures that."""


class Corpus:
    def __init__(
        self, view: View, searcher: Searcher | None, indexed: int, folder: Path, learning: bool = False
    ) -> None:
        self.view = view
        self.folder = folder
        """Where the indexes are. Any of it may be deleted at any time."""
        self.learning = learning
        """Whether ties that were learnt from earlier answers count."""
        self.sought: set[str] = set()
        self.searcher = searcher
        self.is_lagging = indexed < view.size
        self._passages: dict[int, list[Passage]] = {}
        self._unseen: list[Unseen] = []
        self._frequencies: dict[tuple[str, str], int] = {}
        self._records_at: dict[tuple[int, int], int | None] = {}

    def passages(self, record: int) -> list[Passage]:
        """A record's passages. The tape has the last word: there are none if it is retired or damaged."""
        if record not in self._passages:
            self._passages[record] = []
            if place := self._best_place(record):
                version = self.view.version(place.version)
                try:
                    self._passages[record] = passages_of(self.view.tape.record(record), place, version)
                except Damaged:
                    self._unseen.append(Unseen(version.source, "damaged: run `cortex audit`", (f"r{record}",)))
        return self._passages[record]

    def at(self, record: int, offset: int) -> Passage | None:
        """The served passage that holds a character of a record."""
        return next((each for each in self.passages(record) if each.start <= offset < each.end), None)

    def keyed(self, key: int) -> Passage | None:
        return self.at(*divmod(key, 1 << KEY_BITS))

    def forget(self, records: Iterable[int] | None = None) -> None:
        """Let go of these records' passages, or of all, as a walk over the whole corpus must."""
        for record in list(self._passages if records is None else records):
            self._passages.pop(record, None)

    def copies(self, passage: Passage, versions: Collection[int]) -> Iterator[Passage]:
        """The same passage as it stands in those of these other files that also hold it."""
        for place in self.view.tape.placements_of(passage.record.entry, set(versions) - {passage.placement.version}):
            yield replace(passage, placement=place, version=self.view.version(place.version))

    def _best_place(self, record: int) -> Placement | None:
        """Of the files that hold a record, the newest of those whose names have the most of the query's terms."""
        places = self.view.places(record)
        if len(places) < 2:
            return places[0] if places else None
        return max(
            places, key=lambda each: len(self.sought.intersection(terms(self.view.version(each.version).source)))
        )

    def bm25(self, weights: Mapping[str, float], limit: int, within: Query | None = None) -> Scores:
        """The best passages for weighted terms. With `within`, only passages that match it, with or without a term."""
        query = any_of(weights)
        if within:
            query = Query.boolean_query([(Occur.Must, _unscored(within)), (Occur.Should, query)])
        return self.find(query, limit)

    def find(self, query: Query, limit: int) -> Scores:
        """Served passages that match, best first."""
        if self.searcher is None:
            return {}
        try:
            hits = self.searcher.search(self.served(query), limit, count=False).hits
            keys = self.searcher.fast_field_values("key", [address for _, address in hits])
        except BaseException as error:
            # A Rust panic on corrupt bytes arrives as a BaseException that no module exports.
            if isinstance(error, ValueError) or type(error).__name__ == "PanicException":
                raise IndexDamaged(f"The search index is damaged: {error}") from error
            raise
        ranked = sorted((-score, int(key)) for (score, _), key in zip(hits, keys, strict=True) if key is not None)
        return {
            passage: -negated
            for negated, key in ranked
            for passage in self.passages(key // ORDINALS)[key % ORDINALS :][:1]
        }

    def frequency(self, word: str, field: str = "text") -> int:
        if (word, field) not in self._frequencies:
            self._frequencies[word, field] = self.searcher.doc_freq(field, word) if self.searcher else 0
        return self._frequencies[word, field]

    def rarity(self, word: str) -> float:
        """A term's inverse document frequency, as BM25 has it."""
        return self.rarity_of(self.frequency(word))

    def rarity_of(self, frequency: int) -> float:
        total = self.searcher.num_docs if self.searcher else 0
        return math.log(1 + (max(total - frequency, 0) + 0.5) / (frequency + 0.5))

    def specificity(self, name: Iterable[str]) -> float:
        """How nearly these terms together single out one passage, from 0 to 1."""
        return min(1.0, math.fsum(map(self.rarity, set(name))) / self.rarity_of(1))

    def beside(self, passage: Passage, step: int) -> Iterator[Passage]:
        """The passages after (step 1) or before (step -1) this one, nearest first, while the same text runs on."""
        yield from self.passages(passage.record.entry)[passage.ordinal :: step][1:]
        place = passage.placement
        position = place.position + step
        while (record := self._record_at(place.version, position)) is not None:
            following = self.passages(record)
            if not following or not runs_on(passage, following[0]):
                return
            yield from following[::step]
            position += step

    def records_around(self, passage: Passage, reach: int) -> list[int]:
        """The records that stand within `reach` of a passage's own in its file."""
        version, position = passage.placement[:2]
        return [place.record for place in self.view.tape.placements(version, position - reach, position + reach + 1)]

    def having(self, words: Iterable[str], near: Passage, reach: int, limit: int) -> Scores:
        """Passages with all these terms, within `reach` records of another in its file."""
        clauses = [_unscored(in_records(self.records_around(near, reach))), *map(term, words)]
        return self.find(Query.boolean_query([(Occur.Must, clause) for clause in clauses]), limit)

    def characters(self) -> int:
        """How much text can be searched."""
        if self.searcher is None:
            return 0
        if self.view.only is None:
            return _served_characters(self.searcher)
        return _characters(self.searcher, self.served(Query.all_query()))

    def mapped_size(self) -> int | None:
        """How much of the tape is on the map, if there is one."""
        state = mapped(self.folder, self.view.tape)
        return state["size"] if state else None

    def is_small(self) -> bool:
        """Is there text, and so little that it can be embedded on the spot?"""
        most = LOCK.meaning.unmapped_bytes
        return 0 < self.view.tape.text_bytes(0, self.view.size, most) <= most

    def lags(self) -> list[Unseen]:
        """What is on the tape and not yet in an index."""
        lag = [Unseen("recent additions", "another process is still indexing them")] if self.is_lagging else []
        if (size := self.mapped_size()) is not None and size < self.view.size:
            lag.append(_UNMAPPED)
        return lag

    def unseen(self) -> list[Unseen]:
        return [*self.view.unseen(), *dict.fromkeys(self._unseen), *self.lags()]

    def report(self, unseen: Unseen) -> None:
        self._unseen.append(unseen)

    def _record_at(self, version: int, position: int) -> int | None:
        if (version, position) not in self._records_at:
            places = self.view.tape.placements(version, position, position + 1)
            self._records_at[version, position] = next((place.record for place in places), None)
        return self._records_at[version, position]

    def served(self, query: Query) -> Query:
        return Query.boolean_query([(Occur.Must, query), self._filter])

    @cached_property
    def _filter(self) -> tuple[Occur, Query]:
        only = self.view.only
        return (Occur.MustNot, _RETIRED) if only is None else (Occur.Must, _unscored(in_records(only)))


def lasting_key(passage: Passage) -> int:
    """Names a passage by its record and first character, which outlast any change in how passages are cut."""
    return passage.record.entry << KEY_BITS | passage.start


def best_first(scores: Scores) -> Scores:
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def runs_on(one: Passage, other: Passage) -> bool:
    """Are these, from one file, parts of one text or conversation, and not unrelated rows of a table?"""
    a, b = one.label, other.label
    if (a.thread, a.title) != (b.thread, b.title) and (a.thread is None or a.thread != b.thread):
        return False
    return same_document(one, other) or bool(a.thread or a.title or a.page or (a.time and b.time))


def same_document(one: Passage, other: Passage) -> bool:
    """Are these parts of one text: a file of prose, the pages of a PDF, one mail or one row?"""
    a, b = one.label, other.label
    if one.placement.version != other.placement.version:
        return False
    if a.page and b.page:
        return a.part == b.part
    if a != b or (a.extracted and one.placement.line != other.placement.line):
        return False
    # Rows can share a label and a line, as in a JSON array. One text goes on in a second record only from a full one.
    earlier = min(one, other, key=lambda passage: passage.placement.position)
    return one.placement == other.placement or not a.extracted or len(earlier.record.paragraphs) >= _FULL_RECORD


def term(word: str, field: str = "text") -> Query:
    return Query.term_query(SCHEMA, field, word, "freq" if field == "text" else "basic")


def any_of(weights: Mapping[str, float]) -> Query:
    return Query.boolean_query([(Occur.Should, Query.boost_query(term(word), by)) for word, by in weights.items()])


def all_of(words: Iterable[str]) -> Query:
    return Query.boolean_query([(Occur.Must, term(word)) for word in words])


def titled(keys: Collection[str]) -> Query:
    return Query.term_set_query(SCHEMA, "title", list(keys))


def in_records(records: Collection[int]) -> Query:
    return Query.term_set_query(SCHEMA, "record", list(records))


def _unscored(query: Query) -> Query:
    return Query.const_score_query(query, 0)


@lru_cache(maxsize=1)
def _served_characters(searcher: Searcher) -> int:
    return _characters(searcher, Query.all_query().and_must_not_match(_RETIRED))


def _characters(searcher: Searcher, query: Query) -> int:
    return int(searcher.aggregate(query, {"total": {"sum": {"field": "characters"}}})["total"]["value"] or 0)
