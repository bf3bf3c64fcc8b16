"""Hands tantivy its work, in order and in bursts. For a large job, the words are analysed on the way."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

import tantivy

from cortex.errors import StorageError
from cortex.memory.lock import LOCK
from cortex.memory.search.lexical import BOOKMARK, ORDINALS, LexicalIndex, is_retired

if TYPE_CHECKING:
    from cortex.memory.search.vocabulary import Vocabulary

Fields = tuple[int, int, int, int, str, tuple[str, ...]]
"""A passage's record, its place in that, its length, its packed cut, its shelves and its titles."""
Step = Fields | int
"""A passage to add, or a record whose passages to delete."""

_ALREADY_ANALYSED = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace()).build()


class Feed:
    """It holds everything back until it knows whether the job is a large one."""

    def __init__(self, index: LexicalIndex) -> None:
        self._index = index
        self._writer: tantivy.IndexWriter | None = None
        self._vocabulary: Vocabulary | None = None
        self._analyst = ThreadPoolExecutor(1, "cortex-vocabulary")
        self._being_analysed: tuple[list[Step], Future[list[str]]] | None = None
        self._steps: list[Step] = []
        self._texts: list[str] = []
        self._room: int = LOCK.batches.compiled_from_bytes

    def add(self, passage: Fields, text: str) -> None:
        self._steps.append(passage)
        self._texts.append(text)
        self._room -= len(text) + LOCK.batches.overhead_bytes
        if self._room < 0:
            with _plain_errors():
                self._pass_on(self._writer or self._open(is_large=True))

    def delete(self, record: int) -> None:
        self._steps.append(record)

    def commit(self, bookmark: str) -> None:
        with _plain_errors():
            self._pass_on(writer := self._writer or self._open(is_large=False))
            self._collect(writer)
            writer.delete_documents_by_query(BOOKMARK)
            writer.add_document(tantivy.Document(is_bookmark=True, bookmark=bookmark))
            writer.commit()

    def close(self) -> None:
        self._analyst.shutdown()
        if self._writer is not None:
            with _plain_errors():
                self._writer.wait_merging_threads()

    def _open(self, is_large: bool) -> tantivy.IndexWriter:
        if is_large:
            from cortex.memory.search.vocabulary import Vocabulary

            self._vocabulary = Vocabulary()
            self._vocabulary.analyse([])  # if it must be compiled, the user is told on this thread
            self._writer = self._index.writer(LOCK.ingest.large_index_heap_bytes, _ALREADY_ANALYSED)
        else:
            self._writer = self._index.writer(LOCK.ingest.index_heap_bytes)
        return self._writer

    def _pass_on(self, writer: tantivy.IndexWriter) -> None:
        steps, texts = self._steps, self._texts
        self._steps, self._texts, self._room = [], [], LOCK.batches.passage_characters
        if self._vocabulary is None:
            _take(writer, steps, texts)
        else:
            terms = self._analyst.submit(self._vocabulary.analyse, texts)
            self._collect(writer)
            self._being_analysed = steps, terms

    def _collect(self, writer: tantivy.IndexWriter) -> None:
        if self._being_analysed:
            (steps, terms), self._being_analysed = self._being_analysed, None
            _take(writer, steps, terms.result())


def _take(writer: tantivy.IndexWriter, steps: list[Step], texts: list[str]) -> None:
    each_text = iter(texts)
    for step in steps:
        if isinstance(step, int):
            writer.delete_documents_by_term("record", step)
            continue
        record, ordinal, characters, cut, shelves, titles = step
        document = tantivy.Document()
        document.add_text("text", next(each_text))
        document.add_integer("record", record)
        document.add_integer("key", record * ORDINALS + ordinal)
        document.add_integer("characters", characters)
        document.add_integer("cut", cut)
        document.add_text("shelves", shelves)
        if is_retired(cut):
            document.add_boolean("retired", True)
        for title in titles:
            document.add_text("title", title)
        writer.add_document(document)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # tantivy raises nothing more specific
        raise StorageError(f"The search index cannot be written: {error}") from error
