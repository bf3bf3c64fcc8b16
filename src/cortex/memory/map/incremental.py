"""Lets a small write join an existing map at once. A large one is left for `consolidate`."""

from cortex import progress
from cortex.errors import CortexError
from cortex.memory.lock import LOCK
from cortex.memory.search.corpus import Corpus

_TUNED = LOCK.tower


def join_if_small(corpus: Corpus) -> None:
    """The caller holds the consolidation lock. The write itself is done, so a failure here must not look like its."""
    tape, start, end = corpus.view.tape, corpus.mapped_size(), corpus.view.size
    if start is None or start >= end or tape.text_bytes(start, end, _TUNED.joined_bytes) > _TUNED.joined_bytes:
        return
    if len(tape.service_changes(start, end)) > _TUNED.joined_records:
        return
    from cortex.memory.map.store import stored, update

    try:
        if stored(corpus):
            update(corpus, may_repartition=False)
    except (CortexError, OSError) as error:
        progress.note(f"The text is stored and searchable, but could not be put on the map: {error}")
