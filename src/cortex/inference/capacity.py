"""Refuses a model that this machine's memory cannot hold."""

from cortex import machine
from cortex.errors import ModelError

_OVERHEAD = 1.1  # for scales, buffers and a first KV cache
_BYTES_A_WEIGHT = {8: 1.0, 4: 0.6}  # a 4-bit pack keeps some matrices as int8


def check_fits_in_memory(name: str, weights: float, bits: int | None = None) -> None:
    """`weights` is their number, if they are to be packed with `bits`, and otherwise their bytes."""
    needed, available = weights * _BYTES_A_WEIGHT[bits or 8] * _OVERHEAD, machine.memory_bytes()
    if needed > available:
        fits_in_int4 = bits == 8 and needed * _BYTES_A_WEIGHT[4] <= available
        raise ModelError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory, and this machine has {available / 1e9:.1f} GB. "
            + ("It would fit with --set cpu.weight_bits=4. " if fits_in_int4 else "")
            + "Choose a smaller model, or one on a server with openai:NAME."
        )
