"""Audits the indexes. Each is made from the tape, so a damaged one is simply made again."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from cortex import progress
from cortex.memory.search import checksums, mapped_files
from cortex.memory.search.corpus import Corpus
from cortex.memory.search.lexical import LexicalIndex

Lock = Callable[[], AbstractContextManager[None]]


def mend(index: LexicalIndex, corpus: Callable[[], Corpus], writing: Lock, consolidating: Lock) -> Iterator[str]:
    """Yield the name of each index that was damaged. `corpus` brings the search index up to date.

    One that another process is changing can look damaged, so a second look, under its lock, decides.
    """
    if not os.access(index.folder.parent, os.W_OK):
        return
    if not _is_sound(index.folder):
        with writing():
            if is_damaged := not _is_sound(index.folder):
                index.discard()
        if is_damaged:
            corpus()
            yield "search index"
    if (folder := index.folder.with_name("map")).exists():
        from cortex.memory.map import store as mapping

        if not mapping.is_sound(corpus()):
            with consolidating():
                if not mapping.is_sound(corpus()):
                    mapped_files.unmap_all()
                    shutil.rmtree(folder)
                    mapping.update(corpus(), may_repartition=False)
                    yield "map"
    if (folder := index.folder.with_name("chronicle")).exists():
        from cortex.memory.chronicle import store as chronicle

        if not any(chronicle.is_sound(corpus()) for _ in range(2)):  # it takes its own lock, which an erasure does not
            shutil.rmtree(folder)
            chronicle.update(corpus())
            yield "timeline"


def _is_sound(folder: Path) -> bool:
    """True if there is no search index, or a writer has just merged it."""
    manifest = folder / "meta.json"
    with progress.task("Checking the search index"), suppress(FileNotFoundError):
        commit = manifest.read_bytes()
        with suppress(FileNotFoundError):
            return checksums.is_sound(folder, commit, thorough=True)
        return manifest.read_bytes() != commit
    return True
