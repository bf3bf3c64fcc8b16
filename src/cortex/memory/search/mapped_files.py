"""The index files that this process keeps open between questions. Windows can neither rename nor delete those."""

import gc
import os
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

Cached = TypeVar("Cached")

_BLOCKS_DELETION = os.name == "nt"

holders: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()
"""Each object that keeps such files, with the function that makes it let go."""


def holds_files(cached: Cached) -> Cached:
    """Marks an lru_cache whose keys or values keep files open."""
    holders[cached] = lambda cache: cache.cache_clear()
    return cached


def unmap_all() -> None:
    """Call this before deleting an index. Whatever is needed again is opened again."""
    if _BLOCKS_DELETION:
        for holder, let_go in list(holders.items()):
            let_go(holder)
        gc.collect()  # a finished question's objects refer to each other, and to the files
