"""The small encoders that search and answering need, as pinned in cortex.lock. Each loads on first use."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cortex.memory.lock import LOCK

if TYPE_CHECKING:
    from cortex.inference import CrossEncoder, Embedder, EntailmentModel, SpanModel

Pin = dict[str, str]


class Models:
    def __init__(self, folder: Path | None = None, device: str | None = None) -> None:
        self._folder, self._device = folder, device

    @cached_property
    def reranker(self) -> CrossEncoder:
        from cortex.inference import CrossEncoder  # adding and plain search never pay for numba

        return CrossEncoder.load(*self.locate(LOCK.models.reranker), self._device)

    @cached_property
    def embedder(self) -> Embedder:
        from cortex.inference import Embedder

        return Embedder.load(*self.locate(LOCK.embedding.model), self._device)

    @cached_property
    def reader(self) -> SpanModel:
        from cortex.inference import SpanModel

        return SpanModel.load(*self.locate(LOCK.models.reader), self._device)

    @cached_property
    def entailment(self) -> EntailmentModel:
        from cortex.inference import EntailmentModel

        return EntailmentModel.load(*self.locate(LOCK.oracle.model), self._device)

    def locate(self, pin: Pin) -> tuple[str, str | None]:
        """What to load a pinned model by: its place in a folder of the user's, or its name and revision."""
        return (str(self._folder.expanduser() / pin["name"]), None) if self._folder else (pin["name"], pin["revision"])

    def basis(self, pin: Pin, score: float) -> dict[str, Any]:
        """What a certificate records of a model's judgement. Nothing shows which revision a folder holds."""
        revision = "a local copy" if self._folder else pin["revision"]
        return {"model": pin["name"], "revision": revision, "score": round(score, 4)}
