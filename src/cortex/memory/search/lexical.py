"""The BM25 index, on tantivy. It follows the tape, and is rebuilt from it whenever it cannot be trusted."""

import calendar
import re
import shutil
from pathlib import Path

import tantivy
from tantivy import Query

from cortex import progress
from cortex.folders import make_private
from cortex.memory.ingest import Cut, Passage
from cortex.memory.lock import LOCK
from cortex.memory.search import checksums, mapped_files
from cortex.memory.tape import Label, Tape
from cortex.memory.text import analyzer

# Raise this when the schema, the analyzer or the cutting of passages changes: the index is then rebuilt.
_LAYOUT = f"2 {vars(LOCK.passages)}"
ORDINALS = 256  # a passage's key is its record's entry times this, plus its place in the record
_DATE = re.compile(r"(\d{4})-(\d\d)(?:-0?(\d+))?")
_MONTHS = list(calendar.month_name)

SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("text", tokenizer_name="words", index_option="freq")
    .add_text_field("title", tokenizer_name="raw", index_option="basic")
    .add_integer_field("record", indexed=True)
    .add_integer_field("key", fast=True)
    .add_integer_field("characters", fast=True)
    .add_integer_field("cut", fast=True)
    .add_text_field("shelves", tokenizer_name="whitespace", index_option="basic")
    .add_boolean_field("retired", indexed=True)
    # One extra document says how much of the tape is indexed, so that this commits together with the passages.
    .add_boolean_field("is_bookmark", indexed=True)
    .add_text_field("bookmark", stored=True, tokenizer_name="raw", index_option="basic")
    .build()
)
BOOKMARK = Query.term_query(SCHEMA, "is_bookmark", True, "basic")


class LexicalIndex:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._opened: tuple[object, tantivy.Searcher | None, int] = (None, None, 0)
        mapped_files.holders[self] = LexicalIndex.unmap

    def current(self, tape: Tape) -> tuple[tantivy.Searcher | None, int]:
        """The newest commit's searcher and how many of the tape's entries it covers, if it belongs to this tape."""
        try:
            commit = (self.folder / "meta.json").read_bytes()
            if (commit, tape.file_stamp) != self._opened[0]:
                if not checksums.is_sound(self.folder, commit):
                    progress.note("The search index is damaged. Rebuilding it from the tape.")
                    self._opened = (commit, tape.file_stamp), None, 0
                    return None, 0
                searcher = self._open().searcher()
                [(_, address)] = searcher.search(BOOKMARK, 1).hits
                bookmark = searcher.doc(address)["bookmark"][0]
                size = int(bookmark.split()[0])
                if size > tape.size() or bookmark != bookmark_of(tape, size):
                    return None, 0
                self._opened = (commit, tape.file_stamp), searcher, size
        except BaseException as error:
            if not (isinstance(error, OSError) or is_from_tantivy(error)):
                raise
            return None, 0
        return self._opened[1:]

    def unmap(self) -> None:
        self._opened = (None, None, 0)

    def discard(self) -> None:
        """Only the holder of the tape's write lock may call this, or `writer`."""
        self.unmap()
        mapped_files.unmap_all()
        shutil.rmtree(self.folder, ignore_errors=True)

    def writer(self, heap_bytes: int, analyzer: tantivy.TextAnalyzer = analyzer.ANALYZER) -> tantivy.IndexWriter:
        make_private(self.folder)
        writer = self._open(analyzer).writer(heap_bytes, LOCK.ingest.index_threads)
        writer.garbage_collect_files()  # a killed commit leaves a file whose name the next one needs
        return writer

    def _open(self, analyzer: tantivy.TextAnalyzer = analyzer.ANALYZER) -> tantivy.Index:
        index = tantivy.Index(SCHEMA, str(self.folder))
        index.config_reader("manual")
        index.register_tokenizer("words", analyzer)
        return index


def is_from_tantivy(error: BaseException) -> bool:
    """A Rust panic on corrupt bytes arrives as a BaseException that no module exports."""
    return isinstance(error, ValueError) or type(error).__name__ == "PanicException"


def context_of(label: Label, source: str) -> str:
    """What a passage is about without saying so: its file's name, its title, its author and its date."""
    date = label.time and _DATE.match(label.time)
    when = f"{date[3] or ''} {_MONTHS[int(date[2])]} {date[1]}" if date else label.time
    return "\n".join(filter(None, (source.rpartition(".")[0] or source, label.title, label.part, label.author, when)))


def with_context(passage: Passage, text: str) -> str:
    """Some of a passage's text under its context and its heading. Blank lines keep names from running together."""
    return f"{context_of(passage.label, passage.source)}\n\n{passage.heading}\n\n{text}"


def packed(cut: Cut, text: str, retired: bool) -> int:
    """A passage's place and its heading's in one number, so that a hit is read without cutting its whole record."""
    start, end, heading = cut
    found = text.rfind(heading, 0, end) if heading else 0
    return start << 39 | end << 24 | found << 9 | len(heading) << 1 | retired


def unpacked(number: int, text: str) -> Cut:
    found = number >> 9 & 0x7FFF
    return Cut(number >> 39, number >> 24 & 0x7FFF, text[found : found + (number >> 1 & 0xFF)])


def is_retired(number: int) -> bool:
    return bool(number & 1)


def bookmark_of(tape: Tape, size: int) -> str:
    return f"{size} {tape.root(size).hex()} {_LAYOUT}"
