"""What a config.json says about a model of the Llama family, and whether the compiled network can run it."""

import math
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex.errors import ModelError

FAMILY = {
    "granite": "Granite",
    "llama": "Llama",
    "mistral": "Mistral",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "smollm3": "SmolLM3",
}
_SCALINGS = ("default", "dynamic", "linear", "llama3", "yarn")  # dynamic scales only past the context window


class UnsupportedModelError(ModelError):
    """A model that only transformers can run. The message is the reason alone."""


class Multipliers(NamedTuple):
    """The four factors by which Granite differs from Llama. They are folded into the weights."""

    embeddings: float = 1.0
    queries: float = 1.0  # on top of the usual 1 / sqrt(head)
    residuals: float = 1.0
    logits: float = 1.0


@dataclass(frozen=True)
class Architecture:
    layers: int
    hidden: int
    inner: int
    heads: int
    kv_heads: int
    head: int
    words: int
    context: int
    epsilon: float
    head_norms: bool
    tied: bool
    windows: list[int]  # for each layer, how many positions a token sees
    frequencies: NDArray[np.float32]  # RoPE's, in radians a position
    amplitude: float  # of its cosines and sines
    rotary: list[bool]  # for each layer, whether it applies RoPE
    multipliers: Multipliers

    @property
    def rope(self) -> str:
        """The same for the same RoPE settings."""
        return f"{zlib.crc32(self.frequencies.tobytes()):08x} {self.amplitude:.6f}"

    @classmethod
    def read(cls, name: str, config: dict[str, Any]) -> "Architecture":
        try:
            return cls._read(config)
        except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            raise ModelError(f"The config.json of {name} has a missing or malformed field: {error}.") from error

    @classmethod
    def _read(cls, config: dict[str, Any]) -> "Architecture":
        kind = config["model_type"]
        causal = f"{FAMILY.get(kind)}ForCausalLM"
        found = (config.get("architectures") or [causal if kind in FAMILY else kind])[0]
        if found != causal:
            raise UnsupportedModelError(f"it is a {found}")
        rope = {"rope_theta": config.get("rope_theta", 1e4)} | (
            config.get("rope_scaling") or config.get("rope_parameters") or {}
        )
        scaling = rope.get("rope_type", rope.get("type", "default"))
        activation = config.get("hidden_act", "silu")
        faults = {
            f"it uses {scaling} RoPE scaling": scaling not in _SCALINGS or "mscale" in rope,
            "it applies RoPE to part of a head": (config | rope).get("partial_rotary_factor") not in (None, 1),
            f"it uses the {activation} activation": activation not in ("silu", "swish"),
            "its weights are already quantised": config.get("quantization_config"),
        }
        if reasons := [reason for reason, applies in faults.items() if applies]:
            raise UnsupportedModelError(" and ".join(reasons))
        layers, hidden, heads = (
            int(config[key]) for key in ("num_hidden_layers", "hidden_size", "num_attention_heads")
        )
        kv_heads = int(config.get("num_key_value_heads") or heads)
        head = int(config.get("head_dim") or (128 if kind == "qwen3" else hidden // heads))
        context = int(config["max_position_embeddings"])
        if min(layers, hidden, heads, kv_heads, head, context) < 1 or heads % kv_heads or head % 2:
            raise ValueError("its layers and heads do not fit together")
        frequencies, amplitude = _rope(scaling, {"original_max_position_embeddings": context} | rope, head)
        return cls(
            layers=layers,
            hidden=hidden,
            inner=int(config["intermediate_size"]),
            heads=heads,
            kv_heads=kv_heads,
            head=head,
            words=int(config["vocab_size"]),
            context=context,
            epsilon=float(config.get("rms_norm_eps", 1e-6)),
            head_norms=kind == "qwen3",
            tied=bool(config.get("tie_word_embeddings")),
            windows=_windows(config, layers, context),
            frequencies=frequencies.astype(np.float32),
            amplitude=amplitude,
            rotary=_rotary(config, layers),
            multipliers=_multipliers(config, head) if kind == "granite" else Multipliers(),
        )


def _multipliers(config: dict[str, Any], head: int) -> Multipliers:
    return Multipliers(
        embeddings=float(config.get("embedding_multiplier", 1)),
        queries=float(config.get("attention_multiplier", 1)) * math.sqrt(head),
        residuals=float(config.get("residual_multiplier", 1)),
        logits=1 / float(config.get("logits_scaling", 1)),
    )


def _rotary(config: dict[str, Any], layers: int) -> list[bool]:
    if config["model_type"] != "smollm3":
        return [True] * layers
    # Despite its name, this list has a 1 for each layer that does apply RoPE.
    if listed := config.get("no_rope_layers"):
        if len(listed) < layers:
            raise ValueError("no_rope_layers is shorter than the model")
        return list(map(bool, listed[:layers]))
    return [(layer + 1) % config.get("no_rope_layer_interval", 4) != 0 for layer in range(layers)]


def _windows(config: dict[str, Any], layers: int, context: int) -> list[int]:
    if config["model_type"] == "llama" or (config["model_type"] != "mistral" and not config.get("use_sliding_window")):
        return [context] * layers
    window = int(config.get("sliding_window", 4096) or context)
    if window < 1:  # the attention kernel would write out of bounds
        raise ValueError(f"sliding_window is {window}")
    if config["model_type"] == "mistral":
        return [window] * layers
    if kinds := config.get("layer_types"):
        return [window if kind == "sliding_attention" else context for kind in kinds] + [context] * (
            layers - len(kinds)
        )
    return [window if layer >= config.get("max_window_layers", 28) else context for layer in range(layers)]


def _rope(scaling: str, rope: dict[str, Any], head: int) -> tuple[NDArray[np.float64], float]:
    """Each scaling slows some share of every frequency by its factor, and leaves the rest."""
    base, trained = float(rope["rope_theta"]), rope["original_max_position_embeddings"]
    frequencies = base ** -(np.arange(0, head, 2) / head)
    if scaling in ("default", "dynamic"):
        return frequencies, 1.0
    factor, slowed, amplitude = float(rope["factor"]), np.ones(head // 2), 1.0
    if scaling == "llama3":
        circles = frequencies * trained / math.tau
        slowed = np.interp(circles, [rope["low_freq_factor"], rope["high_freq_factor"]], [1, 0])
    if scaling == "yarn":
        low, high = (
            head * math.log(trained / (math.tau * circles)) / (2 * math.log(base))
            for circles in (rope.get("beta_fast") or 32, rope.get("beta_slow") or 1)
        )
        if rope.get("truncate", True):
            low, high = math.floor(low), math.ceil(high)
        slowed = np.interp(np.arange(head // 2), [max(low, 0), min(high, head - 1)], [0, 1])
        amplitude = rope.get("attention_factor") or 1 + 0.1 * math.log(max(factor, 1))
    return frequencies * (1 - slowed + slowed / factor), amplitude
