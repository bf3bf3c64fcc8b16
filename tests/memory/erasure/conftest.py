import re
from contextlib import closing, suppress

import pytest
import tantivy
import zstandard

from cortex.memory.tape import open_sqlite
from cortex.memory.text.analyzer import terms


def decoded(file):
    """A file's bytes, each value of each table if it is a database, and every zstd frame in any of those."""
    found = [file.read_bytes()]
    if found[0].startswith(b"SQLite format 3"):
        with closing(open_sqlite(file, read_only=True)) as sql:
            for (table,) in sql.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                values = (value for row in sql.execute(f"SELECT * FROM {table}") for value in row)
                found += (each if isinstance(each, bytes) else str(each).encode() for each in values)
    for content in found[:]:
        for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), content):
            with suppress(zstandard.ZstdError):
                found.append(zstandard.ZstdDecompressor().decompressobj().decompress(content[frame.start() :]))
    return found


@pytest.fixture
def traces(home):
    """The files of a memory, and of the disposable ones, in which a word or some bytes can be found."""

    def traces(memory, sought):
        folders = memory.folder, (home / "cache").resolve() / "memories"
        needle = sought if isinstance(sought, bytes) else sought.encode()
        found = set()
        for file in (file for folder in folders for file in folder.rglob("*") if file.is_file()):
            if any(needle.lower() in content.lower() for content in decoded(file)):
                found.add(file.name)
            if file.name == "meta.json" and isinstance(sought, str):
                # Unlike a search, this counts a deleted document until its segment is rewritten.
                searcher = tantivy.Index.open(str(file.parent)).searcher()
                if all(searcher.doc_freq("text", term) for term in terms(sought)):
                    found.add("terms")
        return found

    return traces
