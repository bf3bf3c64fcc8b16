"""A checkpoint's tensors under Llama's names, whichever family or file format they come from."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from cortex.inference.kernels.int8 import Floats
from cortex.inference.llama_config import Architecture
from cortex.inference.weights import SAMPLE, fingerprint

# A model that also reads images keeps its language model one level down: in older files, and in newer ones.
_ROOTS = ("model.", "language_model.model.", "model.language_model.")
_VISION = ("vision_tower.", "multi_modal_projector.")


class Tensors(Protocol):
    """Tensors under the names that transformers gives them."""

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]: ...

    def read(self, name: str, *shape: int) -> Floats: ...


class LlamaTensors:
    """Splits Phi's fused matrices and completes Gemma's norms. It samples what it reads, for the fingerprint."""

    def __init__(self, stored: Tensors, shape: Architecture) -> None:
        self._stored, self._shape = stored, shape
        self._samples: dict[str, Floats] = {}
        self._root = next((root for root in _ROOTS if f"{root}embed_tokens.weight" in stored.shapes), _ROOTS[0])
        keys = shape.kv_heads * shape.head
        fused = {
            "qkv_proj": {"q_proj": shape.heads * shape.head, "k_proj": keys, "v_proj": keys},
            "gate_up_proj": {"gate_proj": shape.inner, "up_proj": shape.inner},
        }
        self._fused = fused if shape.kind == "phi3" else {}

    def __contains__(self, name: str) -> bool:
        return self._stored_name(name) in self._stored.shapes

    def read(self, name: str, *shape: int) -> Floats:
        module = name.split(".")[-2]
        for whole, rows in self._fused.items():
            if module in rows:
                matrix = self._read(name.replace(module, whole), sum(rows.values()), *shape[1:])
                return np.split(matrix, np.cumsum([*rows.values()]))[[*rows].index(module)]
        values = self._read(name, *shape)
        return values + np.float32(1) if self._shape.kind == "gemma3_text" and module.endswith("norm") else values

    def fingerprint(self) -> str:
        """Of what has been read and of the vision encoder, so that it matches the other decoders'."""
        for name, shape in self._stored.shapes.items():
            if name.removeprefix("model.").startswith(_VISION):
                self._samples[name] = self._stored.read(name, *shape).flat[:SAMPLE]
        return fingerprint(self._samples)

    def _stored_name(self, name: str) -> str:
        if name.startswith("model."):
            return self._root + name.removeprefix("model.")
        return nested if (nested := f"language_model.{name}") in self._stored.shapes else name

    def _read(self, name: str, *shape: int) -> Floats:
        values = self._stored.read(stored := self._stored_name(name), *shape)
        self._samples[stored] = values.flat[:SAMPLE]
        return values
