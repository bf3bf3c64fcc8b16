"""Writes GGUF files as llama.cpp's converter does, and runs llama.cpp's programs on them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest

GRANITE = {
    "embedding_scale": "embedding_multiplier",
    "residual_scale": "residual_multiplier",
    "attention.scale": "attention_multiplier",
    "logit_scale": "logits_scaling",
}


def vocabulary_of(tokenizer, pre):
    """The metadata for a byte-level tokenizer of transformers."""
    spec = json.loads(tokenizer.backend_tokenizer.to_str())
    kinds = {
        token["id"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for token in spec["added_tokens"]
    }
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": pre,
        "tokenizer.ggml.tokens": tokenizer.convert_ids_to_tokens(range(len(tokenizer))),
        "tokenizer.ggml.token_type": [int(kinds.get(n, gguf.TokenType.NORMAL)) for n in range(len(tokenizer))],
        "tokenizer.ggml.merges": [" ".join(pair) for pair in spec["model"]["merges"]],
        "tokenizer.ggml.eos_token_id": tokenizer.eos_token_id,
        "tokenizer.chat_template": tokenizer.chat_template,
    }


def convert(model):
    """The architecture, its metadata without the prefix, and the tensors."""
    config, kind = model.config, model.config.model_type.removesuffix("_text")
    head = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    fields = {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
        "attention.key_length": head,
        "attention.value_length": head,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "attention.sliding_window": config.sliding_window if kind == "gemma3" else None,
        "rope.freq_base": float(rope["rope_theta"]),
        "rope.dimension_count": int(head * rope.get("partial_rotary_factor", 1)),
        "rope.scaling.original_context_length": rope.get("original_max_position_embeddings"),
    }
    fields |= {key: float(getattr(config, name)) for key, name in GRANITE.items() if kind == "granite"}
    tensors = {}
    if rope["rope_type"] in ("linear", "yarn"):
        fields |= {"rope.scaling.type": rope["rope_type"], "rope.scaling.factor": rope["factor"]}
    if rope["rope_type"] == "llama3":
        plain = rope["rope_theta"] ** -(np.arange(0, head, 2) / head)
        tensors["rope_freqs.weight"] = plain / model.model.rotary_emb.inv_freq.numpy()
    if rope["rope_type"] == "longrope":
        fields["rope.scaling.attn_factor"] = model.model.rotary_emb.attention_scaling
        tensors |= {f"rope_factors_{reach}.weight": np.array(rope[f"{reach}_factor"]) for reach in ("short", "long")}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[kind.upper()], config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = parameter.detach().float().numpy()
        if kind in ("llama", "granite", "smollm3") and name.split(".")[-2] in ("q_proj", "k_proj"):
            order = np.arange(len(values)).reshape(-1, 2, head // 2).transpose(0, 2, 1)
            values = values[order.ravel()]
        is_gain = kind == "gemma3" and name.endswith("norm.weight")
        tensors[names.get_name(name, (".weight", ".bias"))] = values + is_gain
    return kind, fields, tensors


def write(path, kind, metadata, tensors, **options):
    """A value of None leaves out a key or a tensor. A tensor may be a pair of its bytes and their type."""
    writer = gguf.GGUFWriter(path, kind, **options)
    for key, value in metadata.items():
        if isinstance(value, list):
            writer.add_array(key, value)
        elif value is not None:
            stored = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
            writer.add_key_value(key, value, stored)
    for name, values in tensors.items():
        if isinstance(values, tuple):
            writer.add_tensor(name, values[0], raw_dtype=values[1])
        elif values is not None:
            writer.add_tensor(name, values.astype(np.float16 if values.ndim == 2 else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture
def as_gguf(tmp_path, chat_tokenizer, tiny_language_model):
    def save(model=None, metadata=(), tensors=(), name="model.gguf", architecture=None, **options):
        kind, fields, converted = convert(model or tiny_language_model())
        fields = {f"{kind}.{key}": value for key, value in fields.items()} | vocabulary_of(chat_tokenizer, "gpt-2")
        return write(
            tmp_path / name, architecture or kind, fields | dict(metadata), converted | dict(tensors), **options
        )

    return save


@pytest.fixture(scope="session")
def gguf_vocabulary():
    return vocabulary_of


@pytest.fixture(scope="session")
def llama_cpp():
    """Runs one of the programs that lie beside llama-server, and gives its output."""
    if not (server := shutil.which("llama-server")) and not os.environ.get("CI"):
        pytest.skip("llama-server is not on PATH. .ci/system-packages installs it with micromamba.")

    def run(program, *arguments):
        command = [Path(server).resolve().with_name(f"llama-{program}"), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
        return done.stdout.decode(errors="replace")

    return run
