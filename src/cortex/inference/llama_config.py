"""What a config.json says about a model of the Llama family, and whether the compiled network can run it."""

import math
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cortex.errors import ModelError
from cortex.inference.rope import SCALINGS, frequencies_of, scaling_of

FAMILY = {
    "gemma3_text": "Gemma3",
    "granite": "Granite",
    "llama": "Llama",
    "mistral": "Mistral",
    "phi3": "Phi3",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "smollm3": "SmolLM3",
}
_LARGEST = 10_000  # layers, or channels of a head. A damaged count would exhaust memory before any tensor is checked
# Published configs leave out what equals these defaults of transformers.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "gemma3_text": {
        "head_dim": 256,
        "hidden_activation": "gelu_pytorch_tanh",
        "max_position_embeddings": 131_072,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "query_pre_attn_scalar": 256,
        "rope_local_base_freq": 1e4,
        "rope_theta": 1e6,
        "sliding_window_pattern": 6,
        "tie_word_embeddings": True,
        "vocab_size": 262_208,
    },
    "phi3": {"original_max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "sliding_window": None},
}


class UnsupportedModelError(ModelError):
    """A model that only transformers can run. The message is the reason alone."""


class Multipliers(NamedTuple):
    """The factors by which Granite and Gemma differ from Llama. They are folded into the weights."""

    embeddings: float = 1.0
    queries: float = 1.0  # on top of the usual 1 / sqrt(head)
    residuals: float = 1.0
    logits: float = 1.0


@dataclass(frozen=True)
class Architecture:
    kind: str  # a key of FAMILY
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
    post_norms: bool  # what attention and the feed-forward layer add is first normalised
    gelu: bool  # in its tanh form, in place of SiLU
    tied: bool
    windows: list[int]  # for each layer, how many positions a token sees
    frequencies: NDArray[np.float32]  # (table, pair): RoPE's, in radians a position. Later channels are not turned
    amplitudes: tuple[float, ...]  # of each table's cosines and sines
    rotary: list[int]  # for each layer, its table counted from 1, or 0 if it does not apply RoPE
    multipliers: Multipliers

    @property
    def rope(self) -> str:
        """The same for the same RoPE settings."""
        return f"{zlib.crc32(self.frequencies.tobytes()):08x} {self.amplitudes[0]:.6f}"

    @property
    def parameters(self) -> int:
        """Those that every token reads, which leaves out the table of embeddings."""
        layer = 2 * (self.heads + self.kv_heads) * self.head + 3 * self.inner
        return (self.layers * layer + self.words) * self.hidden

    @classmethod
    def read(cls, name: str, config: dict[str, Any], source: str = "config.json") -> "Architecture":
        try:
            return cls._read(config)
        except (AttributeError, KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            raise ModelError(f"The {source} of {name} has a missing or malformed field: {error}.") from error

    @classmethod
    def _read(cls, config: dict[str, Any]) -> "Architecture":
        config = _language_model(config)
        kind, is_gemma = config["model_type"], config["model_type"] == "gemma3_text"
        ropes = _ropes(config)
        if reasons := _faults(config, ropes):
            raise UnsupportedModelError(" and ".join(reasons))
        layers, hidden, heads = (
            int(config[key]) for key in ("num_hidden_layers", "hidden_size", "num_attention_heads")
        )
        kv_heads = int(config.get("num_key_value_heads") or heads)
        head = int(config.get("head_dim") or (128 if kind == "qwen3" else hidden // heads))
        context = int(config["max_position_embeddings"])
        turned = int(head * (ropes[0].get("partial_rotary_factor") or 1))
        if min(layers, hidden, heads, kv_heads, turned, context) < 1 or heads % kv_heads or turned % 2 or turned > head:
            raise ValueError("its layers and heads do not fit together")
        if max(layers, head) > _LARGEST:
            raise ValueError(f"it claims {layers:,} layers, with heads of {head:,} channels")
        tables, amplitudes = zip(*(frequencies_of(rope, turned, context) for rope in ropes), strict=True)
        if scaling_of(ropes[0]) == "longrope":  # further on it has other frequencies, for the keys in the cache too
            context = min(context, int(ropes[0].get("original_max_position_embeddings", context)))
        return cls(
            kind=kind,
            layers=layers,
            hidden=hidden,
            inner=int(config["intermediate_size"]),
            heads=heads,
            kv_heads=kv_heads,
            head=head,
            words=int(config["vocab_size"]),
            context=context,
            epsilon=float(config.get("rms_norm_eps", 1e-6)),
            head_norms=kind == "qwen3" or is_gemma,
            post_norms=is_gemma,
            gelu=is_gemma,
            tied=bool(config.get("tie_word_embeddings")),
            windows=_windows(config, layers, context),
            frequencies=np.stack(tables),
            amplitudes=amplitudes,
            rotary=_rotary(config, layers),
            multipliers=_multipliers(config, hidden, head),
        )


def _language_model(config: dict[str, Any]) -> dict[str, Any]:
    """The config of the part that reads and writes text, with its defaults filled in."""
    kind = config["model_type"]
    causal = "Gemma3ForConditionalGeneration" if kind == "gemma3" else f"{FAMILY.get(kind)}ForCausalLM"
    found = (config.get("architectures") or [causal if kind in (*FAMILY, "gemma3") else kind])[0]
    if found != causal:
        raise UnsupportedModelError(f"it is a {found}")
    if kind == "gemma3":
        config = config | config["text_config"] | {"model_type": "gemma3_text"}
    return _DEFAULTS.get(config["model_type"], {}) | config


def _ropes(config: dict[str, Any]) -> list[dict[str, Any]]:
    """RoPE's settings. Gemma has a second set, for its layers with a sliding window."""
    given = config.get("rope_scaling") or config.get("rope_parameters") or {}
    rope = {"rope_theta": config.get("rope_theta", 1e4), "partial_rotary_factor": config.get("partial_rotary_factor")}
    if config["model_type"] == "gemma3_text":
        local = {"rope_theta": config["rope_local_base_freq"]} | given.get("sliding_attention", {})
        return [rope | given.get("full_attention", given), local]
    rope |= given
    if config["model_type"] == "phi3":
        rope.setdefault("original_max_position_embeddings", config["original_max_position_embeddings"])
        if scaling_of(rope) in ("su", "yarn"):  # its earlier names
            rope["rope_type"] = "longrope"
    return [rope]


def _faults(config: dict[str, Any], ropes: list[dict[str, Any]]) -> list[str]:
    kind = config["model_type"]
    activation = config["hidden_activation"] if kind == "gemma3_text" else config.get("hidden_act", "silu")
    activations = ("gelu_pytorch_tanh",) if kind == "gemma3_text" else ("silu", "swish")
    scalings = [scaling_of(rope) for rope in ropes if scaling_of(rope) not in SCALINGS or "mscale" in rope]
    faults = {
        f"it uses {' and '.join(scalings)} RoPE scaling": scalings,
        "it applies RoPE to part of a head": kind != "phi3" and ropes[0]["partial_rotary_factor"] not in (None, 1),
        f"it uses the {activation} activation": activation not in activations,
        "it caps its logits": config.get("final_logit_softcapping") or config.get("attn_logit_softcapping"),
        "it attends in both directions": config.get("use_bidirectional_attention"),
        "its weights are already quantised": config.get("quantization_config"),
    }
    return [reason for reason, applies in faults.items() if applies]


def _multipliers(config: dict[str, Any], hidden: int, head: int) -> Multipliers:
    if config["model_type"] == "gemma3_text":
        return Multipliers(embeddings=math.sqrt(hidden), queries=math.sqrt(head / config["query_pre_attn_scalar"]))
    if config["model_type"] != "granite":
        return Multipliers()
    return Multipliers(
        embeddings=float(config.get("embedding_multiplier", 1)),
        queries=float(config.get("attention_multiplier", 1)) * math.sqrt(head),
        residuals=float(config.get("residual_multiplier", 1)),
        logits=1 / float(config.get("logits_scaling", 1)),
    )


def _rotary(config: dict[str, Any], layers: int) -> list[int]:
    if config["model_type"] == "gemma3_text":
        return [1 + slides for slides in _sliding(config, layers)]
    if config["model_type"] != "smollm3":
        return [1] * layers
    # Despite its name, this list has a 1 for each layer that does apply RoPE.
    if listed := config.get("no_rope_layers"):
        if len(listed) < layers:
            raise ValueError("no_rope_layers is shorter than the model")
        return [int(bool(applies)) for applies in listed[:layers]]
    return [int((layer + 1) % config.get("no_rope_layer_interval", 4) != 0) for layer in range(layers)]


def _sliding(config: dict[str, Any], layers: int) -> list[bool]:
    """For each layer, whether it has a sliding window."""
    kind = config["model_type"]
    if kind in ("mistral", "phi3"):
        return [True] * layers
    if kind == "llama" or not (kind == "gemma3_text" or config.get("use_sliding_window")):
        return [False] * layers
    if kinds := config.get("layer_types"):
        return [layer < len(kinds) and kinds[layer] == "sliding_attention" for layer in range(layers)]
    if kind == "gemma3_text":
        return [(layer + 1) % config["sliding_window_pattern"] != 0 for layer in range(layers)]
    return [layer >= config.get("max_window_layers", 28) for layer in range(layers)]


def _windows(config: dict[str, Any], layers: int, context: int) -> list[int]:
    sliding = _sliding(config, layers)
    window = int(config.get("sliding_window", 4096) or context) if any(sliding) else context
    if window < 1:  # the attention kernel would write out of bounds
        raise ValueError(f"sliding_window is {window}")
    return [window if slides else context for slides in sliding]
