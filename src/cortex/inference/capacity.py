"""Refuses a model that this machine's memory cannot hold."""

from cortex import machine
from cortex.errors import ModelError

_OVERHEAD = 1.1  # for scales, buffers and a first KV cache


def check_fits_in_memory(name: str, weight_bytes: float) -> None:
    needed, available = weight_bytes * _OVERHEAD, machine.memory_bytes()
    if needed > available:
        raise ModelError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory, and this machine has {available / 1e9:.1f} GB. "
            "Choose a smaller model, or one on a server with openai:NAME."
        )
