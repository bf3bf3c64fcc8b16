"""Keeps the BM25 index in step with the tape."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

import tantivy

from cortex.errors import StorageError
from cortex.memory.index import words
from cortex.memory.index.lexical import BOOKMARK, ORDINALS, LexicalIndex, bookmark_of, context_of
from cortex.memory.ingest import cut_passages
from cortex.memory.lock import LOCK
from cortex.memory.tape import Damaged, Label, Record, Tape, Version

_BURST = 500  # documents handed over at once: waking the indexer for each costs more than making it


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
        self._index, self._tape, self.size = index, tape, size
        self._writer: tantivy.IndexWriter | None = None
        self._waiting: list[tantivy.Document] = []
        self._committed = None if is_new else size
        self._committed_at = time.monotonic()

    def take(self, record: Record, version: Version, position: int) -> None:
        """Index a new record while it is being written. The tape must commit before the next `follow`."""
        self._add(record, [version.source], position, retired=False)

    def follow(self, taken: bool = False) -> None:
        """Take in every committed entry. With `taken`, the new records have been through `take` already."""
        for entry in self._tape.version_entries(self.size, self._tape.size()):
            with _plain_errors(), suppress(Damaged):
                self._replay(entry, taken)
            self.size = entry + 1
        if time.monotonic() - self._committed_at > LOCK.ingest.index_commit_seconds:
            self.commit()

    def commit(self) -> None:
        if self._committed != self.size:
            with _plain_errors():
                writer = self._open_writer()
                writer.delete_documents_by_query(BOOKMARK)
                writer.add_document(tantivy.Document(is_bookmark=True, bookmark=bookmark_of(self._tape, self.size)))
                writer.commit()
            self._committed, self._committed_at = self.size, time.monotonic()

    def close(self) -> None:
        if self._writer is not None:
            with _plain_errors():
                self._writer.wait_merging_threads()

    def _open_writer(self) -> tantivy.IndexWriter:
        """The writer, once it has every document made so far: what is deleted next may be among them."""
        self._writer = self._writer or self._index.writer()
        for document in self._waiting:
            self._writer.add_document(document)
        self._waiting.clear()
        return self._writer

    def _replay(self, entry: int, taken: bool) -> None:
        """Index each record that a version brought into its file or took out of it."""
        tape, size = self._tape, entry + 1
        before = tape.latest(tape.version(entry).path, entry)
        former = set() if before is None else set(tape.records_in(before))
        for number in sorted(former.symmetric_difference(tape.records_in(entry))):
            if number < self.size:
                self._open_writer().delete_documents_by_term("record", number)
            elif taken:
                break
            serving = tape.serving(number, size)
            places = serving or [tape.last_placement(number, size)]
            with suppress(Damaged):  # `audit` names it, and it must not keep the rest from being searched
                sources = [tape.version(place.version).source for place in places]
                self._add(tape.record(number), sources, places[0].position, retired=not serving)

    def _add(self, record: Record, sources: list[str], position: int, retired: bool) -> None:
        source, *copies = sources
        context = "\n".join([context_of(record.label, source), *(PurePosixPath(each).stem for each in copies)])
        for ordinal, (start, end, heading) in enumerate(cut_passages(record)):
            document = tantivy.Document()
            document.add_text("text", words.spaced(f"{context}\n{heading}\n{record.text[start:end]}"))
            document.add_integer("record", record.entry)
            document.add_integer("key", record.entry * ORDINALS + ordinal)
            document.add_integer("characters", end - start)
            if retired:
                document.add_boolean("retired", True)
            if ordinal == 0:
                for title in _titles(record.label, source, opens_file=position == 0):
                    document.add_text("title", title)
            self._waiting.append(document)
        if len(self._waiting) >= _BURST:
            with _plain_errors():
                self._open_writer()


def _titles(label: Label, source: str, opens_file: bool) -> Iterator[str]:
    """The names by which other text can point here."""
    if label.title and (opens_file or (label.extracted and label.page is None and label.thread is None)):
        yield words.title_key(label.title)
    if opens_file:
        yield words.title_key(PurePosixPath(source).stem)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # tantivy raises nothing more specific
        raise StorageError(f"The search index cannot be written: {error}") from error
