"""Both decoders against transformers, on small random models."""

import json

import numpy as np
import pytest
import torch
import transformers

from cortex.errors import InputError, ModelError
from cortex.inference import decoder_for, load_decoder, loading
from cortex.inference.native import NativeDecoder
from cortex.inference.tensors import fingerprint_of
from cortex.inference.torch_decoder import TorchDecoder
from cortex.settings import TurboQuantSettings

EXACT = TurboQuantSettings(enabled=False)
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
TRAINED = {"original_max_position_embeddings": 175, "rope_theta": 5e4}
GRANITE = {"embedding_multiplier": 12, "residual_multiplier": 0.22, "attention_multiplier": 0.1, "logits_scaling": 8}
GEMMA = {"head_dim": 48, "query_pre_attn_scalar": 20, "sliding_window": 21, "num_hidden_layers": 3}
GEMMA_ROPE = {"sliding_window_pattern": 2, "rope_scaling": {"rope_type": "linear", "factor": 8.0}}
LONGROPE = {"rope_type": "longrope", "short_factor": np.linspace(1, 3, 12).tolist(), "long_factor": [9.0] * 12}
PHI4 = {"partial_rotary_factor": 0.75, "original_max_position_embeddings": 250, "tie_word_embeddings": True}
NATIVE = {
    "smollm": ("llama", {"tie_word_embeddings": True, "hidden_size": 192, "num_attention_heads": 6}),
    "llama 3": ("llama", {"rope_parameters": LLAMA3 | TRAINED}),
    "biases": ("llama", {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 4}),
    "odd sizes": ("llama", {"hidden_size": 200, "head_dim": 100, "intermediate_size": 77, "vocab_size": 341}),
    "small heads": ("llama", {"hidden_size": 56, "num_attention_heads": 7, "num_key_value_heads": 1}),
    "linear": ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 3.0, "rope_theta": 1e4}}),
    "mistral": ("mistral", {"sliding_window": 21}),
    "qwen2": ("qwen2", {"use_sliding_window": True, "sliding_window": 90, "max_window_layers": 1}),
    "yarn": ("qwen2", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0} | TRAINED}),
    "qwen3": ("qwen3", {"head_dim": 128}),
    "granite": ("granite", GRANITE),
    "smollm3": ("smollm3", {"no_rope_layer_interval": 2, "pad_token_id": None}),
    "gemma 3": ("gemma3_text", GEMMA | GEMMA_ROPE),
    "phi-3": ("phi3", {"sliding_window": 47, "pad_token_id": None, "num_key_value_heads": 4}),
    "phi-4": ("phi3", PHI4 | {"rope_scaling": LONGROPE, "pad_token_id": None}),
}
OTHERS = {
    "gpt2": {},
    "gemma2": {"head_dim": 24, "sliding_window": 21},
    "phi": {},
    "bloom": {},
    "mamba": {"state_size": 4},
}


def error(found, expected):
    return float(np.linalg.norm(found - np.asarray(expected)) / np.linalg.norm(expected))


def compare(decoder, model, tokens, tolerance):
    sequence = decoder.start(EXACT)
    steps = [sequence.append(part, len(part)) for part in (tokens[:-3], tokens[-3:-2], tokens[-2:])]
    logits, logit_entropy, attention_entropy, hidden = map(np.concatenate, zip(*steps, strict=True))
    truth = model(torch.tensor([tokens]), output_attentions=True, output_hidden_states=True)
    assert error(logits, truth.logits[0]) < tolerance
    assert error(hidden, truth.hidden_states[-1][0]) < tolerance
    assert error(logit_entropy, torch.distributions.Categorical(logits=truth.logits[0]).entropy()) < tolerance / 5
    for layer, weights in enumerate(getattr(truth, "attentions", ())):
        assert error(attention_entropy[:, layer], torch.special.entr(weights[0]).sum(-1).mean(0)) < tolerance / 5


@pytest.mark.parametrize("name", NATIVE)
def test_the_native_decoder_agrees_with_transformers(name, tiny_language_model, chat_tokenizer, tokens, coarseness):
    model = tiny_language_model(NATIVE[name][0], **NATIVE[name][1])
    decoder = decoder_for(model, chat_tokenizer)
    assert isinstance(decoder, NativeDecoder)
    compare(decoder, model, tokens[:230], tolerance=0.04 * coarseness)
    assert decoder.fingerprint == fingerprint_of(dict(model.named_parameters())), "so saved sequences still load"


def test_longrope_stops_where_its_frequencies_would_change(tiny_language_model, chat_tokenizer, tokens):
    decoder = decoder_for(tiny_language_model("phi3", **NATIVE["phi-4"][1]), chat_tokenizer)
    with pytest.raises(InputError, match="at most 250"):
        decoder.start().append(tokens[:251])


@pytest.mark.parametrize("name", ["odd sizes", "small heads", "qwen2", "qwen3"])
@pytest.mark.parametrize("scheme", [{"bits": 4}, {"bits": 3, "qjl": True}, {"bits": 2, "levels": "uniform"}])
def test_reading_codes_is_like_reading_what_they_stand_for(
    name, scheme, tiny_language_model, chat_tokenizer, tokens, tmp_path, coarseness
):
    model = tiny_language_model(NATIVE[name][0], **NATIVE[name][1])
    native = decoder_for(model, chat_tokenizer)
    sequence = native.start(TurboQuantSettings(**scheme))
    sequence.append(tokens[:310])
    sequence.save(tmp_path / "saved")
    expanded = TorchDecoder("twin", model, native.tokenizer).load(tmp_path / "saved")
    assert (
        error(sequence.append(tokens[310:330], 20).logits, expanded.append(tokens[310:330], 20).logits)
        < 0.03 * coarseness
    )


@pytest.mark.parametrize("kind", OTHERS)
def test_any_other_model_runs_on_transformers(kind, tiny_language_model, chat_tokenizer, tokens):
    model = tiny_language_model(kind, **OTHERS[kind])
    decoder = decoder_for(model, chat_tokenizer)
    assert isinstance(decoder, TorchDecoder)
    compare(decoder, model, tokens[:50], tolerance=0.002)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_the_callers_model_is_left_alone_and_its_changes_are_seen(kind, tiny_language_model, chat_tokenizer, tokens):
    model = tiny_language_model(kind).train()
    model.set_attn_implementation("sdpa")
    before = {name: value.clone() for name, value in model.state_dict().items()}
    decoder = decoder_for(model, chat_tokenizer)
    logits = decoder.start().append(tokens[:20]).logits
    assert decoder_for(model, chat_tokenizer) is decoder
    assert (decoder.start().append(tokens[:20]).logits == logits).all(), "no dropout"
    assert model.training and model.config._attn_implementation == "sdpa"
    assert not any(module._forward_hooks for module in model.modules())
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    model.get_output_embeddings().weight.data *= 2
    assert error(decoder_for(model, chat_tokenizer).start().append(tokens[:20]).logits, logits) > 0.3


def test_a_model_with_hooks_keeps_them(tiny_language_model, chat_tokenizer, tokens):
    model = tiny_language_model()
    model.model.layers[0].mlp.register_forward_hook(lambda module, inputs, output: 3 * output)
    compare(decoder_for(model, chat_tokenizer), model, tokens[:20], tolerance=0.002)


@pytest.fixture
def save(tmp_path, chat_tokenizer):
    def save(model, **options):
        model.save_pretrained(tmp_path, **options)
        chat_tokenizer.save_pretrained(tmp_path)
        return tmp_path

    return save


def test_a_sharded_folder_loads_once_with_its_template_and_stop_tokens(
    tiny_language_model, chat_tokenizer, save, tokens
):
    model = tiny_language_model("qwen3", head_dim=32).bfloat16()
    model.generation_config.eos_token_id = [5, 6]
    folder = save(model, max_shard_size="100KB")
    assert len(list(folder.glob("*.safetensors"))) > 2
    decoder, in_memory = load_decoder(folder), decoder_for(model, chat_tokenizer)
    assert load_decoder(f"{folder}/.") is decoder
    assert (decoder.start().append(tokens).logits == in_memory.start().append(tokens).logits).all()
    assert decoder.tokenizer.stop_tokens == {5, 6, chat_tokenizer.eos_token_id}
    messages = [{"role": "user", "content": "Who painted it?"}]
    assert (
        decoder.tokenizer.encode_chat(messages)
        == chat_tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    )


def test_the_older_spelling_of_rope_scaling_is_read(tiny_language_model, save, tokens, coarseness):
    model = tiny_language_model(rope_parameters=LLAMA3 | TRAINED)
    path = save(model) / "config.json"
    config = json.loads(path.read_text())
    scaling = config.pop("rope_parameters")
    path.write_text(json.dumps(config | {"rope_theta": scaling.pop("rope_theta"), "rope_scaling": scaling}))
    compare(load_decoder(path.parent), model, tokens[:100], tolerance=0.04 * coarseness)


def test_the_text_half_of_gemma_3_runs_from_a_config_as_google_writes_it(tiny_language_model, save, tokens, coarseness):
    text = tiny_language_model("gemma3_text", **GEMMA | GEMMA_ROPE)
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Gemma3Config(text_config=text.config, vision_config=vision | {"vision_use_head": False})
    model = transformers.Gemma3ForConditionalGeneration(config)
    model.model.language_model, model.lm_head = text.model, text.lm_head
    path = save(model) / "config.json"
    saved = json.loads(path.read_text())
    sizes = ("hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads", "vocab_size")
    saved["text_config"] = {key: saved["text_config"][key] for key in sizes} | GEMMA | GEMMA_ROPE
    path.write_text(json.dumps(saved))
    decoder = load_decoder(path.parent)
    assert isinstance(decoder, NativeDecoder) and decoder.fingerprint == fingerprint_of(dict(model.named_parameters()))
    compare(decoder, text, tokens[:100], tolerance=0.04 * coarseness)


def test_an_unsupported_model_is_named_with_the_way_out(tiny_language_model, save, monkeypatch, capsys):
    folder = save(tiny_language_model("gpt2"))
    with monkeypatch.context() as without_torch, pytest.raises(ModelError, match=r"GPT2LMHeadModel.*Qwen3.*\[torch\]"):
        without_torch.setattr(loading, "has_torch_extra", lambda: False)
        load_decoder(folder)
    assert isinstance(load_decoder(folder), TorchDecoder)
    assert "Using transformers" in capsys.readouterr().err


def test_an_encoder_is_refused(tiny_model):
    with pytest.raises(ModelError, match="not a whole language model"):
        load_decoder(tiny_model("BertForQuestionAnswering")[0])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("config.json", {"num_key_value_heads": 3}, "do not fit together"),
        ("config.json", {"model_type": "mistral", "architectures": None, "sliding_window": -1}, "sliding_window is -1"),
        ("config.json", {"hidden_size": None}, "malformed"),
        ("config.json", {"intermediate_size": 64}, "no tensor .*gate_proj"),
        ("model.safetensors.index.json", {"weight_map": {"a": "../other.safetensors"}}, "shards by name"),
        ("model.safetensors.index.json", {"weight_map": {"a": "gone.safetensors"}}, "lacks .*gone"),
    ],
)
def test_a_broken_folder_is_explained(name, change, message, tiny_language_model, save):
    path = save(tiny_language_model(), max_shard_size="300KB") / name
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        load_decoder(path.parent)
