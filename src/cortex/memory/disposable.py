"""Throw-away memories in the cache folder, for questions about files that the user has not added."""

import shutil
import time
from hashlib import sha256
from pathlib import Path

from cortex.folders import make_private, user_folder
from cortex.memory.arguments import Pathish
from cortex.memory.encryption import PassingMemory, uses_encryption
from cortex.memory.ingest import locate, path_key
from cortex.memory.memory import Memory
from cortex.settings import Settings, load_settings

_IN_USE_SECONDS = 3600


def disposable_memory(*paths: Pathish, settings: Settings | None = None) -> Memory:
    """The same paths get the same memory, so a second question reads only what has changed. A user of encryption
    gets a new, encrypted one each time.
    """
    settings = settings or load_settings()
    unlimited = settings.memory.model_copy(update={"scopes": None})  # it holds only what the caller has named
    settings = settings.model_copy(update={"memory": unlimited})
    name = sha256("\0".join(sorted(map(path_key, locate(paths)))).encode()).hexdigest()[:24]
    memories = make_private(user_folder("cache") / "memories")
    if not (is_passing := uses_encryption(settings)):
        make_private(memories / name).touch()
    for stale in sorted(memories.iterdir(), key=_idle_seconds)[settings.memory.cached_memories :]:
        if _idle_seconds(stale) > _IN_USE_SECONDS:
            shutil.rmtree(stale, ignore_errors=True)
    return PassingMemory(memories, settings=settings) if is_passing else Memory(memories / name, settings=settings)


def _idle_seconds(folder: Path) -> float:
    try:
        return time.time() - folder.stat().st_mtime
    except FileNotFoundError:  # another process has just evicted it
        return 0
