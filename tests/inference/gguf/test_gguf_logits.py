"""GGUF files of small random models, against llama.cpp and against the models that they were made from."""

import gguf
import numpy as np
import pytest
import torch

from cortex.inference import load_decoder
from cortex.settings import TurboQuantSettings

TEXT = "The harbour bridge opened in March 1932, eight years after work on it began. Who painted the lighthouse?"
TRAINED = {"original_max_position_embeddings": 175, "rope_theta": 5e4}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONGROPE = {"rope_type": "longrope", "short_factor": np.linspace(1, 3, 12).tolist(), "long_factor": [9.0] * 12}
GRANITE = {"embedding_multiplier": 12, "residual_multiplier": 0.22, "attention_multiplier": 0.1, "logits_scaling": 8}
GEMMA = {"head_dim": 64, "query_pre_attn_scalar": 64, "sliding_window": 9, "num_hidden_layers": 6}
LINEAR = {"rope_scaling": {"rope_type": "linear", "factor": 8.0}}
FAMILIES = {
    "llama": {"rope_parameters": LLAMA3 | TRAINED, "attention_bias": True},
    "qwen2": {"rope_parameters": {"rope_type": "yarn", "factor": 4.0} | TRAINED, "tie_word_embeddings": True},
    "qwen3": {"head_dim": 64},
    "granite": GRANITE,
    "smollm3": {"num_hidden_layers": 4, "pad_token_id": None},
    "gemma3_text": GEMMA | LINEAR,
    "phi3": {
        "partial_rotary_factor": 0.75,
        "original_max_position_embeddings": 256,
        "rope_scaling": LONGROPE,
        "pad_token_id": None,
    },
}


def error(found, expected):
    return float(np.linalg.norm(found - np.asarray(expected)) / np.linalg.norm(expected))


def logits_of(path):
    decoder = load_decoder(path)
    tokens = decoder.tokenizer.encode(TEXT)
    return tokens, decoder.start(TurboQuantSettings(enabled=False)).append(tokens, len(tokens)).logits


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_family_agrees_with_transformers(kind, as_gguf, tiny_language_model, coarseness):
    model = tiny_language_model(kind, **FAMILIES[kind])
    tokens, logits = logits_of(as_gguf(model))
    assert error(logits, model(torch.tensor([tokens])).logits[0]) < 0.05 * coarseness


@pytest.fixture
def error_against_llama_cpp(llama_cpp, tmp_path):
    def measure(path):
        llama_cpp("debug", "-m", path, "-p", TEXT, "-t", 1, "-c", 256, "--save-logits", "--logits-output-dir", tmp_path)
        tokens, logits = logits_of(path)
        assert tokens == np.fromfile(tmp_path / f"llamacpp-{path.stem}-tokens.bin", np.int32).tolist()
        return error(logits[-1], np.fromfile(tmp_path / f"llamacpp-{path.stem}.bin", np.float32))

    return measure


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_family_agrees_with_llama_cpp(kind, as_gguf, tiny_language_model, error_against_llama_cpp, coarseness):
    assert error_against_llama_cpp(as_gguf(tiny_language_model(kind, **FAMILIES[kind]))) < 0.05 * coarseness


@pytest.mark.parametrize("quantisation", ["Q8_0", "Q4_0", "Q4_K", "Q5_K", "Q6_K"])
def test_a_quantisation_agrees_with_llama_cpp(
    quantisation, as_gguf, tiny_language_model, llama_cpp, error_against_llama_cpp, coarseness
):
    source = as_gguf(tiny_language_model(hidden_size=256, intermediate_size=512))  # a K-quant's block is 256 weights
    llama_cpp("quantize", source, path := source.with_stem(quantisation), quantisation, 1)
    assert quantisation in {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}
    assert error_against_llama_cpp(path) < 0.05 * coarseness


def test_gemma_3_as_ollama_converts_it(as_gguf, tiny_language_model, chat_tokenizer, gguf_vocabulary, coarseness):
    model = tiny_language_model("gemma3_text", max_position_embeddings=131_072, **GEMMA | LINEAR)
    left_out = ("attention.layer_norm_rms_epsilon", "rope.freq_base", "rope.scaling.type", "rope.scaling.factor")
    changes = {f"gemma3.{key}": None for key in left_out} | {"gemma3.final_logit_softcapping": 30.0}
    for key, extra in ("tokenizer.ggml.tokens", "<image_soft_token>"), ("tokenizer.ggml.token_type", 3):
        changes[key] = [*gguf_vocabulary(chat_tokenizer, "gpt-2")[key], extra]
    tokens, logits = logits_of(as_gguf(model, changes, {"v.patch_embedding.bias": np.ones(8)}))
    assert error(logits, model(torch.tensor([tokens])).logits[0]) < 0.05 * coarseness


def test_a_split_file_is_the_same_model(as_gguf, tmp_path):
    as_gguf(name="split.gguf", split_max_tensors=8)
    assert (logits_of(tmp_path / "split-00002-of-00003.gguf")[1] == logits_of(as_gguf())[1]).all()
