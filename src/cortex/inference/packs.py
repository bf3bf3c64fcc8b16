"""Packs: arrays that are made once from a model's files, and then memory-mapped from the cache."""

import hashlib
import json
import mmap
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex import progress
from cortex.errors import ModelError
from cortex.folders import make_private, user_folder

Arrays = dict[str, NDArray[Any]]
Parts = Iterable[tuple[str, NDArray[Any]]]
Builder = Callable[[], Parts]

INT4_PREFIX = "int4-"  # of the kind of a pack with 4-bit weights
_ENDING = b"cortex pack"
_LAYOUT = 2  # part of a pack's name, so that one in an older layout is not taken for a damaged one
_SUMMED_AT_ONCE = 2**24  # bytes


class Origin(NamedTuple):
    """What a pack is made from."""

    place: str  # a folder, a file or a model's name
    stamp: object  # any JSON that changes when the content does

    @classmethod
    def of(cls, sources: Sequence[Path], place: str | None = None) -> "Origin":
        stamps = [
            (str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ino) for path in sources
        ]
        return cls(place or str(sources[0].parent), stamps)


class Entry(NamedTuple):
    """All that the cache holds for one place."""

    key: str
    place: str | None  # earlier releases did not record it
    packs: list[Path]
    downloads: list[Path]


def cached_arrays(sources: Sequence[Path], build: Builder, kind: str, version: str) -> Arrays:
    """The arrays that `build` makes from `sources`, which count as changed when their sizes or times do."""
    return open_or_build(Origin.of(sources), lambda downloads: build(), kind, version)


def open_or_build(origin: Origin, build: Callable[[Path], Parts], kind: str, version: str) -> Arrays:
    """The arrays that `build` makes, memory-mapped from the cache and built only if need be.

    An array too large to build at once may come in consecutive parts of one name, which join along the first axis.
    A place has one pack of each `kind`, which is replaced when `version` or the origin's stamp changes.
    `build` is given a folder for its downloads, which is deleted once the pack is whole.
    """
    path = _path(origin, kind, version)
    key, family = path.name.partition("-")[0], path.name.rpartition("-")[0]
    downloads = path.with_name(f"{family}.downloads")
    if not downloads.is_dir() and (arrays := _open(path)):
        return arrays
    from filelock import FileLock

    try:
        with FileLock(make_private(path.parent) / f"{family}.lock"):
            if not (arrays := _open(path)):  # another process may have built it while we waited
                if path.exists():
                    progress.note("A packed model in the cache is damaged, and is being made again.")
                for stale in path.parent.glob(f"{family}-*"):
                    with suppress(PermissionError):  # Windows keeps a file that is still mapped
                        stale.unlink()
                path.with_name(f"{key}.place").write_bytes(os.fsencode(origin.place))
                _write(path, build(downloads))
                arrays = _open(path)
            shutil.rmtree(downloads, ignore_errors=True)
            return arrays
    except OSError as error:
        raise ModelError(
            f"Could not keep the packed model in {path.parent} ({error.strerror}). "
            "Free some space, or set CORTEX_HOME to a folder that you can write to."
        ) from error


def open_or_build_in(
    downloads: Path, origin: Origin, build: Callable[[Path], Parts], kind: str, version: str
) -> Arrays:
    """A pack that another is made from: the cache's if it has one, or else one that is deleted with the `downloads`."""
    cached = _path(origin, kind, version)
    temporary = downloads / cached.name
    if arrays := _open(cached) or _open(temporary):
        return arrays
    make_private(downloads)
    _write(temporary, build(downloads))
    return _open(temporary)


def is_int4(pack: Path) -> bool:
    return pack.name.partition("-")[2].startswith(INT4_PREFIX)


def entries(likely_places: Iterable[str] = ()) -> Iterator[Entry]:
    """`likely_places` are tried for the packs that have no record of theirs."""
    folder = _folder()
    places = {_digest(place): place for place in likely_places}
    places |= {record.stem: os.fsdecode(record.read_bytes()) for record in folder.glob("*.place")}
    for key in sorted({path.name.partition("-")[0] for path in folder.glob("*-*")}):
        packs = [path for path in folder.glob(f"{key}-*") if path.suffix in (".pack", ".partial")]
        downloads = [path for path in folder.glob(f"{key}-*.downloads/models--*/**/*") if path.is_file()]
        downloads += folder.glob(f"{key}-*.downloads/{key}-*")
        if packs or downloads:
            yield Entry(key, places.get(key), packs, downloads)


def packed_places() -> list[str]:
    return [entry.place for entry in entries() if entry.place and entry.packs]


def remove(key: str, name: str) -> None:
    """Delete an entry. Its lock files stay, since another process may be about to wait on one."""
    from filelock import FileLock, Timeout

    try:
        with ExitStack() as locks:
            for lock in _folder().glob(f"{key}-*.lock"):
                locks.enter_context(FileLock(lock, timeout=0))
            for path in [*_folder().glob(f"{key}-*"), *_folder().glob(f"{key}.place")]:
                if path.suffix == ".downloads":
                    shutil.rmtree(path)
                elif path.suffix != ".lock":
                    path.unlink()
    except Timeout:
        raise ModelError(f"Another process is fetching or packing {name}. Stop it, or wait until it is done.") from None
    except OSError as error:
        raise ModelError(f"Could not remove {name} ({error.strerror}). Stop any process that is using it.") from error


def _folder() -> Path:
    return user_folder("cache") / "packs"


def _path(origin: Origin, kind: str, version: str) -> Path:
    return _folder() / f"{_digest(origin.place)}-{kind}-{_digest([origin.stamp, version, _LAYOUT])}.pack"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _write(path: Path, arrays: Parts) -> None:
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
            if sys.platform == "linux":  # written pages are small, and are read back as huge ones
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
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
        if sys.platform == "linux":
            with suppress(OSError):  # where the kernel has huge pages, they save page faults and TLB misses
                content.madvise(mmap.MADV_HUGEPAGE)
        end = len(content) - len(_ENDING) - 8
        if content[end:] != _checksum(content, end) + _ENDING:
            return {}
        index = json.loads(content[content.rfind(b"\n", 0, end) : end])
        return {name: np.ndarray(shape, kind, content, offset) for name, (shape, kind, offset) in index.items()}
    except (OSError, ValueError, TypeError):
        return {}
