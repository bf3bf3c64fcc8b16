"""RoPE's frequencies, under each way of scaling them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

SCALINGS = ("default", "dynamic", "linear", "llama3", "longrope", "yarn")  # dynamic scales only past the context window


def scaling_of(rope: dict[str, Any]) -> str:
    return str(rope.get("rope_type", rope.get("type", "default")))


def frequencies_of(rope: dict[str, Any], width: int, context: int) -> tuple[NDArray[np.float32], float]:
    """The radians a position for each pair of `width` channels, and the amplitude of their cosines and sines."""
    scaling, base = scaling_of(rope), float(rope["rope_theta"])
    trained = rope.get("original_max_position_embeddings", context)
    frequencies = base ** -(np.arange(0, width, 2) / width)
    if scaling in ("default", "dynamic"):
        return frequencies.astype(np.float32), 1.0
    if scaling == "longrope":
        growth = max(rope.get("factor") or context / trained, 1)
        amplitude = rope.get("attention_factor") or math.sqrt(1 + math.log(growth) / math.log(trained))
        return (frequencies / np.reshape(rope["short_factor"], width // 2)).astype(np.float32), amplitude
    # Each of the others slows some share of every frequency by its factor, and leaves the rest.
    factor, slowed, amplitude = float(rope["factor"]), np.ones(width // 2), 1.0
    if scaling == "llama3":
        circles = frequencies * trained / math.tau
        slowed = np.interp(circles, [rope["low_freq_factor"], rope["high_freq_factor"]], [1, 0])
    if scaling == "yarn":
        low, high = (
            width * math.log(trained / (math.tau * circles)) / (2 * math.log(base))
            for circles in (rope.get("beta_fast") or 32, rope.get("beta_slow") or 1)
        )
        if rope.get("truncate", True):
            low, high = math.floor(low), math.ceil(high)
        slowed = np.interp(np.arange(width // 2), [max(low, 0), min(high, width - 1)], [0, 1])
        amplitude = rope.get("attention_factor") or 1 + 0.1 * math.log(max(factor, 1))
    return (frequencies * (1 - slowed + slowed / factor)).astype(np.float32), amplitude
