"""The passages that one question can reach: a view of the tape, with the index over it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from tantivy import FieldType, Occur, Query, Searcher

from cortex.errors import StorageError
from cortex.memory.ingest import Cut, Passage, cut_passages
from cortex.memory.lock import LOCK
from cortex.memory.search.idf import Idf
from cortex.memory.search.lexical import ORDINALS, SCHEMA, is_from_tantivy, is_retired, unpacked
from cortex.memory.search.map_manifest import DAMAGED_MAP, OUTDATED_MAP, has_broken_seal, is_outdated, mapped
from cortex.memory.search.mapped_files import holds_files
from cortex.memory.search.queries import RETIRED, any_of, every, in_records, narrowed, term, unscored
from cortex.memory.tape import Damaged, Placement, Record, Unseen, Version, View
from cortex.memory.text.analyzer import terms

Scores = dict[Passage, float]

KEY_BITS = 16  # a record has at most 16,384 characters
_FULL_RECORD = 15  # the fewest paragraphs, of 1 KB at most, that fill a record of 16 KB
_UNMAPPED = Unseen("recent changes", "searched by their words, but not on the map until `cortex consolidate`")


class Retriever(Protocol):
    def __call__(self, corpus: "Corpus", query: str, /) -> Scores:
        """Passages that may bear on a query, best first."""


class IndexDamaged(StorageError):
    """The index failed while being read. Rebuilding it cures that."""


class Match(NamedTuple):
    """A passage as the index knows it, before anything is read from the tape."""

    score: float
    record: int
    ordinal: int
    cut: int


@dataclass(slots=True)
class _Opened:
    """A served record, and those of its passages that have been asked for. Most hits need only one."""

    record: Record
    place: Placement
    version: Version
    made: dict[int, Passage] = field(default_factory=dict)
    whole: list[Passage] | None = None

    def passage(self, ordinal: int, cut: Cut) -> Passage:
        if ordinal not in self.made:
            self.made[ordinal] = Passage(self.record, ordinal, *cut, self.place, self.version)
        return self.made[ordinal]

    def passages(self) -> list[Passage]:
        if self.whole is None:
            self.whole = [self.passage(*numbered) for numbered in enumerate(cut_passages(self.record))]
        return self.whole


class Corpus(Idf):
    def __init__(
        self,
        view: View,
        searcher: Searcher | None,
        indexed: int,
        folder: Path,
        learning: bool = False,
        near: "Callable[[Corpus, str, int], Scores] | None" = None,
        models_folder: Path | None = None,
    ) -> None:
        self.view = view
        self.folder = folder
        """Where the indexes are. Any of it may be deleted at any time."""
        self.learning = learning
        """Whether ties that were learnt from earlier answers count."""
        self.near = near
        """Finds the passages nearest to a query on the map."""
        self.models_folder = models_folder
        """Where the map's embedding model is, if not in the Hugging Face cache."""
        self.sought: set[str] = set()
        self.searcher = searcher
        self.is_lagging = indexed < view.size
        self.total = searcher.num_docs if searcher else 0
        self._opened: dict[int, _Opened | None] = {}
        self._unseen: list[Unseen] = []
        self._frequencies: dict[tuple[str, str], int] = {}
        self._records_at: dict[tuple[int, int], int | None] = {}

    def passages(self, record: int) -> list[Passage]:
        """A record's passages. The tape has the last word: there are none if it is retired or damaged."""
        return opened.passages() if (opened := self._open(record)) else []

    def _open(self, record: int) -> _Opened | None:
        if record not in self._opened:
            self._opened[record], source = None, "a file"
            try:
                if place := self._best_place(record):
                    version = self.view.version(place.version)
                    source = version.source
                    self._opened[record] = _Opened(self.view.tape.record(record), place, version)
            except Damaged:
                self._report_damage(record, source)
        return self._opened[record]

    def _report_damage(self, record: int, source: str = "a file") -> None:
        self.report(Unseen(source, "damaged: run `cortex audit`", (f"r{record}",)))

    def at(self, record: int, offset: int) -> Passage | None:
        """The served passage that holds a character of a record."""
        return next((each for each in self.passages(record) if each.start <= offset < each.end), None)

    def keyed(self, key: int) -> Passage | None:
        return self.at(*divmod(key, 1 << KEY_BITS))

    def forget(self, records: Iterable[int] | None = None) -> None:
        """Let go of these records' passages, or of all, as a walk over the whole corpus must."""
        for record in list(self._opened if records is None else records):
            self._opened.pop(record, None)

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
        return self.read(self.best(weights, limit, within))

    def best(self, weights: Mapping[str, float], limit: int, within: Query | None = None) -> list[Match]:
        """What `bm25` would read."""
        query = any_of(weights)
        if within:
            return self._matches(self.served(narrowed(query, within)), limit)
        if not self.view.is_narrowed:
            # The index can skip blocks of weak matches only in a query of bare terms, so try that first.
            matches = self._matches(query, deeper := limit * 2 if self._has_retired else limit)
            served = [match for match in matches if not is_retired(match.cut)]
            if len(served) >= limit or len(matches) < deeper:
                return served[:limit]
        return self._matches(self.served(query), limit)

    def best_having(self, weights: Mapping[str, float], limit: int, within: Query) -> list[Match]:
        """Passages that match `within` and have at least one of the terms."""
        return self._matches(self.served(every(unscored(within), any_of(weights))), limit)

    def find(self, query: Query, limit: int) -> Scores:
        """Served passages that match, best first."""
        return self.read(self._matches(self.served(query), limit))

    def read(self, matches: Iterable[Match]) -> Scores:
        found = {}
        for score, record, ordinal, cut in matches:
            if opened := self._open(record):
                found[opened.passage(ordinal, unpacked(cut, opened.record.text))] = score
            elif self._is_hidden(record):
                self._report_damage(record)
        return found

    def _is_hidden(self, record: int) -> bool:
        """The index has it as served, and the tape's tables have lost it."""
        view = self.view
        return not (view.is_narrowed or self.is_lagging or view.places(record) or view.tape.is_erased(record))

    def _matches(self, query: Query, limit: int) -> list[Match]:
        if self.searcher is None:
            return []
        try:
            hits = self.searcher.search(query, limit, count=False).hits
            addresses = [address for _, address in hits]
            columns: list[Any] = [self.searcher.fast_field_values(name, addresses) for name in ("key", "cut")]
        except BaseException as error:
            if is_from_tantivy(error):
                raise IndexDamaged(f"The search index is damaged: {error}") from error
            raise
        rows = sorted(
            (-score, key, cut) for (score, _), key, cut in zip(hits, *columns, strict=True) if key is not None
        )
        return [Match(-negated, key // ORDINALS, key % ORDINALS, cut) for negated, key, cut in rows]

    def frequency(self, word: str, field: str = "text") -> int:
        if (word, field) not in self._frequencies:
            self._frequencies[word, field] = self.searcher.doc_freq(field, word) if self.searcher else 0
        return self._frequencies[word, field]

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
        return self.find(every(unscored(in_records(self.records_around(near, reach))), *map(term, words)), limit)

    def characters(self) -> int:
        """How much text can be searched."""
        if self.searcher is None:
            return 0
        if not self.view.is_narrowed:
            return served_characters(self.searcher)
        return characters_in(self.searcher, self.served(Query.all_query()))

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
        if size is None and has_broken_seal(self.folder):
            lag.append(DAMAGED_MAP)
        if size is None and is_outdated(self.folder) and not self.is_small():
            lag.append(OUTDATED_MAP)
        return lag

    def unseen(self) -> list[Unseen]:
        return [*self.view.unseen(), *self.troubles()]

    def troubles(self) -> list[Unseen]:
        """What this question has had to pass over."""
        return list(dict.fromkeys([*self._unseen, *self.lags()]))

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
    def _has_retired(self) -> bool:
        return bool(self.searcher and self.searcher.doc_freq("retired", True))

    @cached_property
    def _filter(self) -> tuple[Occur, Query]:
        if (all_but := self.view.all_but) is not None:
            before = Query.range_query(SCHEMA, "key", FieldType.Integer, 0, self.view.size * ORDINALS, True, False)
            return Occur.Must, unscored(before.and_must_not_match(in_records(all_but)))
        only = self.view.only
        return (Occur.MustNot, RETIRED) if only is None else (Occur.Must, unscored(in_records(only)))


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


@holds_files
@lru_cache(maxsize=1)
def served_characters(searcher: Searcher) -> int:
    return characters_in(searcher, Query.all_query().and_must_not_match(RETIRED))


def characters_in(searcher: Searcher, query: Query) -> int:
    return int(searcher.aggregate(query, {"total": {"sum": {"field": "characters"}}})["total"]["value"] or 0)
