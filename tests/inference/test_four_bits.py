"""The decoder with 4-bit weights, on small random models."""

import numpy as np
import pytest
import torch

from cortex.errors import SettingsError, StorageError
from cortex.inference import decoder_for, int4_weights, packs
from cortex.inference.gguf.loading import _CONVERTERS
from cortex.inference.llama import MATRICES
from cortex.inference.llama_packs import load_packed
from cortex.settings import CpuSettings, TurboQuantSettings, load_settings

EXACT, FOUR = TurboQuantSettings(enabled=False), CpuSettings(weight_bits=4)
MODELS = {
    "odd sizes": ("llama", {"hidden_size": 200, "head_dim": 100, "intermediate_size": 77, "mlp_bias": True}),
    "norms after": ("gemma3_text", {"head_dim": 48, "sliding_window": 21}),
    "short context": ("llama", {"max_position_embeddings": 100}),
}


@pytest.fixture(scope="module")
def four(tiny_language_model, chat_tokenizer):
    return decoder_for(tiny_language_model(), chat_tokenizer, cpu=FOUR)


@pytest.mark.parametrize("name", MODELS)
def test_it_strays_from_transformers_no_more_than_the_rounding_explains(
    name, tiny_language_model, chat_tokenizer, tokens
):
    model = tiny_language_model(MODELS[name][0], **MODELS[name][1])
    found = decoder_for(model, chat_tokenizer, cpu=FOUR).start(EXACT).append(tokens[:100], 100).logits
    truth = model(torch.tensor([tokens[:100]])).logits[0].numpy()
    for matrix in (weights for weights in model.model.layers.parameters() if weights.ndim == 2):
        matrix += torch.randn_like(matrix) * matrix.std() * 0.0115**0.5  # the error of 16 even levels
    noisy = model(torch.tensor([tokens[:100]])).logits[0].numpy()
    assert 0.5 < np.linalg.norm(found - truth) / np.linalg.norm(noisy - truth) < 1.1


def test_a_token_has_one_result_however_it_is_batched(four, tokens):
    whole, sequence = four.start().append(tokens[:60], 60).logits, four.start()
    parts = [sequence.append(part, len(part)).logits for part in (tokens[:1], tokens[1:9], tokens[9:60])]
    assert (np.concatenate(parts) == whole).all()


def test_it_is_smaller_and_refuses_the_caches_of_int8(four, native, tokens, tmp_path):
    assert four.nbytes < 0.66 * native.nbytes
    sequence = native.start()
    sequence.append(tokens[:20])
    sequence.save(tmp_path / "cache")
    with pytest.raises(StorageError):
        four.load(tmp_path / "cache")


def test_the_matrix_that_rounding_harms_most_stays_int8(tiny_language_model, chat_tokenizer):
    model = tiny_language_model(num_hidden_layers=4)
    for number, layer in enumerate(model.model.layers):
        layer.self_attn.o_proj.weight *= 0.01
        layer.mlp.down_proj.weight *= 1 if number == 2 else 0.01
    arrays = decoder_for(model, chat_tokenizer, cpu=FOUR).arrays
    assert arrays["down_bits"].tolist() == [4, 4, 8, 4]
    assert all(len(arrays[kind]) + len(arrays[f"{kind}_int4"]) == 4 for kind in MATRICES)


def test_layers_that_all_stay_int8_give_int8s_logits(native, tiny_language_model, chat_tokenizer, tokens, monkeypatch):
    monkeypatch.setattr(int4_weights, "_INT8_SHARE", 1)
    kept = decoder_for(tiny_language_model(), chat_tokenizer, cpu=FOUR)
    assert (kept.start().append(tokens[:50]).logits == native.start().append(tokens[:50]).logits).all()


def test_the_int8_packs_that_users_have_still_open(monkeypatch):
    """After an edit to the packing code, add to _EARLIER_VERSIONS if it packs the same bytes, or else change these."""
    monkeypatch.setattr(packs, "open_or_build", lambda origin, build, kind, version: version[:8])
    found = [load_packed(None, None, str, 8, converters) for converters in ((), _CONVERTERS)]
    assert found == ["2ecf87bd", "b6e7448c"]


def test_other_widths_are_refused():
    with pytest.raises(SettingsError, match=r"cpu\.weight_bits"):
        load_settings(overrides={"cpu.weight_bits": "6"})
