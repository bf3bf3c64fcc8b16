"""Converts a SmolLM2 or Granite checkpoint for llama.cpp, once."""

import ctypes
from pathlib import Path

import gguf

from cortex.folders import make_private, user_folder
from cortex.inference.hub import ModelFiles, read_json
from cortex.inference.llama_config import Architecture
from cortex.inference.weights import Checkpoint


def quantised(model: str, *kinds: str) -> list[Path]:
    """By llama.cpp's own quantiser, with no importance matrix. Q4_K_M is Ollama's default."""
    import llama_cpp

    missing = [kind for kind in kinds if not cached_path(model, kind).exists()]
    for kind in missing:
        source, partial = as_gguf(model, "F16"), cached_path(model, kind).with_suffix(".partial")
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
        if llama_cpp.llama_model_quantize(bytes(source), bytes(partial), ctypes.byref(options)):
            raise RuntimeError("llama.cpp could not quantise the model")
        partial.replace(cached_path(model, kind))
    if missing:
        source.unlink()
    return [cached_path(model, kind) for kind in kinds]


def cached_path(model: str, quantisation: str) -> Path:
    return make_private(user_folder("cache") / "benchmarks") / f"{Path(model).name}.{quantisation}.gguf"


def as_gguf(model: str, quantisation: str = "Q8_0") -> Path:
    if (path := cached_path(model, quantisation)).exists():
        return path
    files = ModelFiles(model)
    config, tokenizer = map(read_json, files.fetch(["config.json", "tokenizer.json"]))
    shape, checkpoint = Architecture.read(model, config), Checkpoint(*files.weights())
    writer = gguf.GGUFWriter(partial := path.with_suffix(".partial"), config["model_type"])
    writer.add_context_length(shape.context)
    writer.add_embedding_length(shape.hidden)
    writer.add_block_count(shape.layers)
    writer.add_feed_forward_length(shape.inner)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(shape.epsilon)
    if is_granite := config["model_type"] == "granite":
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("refact" if is_granite else "smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.__getitem__))
    controls = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_token_types([gguf.TokenType["CONTROL" if n in controls else "NORMAL"] for n in range(len(vocabulary))])
    writer.add_chat_template(read_json(*files.fetch(["tokenizer_config.json"]))["chat_template"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])

    hidden, inner, keys = shape.hidden, shape.inner, shape.kv_heads * shape.head
    layer = {"input_layernorm": [hidden], "post_attention_layernorm": [hidden]}
    layer |= {f"self_attn.{x}_proj": [n, hidden] for x, n in zip("qkvo", (hidden, keys, keys, hidden), strict=True)}
    layer |= {"mlp.gate_proj": [inner, hidden], "mlp.up_proj": [inner, hidden], "mlp.down_proj": [hidden, inner]}
    tensors = {"model.embed_tokens": [shape.words, hidden], "model.norm": [hidden]}
    tensors |= {f"model.layers.{n}.{name}": size for n in range(shape.layers) for name, size in layer.items()}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.layers)
    for name, size in tensors.items():
        values = checkpoint.read(f"{name}.weight", *size)
        if name.endswith(("q_proj", "k_proj")):  # llama.cpp's RoPE pairs neighbours, and not the two halves of a head
            values = values.reshape(-1, 2, shape.head // 2, hidden).swapaxes(1, 2).reshape(size)
        kind = gguf.GGMLQuantizationType[quantisation] if len(size) == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(f"{names.get_name(name)}.weight", gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return partial.replace(path)
