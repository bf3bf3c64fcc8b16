"""Settings of where models run, which the engine and the memory share."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from cortex.settings.section import Section


def _device(name: str) -> str:
    kind, colon, number = name.partition(":")
    if not (kind == "cuda" and number.isdecimal() if colon else kind in ("auto", "cpu", "cuda", "mps")):
        raise ValueError("it must be auto, cpu, cuda, cuda:N or mps")
    return f"cuda:{int(number)}" if colon else name


class GpuSettings(Section):
    device: Annotated[str, StringConstraints(to_lower=True), AfterValidator(_device)] = "auto"
    """Where models run: cpu, cuda, cuda:N or mps. auto takes an NVIDIA GPU if the torch extra finds one."""
    kernels: bool = False
    """Run the engine on Cortex's Triton kernels, which have not yet run on a real GPU, in place of plain PyTorch."""
    weight_bits: int = Field(default=16, ge=8, le=16, multiple_of=8)
    """With the kernels, 8 halves the memory that a model's matrices take, and the bytes that each token reads."""
