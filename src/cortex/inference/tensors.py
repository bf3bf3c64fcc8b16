"""What the decoders on PyTorch share: caches held in tensors, and what to say when the device is full."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from cortex.inference.cache import Part, Store
from cortex.inference.devices import GpuMemoryError
from cortex.inference.kernels.pages import PAGE
from cortex.inference.turboquant import Tensor, layout_for
from cortex.inference.weights import SAMPLE, fingerprint
from cortex.settings import TurboQuantSettings


def fingerprint_of(parameters: Mapping[str, torch.Tensor]) -> str:
    starts = {name: values.detach().flatten()[:SAMPLE] for name, values in parameters.items() if not values.is_meta}
    return fingerprint({name: start.float().cpu().numpy() for name, start in starts.items()})


def free_memory(device: torch.device) -> float:
    """In bytes, with what PyTorch holds and is not using. Only CUDA says."""
    if device.type != "cuda":
        return math.inf
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


@contextmanager
def out_of_memory(explain: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # PyTorch's allocator has an error class for it. The driver, Triton and cuBLAS only say so.
        if not any(sign in str(error) for sign in ("out of memory", "CUBLAS_STATUS_ALLOC_FAILED")):
            raise
        raise GpuMemoryError(explain()) from error


@dataclass(frozen=True)
class TensorStore(Store):
    def hold(self, data: Tensor) -> Part:
        tensor = torch.as_tensor(data, device=self.device)
        return Part(tensor, tensor.data_ptr())

    def to_numpy(self, data: Tensor) -> NDArray[Any]:
        return np.asarray(data.cpu().numpy())

    def guard(self, settings: TurboQuantSettings) -> AbstractContextManager[None]:
        return out_of_memory(lambda: self._advice(settings))

    def _advice(self, settings: TurboQuantSettings) -> str:
        def page_bytes(form: TurboQuantSettings) -> int:
            return layout_for(form, self.size).record if form.enabled else 4 * PAGE * self.size

        advice = "The GPU ran out of memory for the cache of what the model has read. "
        change = {"enabled": True} if not settings.enabled else {"bits": 2} if settings.bits > 2 else {}
        for key, value in change.items():
            gain = page_bytes(settings) / page_bytes(settings.model_copy(update=change))
            setting = f"adaptive_engine.turbo_quant.{key}={str(value).lower()}"
            advice += f"With {setting}, {gain:.1f} times as much would fit. "
        return advice + "A shorter prompt or fewer replies at once need less, and gpu.device=cpu needs none."
