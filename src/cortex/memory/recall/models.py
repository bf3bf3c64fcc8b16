"""The small encoders that answering needs, as pinned in cortex.lock. Each loads on first use."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cortex.memory.fences import Oracle, judgement, locate
from cortex.memory.lock import LOCK

if TYPE_CHECKING:
    from cortex.inference import CrossEncoder, SpanModel


class Models:
    def __init__(self, folder: Path | None = None, device: str | None = None) -> None:
        self._folder, self._device = folder, device
        self.oracle = Oracle(folder, device)

    @cached_property
    def reranker(self) -> CrossEncoder:
        from cortex.inference import CrossEncoder  # adding and plain search never pay for numba

        return CrossEncoder.load(*locate(LOCK.models.reranker, self._folder), self._device)

    @cached_property
    def reader(self) -> SpanModel:
        from cortex.inference import SpanModel

        return SpanModel.load(*locate(LOCK.models.reader, self._folder), self._device)

    def reader_basis(self, score: float) -> dict[str, Any]:
        return judgement(LOCK.models.reader, self._folder, score)
