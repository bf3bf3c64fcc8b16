"""Throw-away memories in the cache folder, for questions about files that the user has not added."""

import json
import os
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from cortex.errors import StorageError
from cortex.folders import make_private, user_folder
from cortex.memory.arguments import Pathish
from cortex.memory.encryption import uses_encryption
from cortex.memory.ingest import Added, locate, on_disk, path_key
from cortex.memory.lock import LOCK
from cortex.memory.memory import Memory
from cortex.settings import Settings, load_settings

_MANIFEST = "sources.jsonl"  # a summary, then each file's size and time


@dataclass(frozen=True)
class CachedMemory:
    folder: str
    paths: list[str]
    text_bytes: int
    expires: str


def disposable_memory(*paths: Pathish, settings: Settings | None = None) -> Memory:
    """It is deleted on closing. Only one that was slow to make is kept for the next question about the same paths."""
    return _Disposable(*paths, settings=_unlimited(settings or load_settings()))


def cached_memories(settings: Settings | None = None, *, check_files: bool = True) -> list[CachedMemory]:
    """The disposable memories that are kept, once those that are old, outdated or left by a kill have been deleted.

    Without `check_files`, it is enough that the paths which the user named still exist.
    """
    most, kept = (settings or load_settings()).memory.cached_memories, list[CachedMemory]()
    if not _cache().is_dir():
        return kept
    with _turn():
        folders = [(_as_kept(each, check_files), each) for each in _cache().iterdir() if not _is_in_use(each)]
        kept = sorted(filter(None, (cached for cached, _ in folders)), key=lambda each: each.expires)[::-1][:most]
        for cached, folder in folders:
            if cached not in kept:
                shutil.rmtree(folder, ignore_errors=True)
    return kept


class _Disposable(Memory):
    """It works under a name of its own, which it locks, so two questions at once never share a folder."""

    def __new__(cls, *paths: Pathish, settings: Settings) -> "_Disposable":
        return object.__new__(cls)

    def __init__(self, *paths: Pathish, settings: Settings) -> None:
        self._paths = sorted(map(path_key, locate(paths)))
        self._kept_as = make_private(_cache()) / sha256("\0".join(self._paths).encode()).hexdigest()[:24]
        folder, is_private = _cache() / secrets.token_hex(16), uses_encryption(settings)
        self._marks: dict[str, list[int]] = {}
        cached_memories(settings)
        with _turn():
            self._is_slow = not is_private and self._kept_as.exists()
            if self._is_slow:
                self._kept_as.rename(folder)
                (folder / _MANIFEST).unlink(missing_ok=True)
            self._in_use = _lock_of(make_private(folder))
            self._in_use.acquire()
        # A user of encryption gets a passphrase that nobody keeps, so a kill leaves nothing readable.
        super().__init__(folder, settings=settings, passphrase=secrets.token_hex() if is_private else None)

    def add(self, *paths: Pathish, scope: str | None = None) -> Added:
        started = time.monotonic()
        added = super().add(*paths, scope=scope)
        self._is_slow |= time.monotonic() - started > LOCK.disposable.slow_seconds
        self._marks = {each: _mark(each) for each in self._tape.served(self._tape.size())} if self._is_slow else {}
        return added

    def close(self) -> None:
        if not self._in_use.is_locked:
            return
        manifest = None
        with suppress(StorageError, OSError):
            manifest = self._manifest()
        super().close()
        with _turn():
            self._in_use.release()
            with suppress(OSError):  # an erasure has deleted it, or another question has left its own in that place
                if manifest:
                    (self.folder / _MANIFEST).write_text(manifest, encoding="ascii")
                    self.folder.rename(self._kept_as)
            shutil.rmtree(self.folder, ignore_errors=True)

    def _manifest(self) -> str | None:
        """None unless it is worth keeping, and holds nothing but what its files hold now."""
        if self._storage.encrypted or not self._marks:
            return None
        text_bytes = self._tape.holdings(size := self._tape.size()).text_bytes
        if text_bytes < LOCK.disposable.least_bytes or len(self._marks) < len([*self._tape.version_entries(0, size)]):
            return None
        return f"{json.dumps([self._paths, text_bytes])}\n{json.dumps(self._marks)}\n"


def _as_kept(folder: Path, check_files: bool) -> CachedMemory | None:
    with suppress(OSError, ValueError), (folder / _MANIFEST).open("rb") as manifest:
        expires = os.fstat(manifest.fileno()).st_mtime + LOCK.disposable.keep_hours * 3600
        paths, text_bytes = json.loads(manifest.readline())
        marks = json.loads(manifest.readline()) if check_files else {}
        if time.time() < expires and all(map(_mark, paths)) and all(_mark(each) == marks[each] for each in marks):
            return CachedMemory(str(folder), paths, text_bytes, datetime.fromtimestamp(expires, UTC).isoformat())
    return None


def _mark(path: str) -> list[int]:
    """Empty if it is gone."""
    with suppress(OSError):
        status = on_disk(path).stat()
        return [status.st_size, status.st_mtime_ns]
    return []


def _is_in_use(folder: Path) -> bool:
    try:
        with _lock_of(folder).acquire(timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder / "use.lock", mode=0o600, thread_local=False)


def _turn() -> FileLock:
    return FileLock(_cache().with_suffix(".lock"), mode=0o600)


def _cache() -> Path:
    return user_folder("cache") / "memories"


def _unlimited(settings: Settings) -> Settings:
    """It holds only what the caller has named."""
    return settings.model_copy(update={"memory": settings.memory.model_copy(update={"scopes": None})})
