"""Files that cannot be run are refused with the reason."""

import gguf
import numpy as np
import pytest

from cortex.errors import ModelError
from cortex.inference import load_decoder
from cortex.settings import GpuSettings

Q8_K = np.zeros((128, 292), np.uint8), gguf.GGMLQuantizationType.Q8_K


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architecture": "mamba"}, "architecture mamba.*gemma3, granite"),
        ({"metadata": {"general.type": "adapter"}}, "not a whole model"),
        ({"metadata": {"llama.expert_count": 8}}, "mixture of experts"),
        ({"metadata": {"llama.block_count": None}}, "missing or malformed field: 'block_count'"),
        ({"metadata": {"llama.block_count": 2**31}}, "2,147,483,648 layers"),
        ({"metadata": {"llama.attention.head_count": [4, 4]}}, "malformed field"),
        ({"metadata": {"llama.rope.dimension_count": 16}}, "RoPE to part of a head"),
        ({"metadata": {"tokenizer.ggml.model": "rwkv"}}, "tokenizer of the kind rwkv"),
        ({"metadata": {"tokenizer.ggml.pre": "poro"}}, "pre-tokenizer poro"),
        ({"metadata": {"tokenizer.ggml.eos_token_id": 9999}}, "tokenizer in .* malformed"),
        ({"tensors": {"blk.1.ffn_up.weight": None}}, "no tensor blk.1.ffn_up.weight"),
        ({"tensors": {"blk.0.attn_sinks.weight": np.ones(4)}}, "attn_sinks"),
        ({"tensors": {"output_norm.weight": np.full(128, np.nan)}}, "damaged: output_norm.weight"),
        ({"endianess": gguf.GGUFEndian.BIG}, "big-endian"),
    ],
)
def test_what_is_unsupported_or_wrong_is_named(as_gguf, changes, message):
    with pytest.raises(ModelError, match=message):
        load_decoder(as_gguf(**changes))


def test_a_quantisation_that_cannot_be_read_is_named(as_gguf, tiny_language_model):
    path = as_gguf(tiny_language_model(intermediate_size=256), tensors={"blk.0.ffn_down.weight": Q8_K})
    with pytest.raises(ModelError, match=r"as Q8_K.*Q4_K"):
        load_decoder(path)
    gguf.GGUFReader(path, "r+").tensors[0].field.parts[4][0] = 999
    with pytest.raises(ModelError, match="newer than the gguf package"):
        load_decoder(path)


@pytest.mark.parametrize(("kept", "message"), [(0, "not a GGUF"), (10, "early"), (3000, "early"), (-100, "early")])
def test_a_file_that_was_cut_short(as_gguf, kept, message):
    path = as_gguf()
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ModelError, match=message):
        load_decoder(path)


def test_a_damaged_length_is_not_followed(as_gguf):
    gguf.GGUFReader(path := as_gguf(), "r+").fields["tokenizer.ggml.token_type"].parts[4][0] = 2**60
    with pytest.raises(ModelError, match=r"damaged GGUF file .*too long"):
        load_decoder(path)


def test_a_missing_file_or_part_and_a_gpu_are_explained(as_gguf, tmp_path):
    with pytest.raises(ModelError, match=r"no file .*absent\.gguf"):
        load_decoder(tmp_path / "absent.gguf")
    as_gguf(split_max_tensors=8)
    (tmp_path / "model-00003-of-00003.gguf").unlink()
    with pytest.raises(ModelError, match=r"no file .*00003-of-00003"):
        load_decoder(tmp_path / "model-00001-of-00003.gguf")
    with pytest.raises(ModelError, match="only on the processor"):
        load_decoder(as_gguf(), gpu=GpuSettings(device="cuda"))
