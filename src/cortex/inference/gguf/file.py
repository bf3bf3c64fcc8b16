"""Reads a GGUF file's metadata and tensors, through the gguf package."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import DTypeLike, NDArray

from cortex.errors import ModelError

_LONGEST_ARRAY = 2**22  # in the metadata, where a vocabulary's merges are the longest


class _Reader(gguf.GGUFReader):
    """The library trusts the lengths in a file, so a damaged one could keep it reading until memory runs out."""

    def _get(self, offset: int, dtype: DTypeLike, count: int = 1, override_order: Any = None) -> NDArray[Any]:
        kind = np.dtype(dtype).newbyteorder(override_order or self.byte_order)
        if int(offset) + kind.itemsize * int(count) > len(self.data):
            raise ValueError("it ends too early")
        return np.frombuffer(self.data, kind, int(count), int(offset))

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        if int(raw_type) == gguf.GGUFValueType.ARRAY and self._get(orig_offs + 4, np.uint64)[0] > _LONGEST_ARRAY:
            raise ValueError("an array in its metadata is too long")
        return super()._get_field_parts(orig_offs, raw_type)


class GgufFile:
    """One file, or all the parts of a split one."""

    def __init__(self, name: str, paths: Sequence[Path]) -> None:
        self.name = name
        self.metadata: dict[str, Any] = {}
        self._tensors: dict[str, gguf.ReaderTensor] = {}
        for path in paths:
            self._add(path)
        self.shapes = {key: tuple(tensor.shape.tolist()[::-1]) for key, tensor in self._tensors.items()}

    def read(self, name: str, *shape: int) -> NDArray[np.float32]:
        if self.shapes.get(name) != shape:
            raise ModelError(f"{self.name} has no tensor {name} of shape {shape}, which its metadata calls for.")
        tensor = self._tensors[name]
        try:
            with np.errstate(invalid="ignore", over="ignore"):
                values = gguf.dequantize(tensor.data, tensor.tensor_type)
        except NotImplementedError:
            raise self._unreadable(tensor.tensor_type.name) from None
        if not np.isfinite(values).all():
            raise ModelError(f"{self.name} is damaged: {name} holds values that are not finite. Fetch it again.")
        return values.astype(np.float32, copy=not values.flags.writeable).reshape(shape)

    def _add(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                if file.read(4) != b"GGUF":
                    raise ModelError(f"{self.name} is not a GGUF file: it does not begin with those four letters.")
            reader = _Reader(path)
            self.metadata = {key: field.contents() for key, field in reader.fields.items()} | self.metadata
        except OSError as error:
            raise ModelError(f"Could not read {path} ({error.strerror}).") from error
        except (IndexError, KeyError, OverflowError, RecursionError, ValueError) as error:
            if "GGMLQuantizationType" in str(error):
                raise self._unreadable("a type that is newer than the gguf package") from error
            raise ModelError(f"{self.name} is a damaged GGUF file ({error}). Fetch it again.") from error
        if reader.byte_order != "I":
            raise ModelError(f"{self.name} is a big-endian GGUF file. Fetch the usual, little-endian one.")
        self._tensors |= {tensor.name: tensor for tensor in reader.tensors}

    def _unreadable(self, kind: str) -> ModelError:
        return ModelError(
            f"{self.name} holds weights as {kind}, which Cortex cannot read. "
            "Choose a file in Q8_0, Q6_K, Q5_K, Q4_K, Q4_0 or F16."
        )
