"""Audits the indexes. Each is made from the tape, so a damaged one is simply made again."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress

from cortex import progress
from cortex.memory.index import checksums
from cortex.memory.index.corpus import Corpus
from cortex.memory.index.lexical import LexicalIndex

Lock = Callable[[], AbstractContextManager[None]]


def mend(index: LexicalIndex, corpus: Callable[[], Corpus], writing: Lock, consolidating: Lock) -> Iterator[str]:
    """Yield the name of each index that was damaged. `corpus` brings the search index up to date."""
    with progress.task("Checking the indexes"):
        is_sound = True
        with suppress(FileNotFoundError):  # there is none yet, or a writer has just merged it
            is_sound = checksums.is_sound(index.folder, (index.folder / "meta.json").read_bytes(), thorough=True)
    if not is_sound:
        with writing():
            index.discard()
        corpus()
        yield "search index"
    if (folder := index.folder.with_name("map")).exists():
        from cortex.memory.index import map as mapping

        if not mapping.is_sound(corpus()):
            with consolidating():
                shutil.rmtree(folder)
                mapping.update(corpus(), may_repartition=False)
            yield "map"
    if (folder := index.folder.with_name("chronicle")).exists():
        from cortex.memory.index import chronicle

        if not chronicle.is_sound(corpus()):
            shutil.rmtree(folder)
            chronicle.update(corpus())
            yield "timeline"
