"""Packs: arrays that are made once from a model's files, and then memory-mapped from the cache."""

import hashlib
import json
import mmap
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortex import progress
from cortex.errors import ModelError
from cortex.folders import make_private, user_folder

Arrays = dict[str, NDArray[Any]]
Builder = Callable[[], Iterable[tuple[str, NDArray[Any]]]]

_ENDING = b"cortex pack"
_LAYOUT = 2  # part of a pack's name, so that one in an older layout is not taken for a damaged one
_SUMMED_AT_ONCE = 2**24  # bytes


def cached_arrays(sources: Sequence[Path], build: Builder, kind: str, version: str) -> Arrays:
    """The arrays that `build` makes from `sources`, memory-mapped from the cache and built only if need be.

    An array too large to build at once may come in consecutive parts of one name, which join along the first axis.
    A model has one pack of each `kind`, which is replaced when `version` or the sources' sizes or times change.
    """
    stamps = [(str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ino) for path in sources]
    family = f"{_digest(str(sources[0].parent))}-{kind}"
    path = user_folder("cache") / "packs" / f"{family}-{_digest([stamps, version, _LAYOUT])}.pack"
    if arrays := _open(path):
        return arrays
    from filelock import FileLock

    try:
        with FileLock(make_private(path.parent) / f"{family}.lock"):
            if arrays := _open(path):  # another process built it while we waited
                return arrays
            if path.exists():
                progress.note("A packed model in the cache is damaged, and is being made again.")
            for stale in path.parent.glob(f"{family}-*"):
                with suppress(PermissionError):  # Windows keeps a file that is still mapped
                    stale.unlink()
            _write(path, build())
            return _open(path)
    except OSError as error:
        raise ModelError(
            f"Could not keep the packed model in {path.parent} ({error.strerror}). "
            "Free some space, or set CORTEX_HOME to a folder that you can write to."
        ) from error


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _write(path: Path, arrays: Iterable[tuple[str, NDArray[Any]]]) -> None:
    """Arrays, each on a cache line, then their index and a checksum of both. A file that was cut short has none."""
    partial = path.with_suffix(".partial")
    index: dict[str, tuple[list[int], str, int]] = {}
    try:
        with partial.open("w+b") as file:
            for name, array in arrays:
                if name not in index:
                    file.write(bytes(-file.tell() % 64))
                    index[name] = [0, *array.shape[1:]], array.dtype.str, file.tell()
                index[name][0][0] += len(array)
                file.write(np.ascontiguousarray(array).data)
            file.write(b"\n" + json.dumps(index).encode())
            file.write(b" " * (-file.tell() % 8))
            file.flush()
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                checksum = _checksum(content, len(content))
            file.seek(0, os.SEEK_END)  # on Windows, mapping a file rewinds it
            file.write(checksum + _ENDING)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _checksum(content: mmap.mmap, length: int) -> bytes:
    """A plain sum of words, which any one changed byte alters, and which runs as fast as memory is read."""
    total = 0
    for start in range(0, length, _SUMMED_AT_ONCE):
        count = min(_SUMMED_AT_ONCE, length - start)
        total += int(np.frombuffer(content, "<u8", count // 8, start).sum())
        if hasattr(mmap, "MADV_DONTNEED"):  # most of a table of embeddings is never read again
            content.madvise(mmap.MADV_DONTNEED, start, count)
    return (total % 2**64).to_bytes(8, "little")


def _open(path: Path) -> Arrays:
    """Empty if the pack is missing, incomplete or damaged."""
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        end = len(content) - len(_ENDING) - 8
        if content[end:] != _checksum(content, end) + _ENDING:
            return {}
        index = json.loads(content[content.rfind(b"\n", 0, end) : end])
        return {name: np.ndarray(shape, kind, content, offset) for name, (shape, kind, offset) in index.items()}
    except (OSError, ValueError, TypeError):
        return {}
