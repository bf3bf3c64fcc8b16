"""Keeps the BM25 index in step with the tape."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import tantivy

from cortex import progress
from cortex.errors import StorageError
from cortex.memory.index import words
from cortex.memory.index.lexical import BOOKMARK, ORDINALS, LexicalIndex, bookmark_of, context_of
from cortex.memory.ingest import cut_passages
from cortex.memory.lock import LOCK
from cortex.memory.tape import Damaged, Erased, Label, Record, Tape, Version

# Each version, the one that it replaces, and the oldest record that it holds.
_VERSIONS_FROM = """
    SELECT entry, (SELECT max(entry) FROM versions WHERE path = v.path AND entry < v.entry),
           (SELECT min(record) FROM placements WHERE version = v.entry)
    FROM versions v WHERE entry >= :start ORDER BY entry LIMIT 1000"""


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
        self._feed = _Feed(index)
        self._committed = None if is_new else size
        self._named_damage = False
        self._started_at = self._committed_at = time.monotonic()

    def take(self, record: Record, version: Version, position: int) -> None:
        """Index a new record while it is being written. The tape must commit before the next `follow`."""
        self._add(record, [version.source], position, retired=False)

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
                sources = [tape.version(place.version).source for place in places]
                self._add(tape.record(number), sources, places[0].position, retired=not serving)
            except Damaged as error:  # it must not keep the rest from being searched
                if not (self._named_damage or isinstance(error, Erased)):
                    self._named_damage = True
                    progress.note(str(error))
        self.size = size

    def _add(self, record: Record, sources: list[str], position: int, retired: bool) -> None:
        context = words.spaced("\n".join([context_of(record.label, sources[0]), *map(_stem, sources[1:])]))
        for ordinal, (start, end, heading) in enumerate(cut_passages(record)):
            document = tantivy.Document()
            document.add_integer("record", record.entry)
            document.add_integer("key", record.entry * ORDINALS + ordinal)
            document.add_integer("characters", end - start)
            if retired:
                document.add_boolean("retired", True)
            if ordinal == 0:
                for title in _titles(record.label, sources[0], opens_file=position == 0):
                    document.add_text("title", title)
            self._feed.add(document, f"{context}\n{words.spaced(heading)}\n{words.spaced(record.text[start:end])}")


class _Feed:
    """Hands tantivy its work in bursts, in order. It holds back until it knows whether the job is a large one."""

    def __init__(self, index: LexicalIndex) -> None:
        self._index = index
        self._writer: tantivy.IndexWriter | None = None
        self._analyse: Callable[[list[str]], list[str]] = list
        self._steps: list[tantivy.Document | int] = []  # a passage to add, or a record whose passages to delete
        self._texts: list[str] = []
        self._room: int = LOCK.batches.compiled_from_bytes

    def add(self, passage: tantivy.Document, text: str) -> None:
        self._steps.append(passage)
        self._texts.append(text)
        self._room -= len(text) + LOCK.batches.overhead_bytes
        if self._room < 0:
            with _plain_errors():
                self._hand_over(is_large=True)

    def delete(self, record: int) -> None:
        self._steps.append(record)

    def commit(self, bookmark: str) -> None:
        with _plain_errors():
            writer = self._hand_over(is_large=False)
            writer.delete_documents_by_query(BOOKMARK)
            writer.add_document(tantivy.Document(is_bookmark=True, bookmark=bookmark))
            writer.commit()

    def close(self) -> None:
        if self._writer is not None:
            with _plain_errors():
                self._writer.wait_merging_threads()

    def _hand_over(self, is_large: bool) -> tantivy.IndexWriter:
        if self._writer is None:
            self._writer = self._writer_of_terms() if is_large else self._index.writer()
        writer, texts = self._writer, iter(self._analyse(self._texts))
        for step in self._steps:
            if isinstance(step, int):
                writer.delete_documents_by_term("record", step)
            else:
                step.add_text("text", next(texts))
                writer.add_document(step)
        self._steps, self._texts, self._room = [], [], LOCK.batches.passage_characters
        return writer

    def _writer_of_terms(self) -> tantivy.IndexWriter:
        from cortex.memory.index.vocabulary import Vocabulary

        self._analyse = Vocabulary().analyse
        return self._index.writer(tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace()).build())


def _titles(label: Label, source: str, opens_file: bool) -> Iterator[str]:
    """The names by which other text can point here."""
    if label.title and (opens_file or (label.extracted and label.page is None and label.thread is None)):
        yield words.title_key(label.title)
    if opens_file:
        yield words.title_key(_stem(source))


def _stem(source: str) -> str:
    """A file's name without its folder and its extension. pathlib takes as long over it as indexing a short file."""
    name = source.rpartition("/")[2]
    stem, _, suffix = name.rpartition(".")
    return stem if stem and suffix else name


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # tantivy raises nothing more specific
        raise StorageError(f"The search index cannot be written: {error}") from error
