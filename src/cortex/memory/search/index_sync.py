"""Keeps the BM25 index in step with the tape."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from cortex import progress
from cortex.memory.ingest import cut_passages
from cortex.memory.lock import LOCK
from cortex.memory.search.index_writer import Feed
from cortex.memory.search.lexical import LexicalIndex, bookmark_of, context_of, packed
from cortex.memory.search.partitions import shelves_of
from cortex.memory.tape import Damaged, Erased, Label, Record, Tape, Version
from cortex.memory.text import analyzer

# Each version, the one that it replaces, and the oldest record that it holds.
_VERSIONS_FROM = """
    SELECT entry, (SELECT max(entry) FROM versions WHERE path = v.path AND entry < v.entry),
           (SELECT min(record) FROM placements WHERE version = v.entry)
    FROM versions v WHERE entry >= :start ORDER BY entry LIMIT 1000"""
_title_key = lru_cache(maxsize=1024)(analyzer.title_key)  # neighbouring rows often share a title


@contextmanager
def following(index: LexicalIndex, tape: Tape) -> Iterator["Follower"]:
    """Catch up with the tape, and commit when the block ends. The caller holds the tape's write lock."""
    searcher, size = index.current(tape)
    if searcher is None:
        index.discard()
    follower = Follower(index, tape, size, is_new=searcher is None)
    try:
        follower.follow()
        yield follower
        follower.commit()
    finally:
        follower.close()


class Follower:
    """Feeds the index what the tape has gained."""

    def __init__(self, index: LexicalIndex, tape: Tape, size: int, is_new: bool) -> None:
        self._tape, self.size = tape, size
        self._feed = Feed(index)
        self._committed = None if is_new else size
        self._named_damage = False
        self._started_at = self._committed_at = time.monotonic()

    def take(self, record: Record, version: Version, position: int) -> None:
        """Index a new record while it is being written. The tape must commit before the next `follow`."""
        self._add(record, [version], position, retired=False)

    def follow(self, taken: bool = False) -> None:
        """Take in every committed entry. With `taken`, the new records have been through `take` already."""
        while versions := self._tape.rows(_VERSIONS_FROM, start=self.size):
            self._replay(versions, taken)
        so_far = self._committed_at - self._started_at
        pause = max(LOCK.ingest.index_commit_seconds, so_far * LOCK.ingest.index_commit_share)
        if time.monotonic() - self._committed_at > pause:
            self.commit()

    def commit(self) -> None:
        if self._committed != self.size:
            self._feed.commit(bookmark_of(self._tape, self.size))
            self._committed, self._committed_at = self.size, time.monotonic()

    def close(self) -> None:
        self._feed.close()

    def _replay(self, versions: list[tuple[int, int | None, int | None]], taken: bool) -> None:
        """Index each record that these versions brought into a file or took out of one."""
        tape, start, size = self._tape, self.size, self.size
        moved: set[int] = set()
        for entry, before, oldest in versions:
            end = size if taken else entry  # a version's own new records lie just before it
            if before is not None or (oldest is not None and oldest < end):
                former = set() if before is None else set(tape.records_in(before))
                moved.update(number for number in former.symmetric_difference(tape.records_in(entry)) if number < end)
            size = entry + 1
        for number in sorted(moved):
            if taken or number < start:
                self._feed.delete(number)
            serving = tape.serving(number, size)
            places = serving or [tape.last_placement(number, size)]
            try:
                files = [tape.version(place.version) for place in places]
                self._add(tape.record(number), files, places[0].position, retired=not serving)
            except Damaged as error:  # it must not keep the rest from being searched
                if not (self._named_damage or isinstance(error, Erased)):
                    self._named_damage = True
                    progress.note(str(error))
        self.size = size

    def _add(self, record: Record, versions: list[Version], position: int, retired: bool) -> None:
        source, label, text, spaced = versions[0].source, record.label, record.text, analyzer.spaced
        context = spaced(context_of(label, source))
        shelves = shelves_of(versions[0])
        for copy in versions[1:]:
            context += f"\n{spaced(_stem(copy.source))}"
            shelves += f" {shelves_of(copy)}"
        titles = _titles(label, source, opens_file=position == 0)
        for ordinal, cut in enumerate(cut_passages(record)):
            start, end, heading = cut
            passage = record.entry, ordinal, end - start, packed(cut, text, retired), shelves, () if ordinal else titles
            self._feed.add(passage, f"{context}\n{heading and spaced(heading)}\n{spaced(text[start:end])}")


def _titles(label: Label, source: str, opens_file: bool) -> tuple[str, ...]:
    """The names by which other text can point here."""
    titles: tuple[str, ...] = (_title_key(_stem(source)),) if opens_file else ()
    if label.title and (opens_file or (label.extracted and label.page is None and label.thread is None)):
        return _title_key(label.title), *titles
    return titles


def _stem(source: str) -> str:
    """A file's name without its folder and its extension. pathlib takes as long over it as indexing a short file."""
    name = source.rpartition("/")[2]
    stem, _, suffix = name.rpartition(".")
    return stem if stem and suffix else name
