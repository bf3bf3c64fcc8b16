"""Chooses where a model runs. PyTorch takes seconds to import, so it is asked only once a GPU is known to be there."""

import ctypes
import functools
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cortex import progress
from cortex.errors import ModelError, how_to_install

if TYPE_CHECKING:
    from cortex.settings import GpuSettings


class GpuMemoryError(ModelError):
    """The GPU is too full. The message names a setting with which the work would fit."""


def has_torch_extra() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def interprets_kernels(gpu: "GpuSettings") -> bool:
    """Whether the GPU's kernels are to run on the CPU, in Triton's interpreter, which is slow and only for checks."""
    return gpu.kernels and os.environ.get("TRITON_INTERPRET") == "1"


def choose_device(wanted: str) -> str:
    """The device for a value of the gpu.device setting."""
    if wanted == "auto":
        return _found_device()
    if wanted != "cpu" and (fault := _fault(wanted)):
        raise ModelError(
            f"Cortex cannot run on {wanted}: {fault}. To use the processor, choose the device cpu or auto."
        )
    return wanted


@functools.cache
def _found_device() -> str:
    if not (has_torch_extra() and _built_for_cuda() and _driver_sees_a_gpu()):
        return "cpu"
    if fault := _fault("cuda"):
        progress.note(f"Using the processor, and not the GPU: {fault}.")
        return "cpu"
    return "cuda"


def _built_for_cuda() -> bool:
    spec = find_spec("torch")
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("lib/*torch_cuda.*")))


def _driver_sees_a_gpu() -> bool:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


def _fault(device: str) -> str | None:
    """Why nothing can run there, found by trying: a GPU may be present, and yet too old for this PyTorch."""
    if not has_torch_extra():
        return f"it needs PyTorch. {how_to_install('torch').removesuffix('.')}"
    import torch

    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        return f"PyTorch says “{str(error).strip().splitlines()[0][:200].rstrip('.')}”"
    return None
