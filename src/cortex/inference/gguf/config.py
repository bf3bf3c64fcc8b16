"""From a GGUF file's metadata to the config.json that transformers would have for the same model."""

from typing import TYPE_CHECKING, Any

from cortex.errors import ModelError

if TYPE_CHECKING:
    from cortex.inference.gguf.file import GgufFile

ARCHITECTURES = ("gemma3", "granite", "llama", "phi3", "qwen2", "qwen3", "smollm3")  # Mistral's files say llama
_REQUIRED = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
}
_OPTIONAL = {
    "attention.head_count_kv": "num_key_value_heads",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "attention.scale": "attention_multiplier",
    "attention.sliding_window": "sliding_window",
    "embedding_scale": "embedding_multiplier",
    "logit_scale": "logits_scaling",
    "residual_scale": "residual_multiplier",
    "rope.freq_base": "rope_theta",
    "rope.freq_base_swa": "rope_local_base_freq",
    "rope.global.freq_base": "rope_theta",  # this and the next are Ollama's spellings
    "rope.local.freq_base": "rope_local_base_freq",
}
_YARN = {"yarn_beta_fast": "beta_fast", "yarn_beta_slow": "beta_slow", "beta_fast": "beta_fast"}
_GEMMA_27B_LAYERS, _GEMMA_LONG_CONTEXT = 62, 131_072


def check_architecture(name: str, architecture: object) -> None:
    if architecture not in ARCHITECTURES:
        raise ModelError(
            f"{name} has the architecture {architecture}. Cortex runs GGUF files of these: {', '.join(ARCHITECTURES)}."
        )


def config_of(file: "GgufFile") -> dict[str, Any]:
    check_architecture(file.name, kind := file.metadata.get("general.architecture"))
    if (content := file.metadata.get("general.type", "model")) != "model":
        raise ModelError(f"{file.name} is not a whole model: its type is {content}.")
    fields = {key.removeprefix(f"{kind}."): value for key, value in file.metadata.items()}
    if fields.get("expert_count"):
        raise ModelError(f"{file.name} is a mixture of experts, which Cortex cannot run.")
    try:
        config = {name: fields[key] for key, name in _REQUIRED.items()}
        config |= {name: fields[key] for key, name in _OPTIONAL.items() if key in fields}
        head = fields.get("attention.key_length") or config["hidden_size"] // config["num_attention_heads"]
        config |= {
            "model_type": kind,
            "head_dim": head,
            "vocab_size": file.shapes["token_embd.weight"][0],
            "tie_word_embeddings": True,  # unless the file has an output matrix
            "partial_rotary_factor": fields.get("rope.dimension_count", head) / head,
            "rope_scaling": _rope_scaling(file, fields),
        }
        return config | _gemma(fields, config) if kind == "gemma3" else config
    except (IndexError, KeyError, TypeError, ZeroDivisionError) as error:
        raise ModelError(f"The metadata of {file.name} has a missing or malformed field: {error}.") from error


def _rope_scaling(file: "GgufFile", fields: dict[str, Any]) -> dict[str, Any]:
    scaling = {key.removeprefix("rope.scaling."): value for key, value in fields.items() if "rope.scaling." in key}
    trained = scaling.get("original_context_length") or fields["context_length"]
    # Llama 3's scaling is stored as a divisor for each frequency, which is LongRoPE's form too.
    for name, reach in ("rope_freqs.weight", fields["context_length"]), ("rope_factors_short.weight", trained):
        if name in file.shapes:
            return {
                "rope_type": "longrope",
                "short_factor": file.read(name, *file.shapes[name]).tolist(),
                "attention_factor": scaling.get("attn_factor", 1.0),
                "original_max_position_embeddings": reach,
            }
    kind = scaling.get("type", "linear")
    if kind == "none" or not scaling.get("factor"):
        return {}
    options = {name: scaling[key] for key, name in _YARN.items() if key in scaling}
    return {"rope_type": kind, "factor": scaling["factor"], "original_max_position_embeddings": trained} | options


def _gemma(fields: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """What the files leave out, and llama.cpp and Ollama infer from the model's size."""
    is_27b = config["num_hidden_layers"] == _GEMMA_27B_LAYERS
    scalar = config["hidden_size"] // config["num_attention_heads"] if is_27b else config["head_dim"]
    changes = {"model_type": "gemma3_text", "query_pre_attn_scalar": scalar}
    if isinstance(pattern := fields.get("attention.sliding_window_pattern", 6), list):
        changes["layer_types"] = ["sliding_attention" if slides else "full_attention" for slides in pattern]
    elif config.get("sliding_window"):
        changes["sliding_window_pattern"] = pattern
    else:
        changes["sliding_window_pattern"] = 1
    # Ollama's converter, which has its own keys, left out the scaling, and wrote a cap that Gemma 3 does not have.
    by_ollama = "rope.local.freq_base" in fields or "attention.layer_norm_rms_epsilon" not in fields
    if not by_ollama:
        changes["final_logit_softcapping"] = fields.get("final_logit_softcapping")
    elif config["max_position_embeddings"] >= _GEMMA_LONG_CONTEXT and not config["rope_scaling"]:
        changes["rope_scaling"] = {"rope_type": "linear", "factor": 8.0}
    return changes
