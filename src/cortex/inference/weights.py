"""Weights on disk: the safetensors that a model comes as, and their packs for the kernels."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortex.errors import ModelError
from cortex.inference.kernels.compiling import source_digest
from cortex.inference.kernels.int8 import aligned_floats
from cortex.inference.kernels.target import TARGET
from cortex.inference.packs import Arrays, Builder, cached_arrays

SAMPLE = 256

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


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
        self._entries.pop("__metadata__", None)
        self.shapes = {name: tuple(entry["shape"]) for name, (_, entry, _) in self._entries.items()}

    def read(self, name: str, *shape: int) -> NDArray[np.float32]:
        if self.shapes.get(name) != shape:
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
    """Weights in the kernels' layout, which depends on the instruction set and on the code that packs."""
    return cached_arrays(sources, build, TARGET.name, source_digest(build))


def joined(parts: Iterable[tuple[str, NDArray[Any]]]) -> Arrays:
    """What a pack of these parts would hold, kept in memory."""
    arrays = {}
    for name, group in groupby(parts, key=lambda part: part[0]):
        pieces = [array for _, array in group]
        space = aligned_floats(sum(piece.nbytes for piece in pieces) // 8 * 2 + 2).view(pieces[0].dtype)
        shape = sum(map(len, pieces)), *pieces[0].shape[1:]
        arrays[name] = np.concatenate(pieces, out=space[: math.prod(shape)].reshape(shape))
    return arrays
