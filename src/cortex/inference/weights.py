"""Weights on disk: the safetensors that a model comes as, and the packs that are made from them once."""

import hashlib
import json
import math
import mmap
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortex import progress
from cortex.errors import ModelError
from cortex.folders import make_private, user_folder
from cortex.inference.kernels.compiling import source_digest
from cortex.inference.kernels.int8 import aligned_floats
from cortex.inference.kernels.target import TARGET

Arrays = dict[str, NDArray[Any]]
Builder = Callable[[], Iterable[tuple[str, NDArray[Any]]]]

SAMPLE = 256

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_ENDING = b"cortex pack"
_LAYOUT = 2  # part of a pack's name, so that one in an older layout is not taken for a damaged one
_SUMMED_AT_ONCE = 2**24  # bytes


class Checkpoint:
    """The tensors of one or more safetensors files, as float32."""

    def __init__(self, *paths: Path) -> None:
        from safetensors import SafetensorError, safe_open

        self._folder = paths[0].parent
        self._entries: dict[str, tuple[Path, dict[str, Any], NDArray[np.uint8]]] = {}
        for path in paths:
            # The library checks the file, but cannot hand bfloat16 to numpy, so tensors are read from a mapping.
            try:
                safe_open(path, "np")
            except (SafetensorError, OSError) as error:
                raise ModelError(
                    f"{path.resolve()} is damaged ({error}). Delete it and fetch the model again."
                ) from error
            content = np.memmap(path, mode="r").view(np.ndarray)
            header_end = 8 + int.from_bytes(content[:8].tobytes(), "little")
            header = json.loads(content[8:header_end].tobytes())
            self._entries |= {name: (path, entry, content[header_end:]) for name, entry in header.items()}

    def read(self, name: str, *shape: int) -> NDArray[np.float32]:
        if name not in self or tuple(self._entries[name][1]["shape"]) != shape:
            raise ModelError(f"{self._folder} has no tensor {name} of shape {shape}, which its config.json calls for.")
        path, entry, data = self._entries[name]
        if entry["dtype"] not in _STORED_AS:
            raise ModelError(f"{path} holds {name} as {entry['dtype']}. Use the model's unquantised weights.")
        values = data[slice(*entry["data_offsets"])].view(_STORED_AS[entry["dtype"]]).reshape(shape)
        if entry["dtype"] == "BF16":
            values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        if not np.isfinite(values).all():
            raise ModelError(f"{path} holds values in {name} that are not finite. Fetch the model again.")
        return values.astype(np.float32, copy=not values.flags.writeable)

    def __contains__(self, name: str) -> bool:
        return name in self._entries


def fingerprint(samples: dict[str, NDArray[np.float32]]) -> str:
    """Tells one model from another, by the first SAMPLE values of each of its parameters."""
    return hashlib.sha256(b"".join(samples[name].tobytes() for name in sorted(samples))).hexdigest()[:16]


def cached_pack(sources: Sequence[Path], build: Builder) -> Arrays:
    """The arrays that `build` makes from `sources`, memory-mapped from the cache and built only if need be.

    An array too large to build at once may come in consecutive parts of one name, which join along the first axis.
    The file's name covers the sources' sizes and times, the instruction set and the code that packs.
    """
    stamps = [(str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ino) for path in sources]
    family = f"{_digest(str(sources[0].parent))}-{TARGET.name}"
    path = user_folder("cache") / "packs" / f"{family}-{_digest([stamps, source_digest(build), _LAYOUT])}.pack"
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


def joined(parts: Iterable[tuple[str, NDArray[Any]]]) -> Arrays:
    """What a pack of these parts would hold, kept in memory."""
    arrays = {}
    for name, group in groupby(parts, key=lambda part: part[0]):
        pieces = [array for _, array in group]
        space = aligned_floats(sum(piece.nbytes for piece in pieces) // 4 + 1).view(pieces[0].dtype)
        shape = sum(map(len, pieces)), *pieces[0].shape[1:]
        arrays[name] = np.concatenate(pieces, out=space[: math.prod(shape)].reshape(shape))
    return arrays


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
