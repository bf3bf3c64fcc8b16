"""Choosing a device, running out of its memory, and the encoders' path through PyTorch. None of it needs a GPU."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from typer.testing import CliRunner

from cortex.cli.app import app
from cortex.errors import ModelError, SettingsError
from cortex.inference import (
    CrossEncoder,
    EntailmentModel,
    SpanModel,
    devices,
    encoders,
    load_decoder,
    loading,
    pretrained,
    torch_decoder,
    torch_encoder,
)
from cortex.inference.devices import GpuMemoryError
from cortex.inference.hub import ModelFiles
from cortex.inference.native import NativeDecoder
from cortex.inference.torch_decoder import TorchDecoder
from cortex.memory.fences.oracle import Stance
from cortex.memory.lock import LOCK
from cortex.memory.models import Models
from cortex.settings import GpuSettings, TurboQuantSettings, load_settings

BRIDGE = "The harbour bridge opened in March 1932, eight years after work on it began."
PAIRS = [("Who painted the lighthouse?", BRIDGE), ("When?", "In March.")]


def full(*arguments, **options):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.fixture
def folder(tiny_language_model, chat_tokenizer, tmp_path):
    tiny_language_model().save_pretrained(tmp_path)
    chat_tokenizer.save_pretrained(tmp_path)
    return tmp_path


@pytest.fixture
def as_gpu(monkeypatch):
    """PyTorch's own CPU device stands in for a GPU that has been found."""
    for module in (loading, encoders):
        monkeypatch.setattr(module, "choose_device", lambda wanted: wanted if wanted == "cpu" else "cpu:0")


def test_without_a_gpu_pytorch_is_never_imported(python):
    script = """
import sys
from cortex.inference import devices
devices._built_for_cuda = lambda: True
print(devices.choose_device("auto"), "torch" in sys.modules)
"""
    assert python("-c", script, CUDA_VISIBLE_DEVICES="")().split() == ["cpu", "False"]


def test_a_device_that_is_not_there_is_refused(folder, monkeypatch):
    result = CliRunner().invoke(app, ["run", "Hi", "--model", str(folder), "--device", "CUDA:99"])
    assert result.exit_code == 2 and "cannot run on cuda:99" in result.stderr
    with pytest.raises(SettingsError, match="auto, cpu, cuda, cuda:N or mps"):
        load_settings(overrides={"gpu.device": "gpu"})
    monkeypatch.setattr(devices, "has_torch_extra", lambda: False)
    with pytest.raises(ModelError, match=r"\[torch\]"):
        devices.choose_device("cuda")


def test_a_model_that_does_not_fit_names_a_setting_that_would(folder, as_gpu, monkeypatch, capsys):
    weights = (folder / "model.safetensors").stat().st_size
    monkeypatch.setattr(pretrained, "interprets_kernels", lambda gpu: True)
    monkeypatch.setattr(pretrained, "_shape_for_kernels", lambda *arguments: None)
    for free, setting in (weights // 2, "gpu.weight_bits=8"), (weights // 9, "gpu.device=cpu"):
        monkeypatch.setattr(pretrained, "free_memory", lambda device, free=free: pretrained._HEADROOM + free)
        with pytest.raises(GpuMemoryError, match=setting):
            load_decoder(folder, gpu=GpuSettings(device="cuda"))
    assert isinstance(load_decoder(folder, gpu=GpuSettings(device="auto")), NativeDecoder)
    assert "Using the processor" in capsys.readouterr().err
    assert load_decoder(folder, gpu=GpuSettings()) is load_decoder(folder, gpu=GpuSettings())
    with pytest.raises(GpuMemoryError):  # what fell back to the CPU does not stand in for a named GPU
        load_decoder(folder, gpu=GpuSettings(device="cuda"))


@pytest.mark.parametrize(
    ("scheme", "advice"),
    [({"enabled": False}, "enabled=true, 3.3 times"), ({}, "bits=2, 1.7 times"), ({"bits": 2}, "=cpu")],
)
def test_a_cache_that_does_not_fit_names_one_and_loses_nothing(
    native, tiny_language_model, monkeypatch, scheme, advice
):
    decoder = TorchDecoder("tiny", tiny_language_model(), native.tokenizer)
    (sequence := decoder.start(TurboQuantSettings(**scheme))).append(range(16))
    expected = sequence.fork().append([5]).logits
    with monkeypatch.context() as patch, pytest.raises(GpuMemoryError, match=advice):
        patch.setattr(torch, "zeros", full)
        sequence.append([5])
    assert np.array_equal(sequence.append([5]).logits, expected)


class FarAway(TorchDispatchMode):
    """Makes the meta device as strict as a GPU: no host tensor may meet one of its own, but a copy can be fetched."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        tensors = [each for each in tree_leaves((arguments, options)) if torch.is_tensor(each)]
        assert len({each.device for each in tensors if each.dim()}) <= 1, f"{operation} mixes devices"
        if tensors and tensors[0].is_meta and options.get("device") == torch.device("cpu"):
            return torch.zeros(tensors[0].shape, dtype=options.get("dtype") or tensors[0].dtype)
        if operation is torch.ops.aten._local_scalar_dense.default and tensors[0].is_meta:
            return False
        return operation(*arguments, **options)


def test_plain_pytorch_keeps_the_hosts_tensors_and_the_devices_apart(tiny_language_model, chat_tokenizer, tmp_path):
    model = tiny_language_model(num_hidden_layers=1).bfloat16()
    with FarAway():
        decoder = pretrained.wrap(model, chat_tokenizer, GpuSettings(), "meta")
        (sequence := decoder.start(TurboQuantSettings(qjl=True))).append(range(115), outputs=0)
        sequence.save(tmp_path / "saved")
        loaded = decoder.load(tmp_path / "saved")
        assert loaded.cache.pages[0].data.is_meta and decoder.attention(loaded, [5], 0).shape == (115,)
        assert loaded.keep(range(9)).append([5]).logits.shape == (1, decoder.words)


def test_deep_in_a_prompt_only_the_outputs_keep_their_attention(native, tiny_language_model, tokens, monkeypatch):
    decoder, kept = TorchDecoder("tiny", tiny_language_model(), native.tokenizer), []
    (whole := decoder.start()).append(tokens[:120], outputs=0)
    split, expected, forward = whole.fork(), whole.append(tokens[120:160], 2), decoder._forward

    def counted(tokens, **options):
        kept.append(len(tokens) * options["output_attentions"])
        return forward(tokens, **options)

    monkeypatch.setattr(decoder, "_forward", counted)
    monkeypatch.setattr(torch_decoder, "_MOST_WEIGHTS", 1000)
    found = split.append(tokens[120:160], 2)
    assert kept == [0, 2] and split.tokens == whole.tokens
    for ours, theirs in zip([*found, *split.append([5])], [*expected, *whole.append([5])], strict=True):
        assert ours == pytest.approx(theirs, abs=0.01)


def test_the_reranker_and_the_reader_agree_with_transformers(tiny_model, as_gpu):
    path, model, tokenizer = tiny_model("BertForSequenceClassification")
    truth = [model(**tokenizer(*pair, return_tensors="pt")).logits.item() for pair in PAIRS]
    assert CrossEncoder.load(str(path), device="cuda").score(PAIRS) == pytest.approx(truth, abs=1e-4)
    path, model, tokenizer = tiny_model("RobertaForQuestionAnswering")
    for pair, [window] in zip(PAIRS, SpanModel.load(str(path), device="cuda").read(PAIRS), strict=True):
        truth = model(**tokenizer(*pair, return_tensors="pt")).end_logits[0]
        assert window.end == pytest.approx(truth[-1 - len(window.end) : -1].numpy(), abs=1e-4)


def test_the_oracle_gives_the_verdicts_that_it_gives_on_the_cpu(as_gpu):
    claims = ["The bridge opened in 1932.", "The bridge was never finished.", "The bridge is painted grey."]
    ours, theirs = (
        np.concatenate(model.judge([(BRIDGE, claim) for claim in claims]))
        for model in (EntailmentModel(ModelFiles(*Models().locate(LOCK.oracle.model)), on) for on in ("cuda", "cpu"))
    )
    assert ours == pytest.approx(theirs, abs=0.02) and not np.array_equal(ours, theirs)
    assert [Stance(row[0], row[2]).supports for row in ours] == [True, False, False]


def test_an_encoder_moves_to_a_found_gpu_once_it_is_worth_it_and_back_if_that_is_full(tiny_model, as_gpu, monkeypatch):
    monkeypatch.setattr(encoders, "_torch_is_running", lambda: False)
    monkeypatch.setattr(encoders, "_WORTH_A_GPU", 150)
    model = CrossEncoder.load(str(tiny_model("BertForSequenceClassification")[0]), device="auto")
    on_cpu = model.score(PAIRS)
    assert model._network is model._on_cpu
    assert model.score(PAIRS * 9)[:2] == pytest.approx(on_cpu, abs=0.05)
    assert isinstance(model._network, torch_encoder.TorchNetwork)
    model._network._model = full
    assert np.array_equal(model.score(PAIRS), on_cpu)


def test_an_encoder_that_transformers_cannot_load_stays_on_the_cpu(tiny_model, as_gpu, monkeypatch, capsys):
    def refuse(*arguments, **options):
        raise KeyError("bert")

    files = ModelFiles(str(tiny_model("BertForSequenceClassification")[0]))
    monkeypatch.setattr(torch_encoder.transformers.AutoModel, "from_pretrained", refuse)
    assert np.array_equal(CrossEncoder(files, "auto").score(PAIRS), CrossEncoder(files, "cpu").score(PAIRS))
    assert "Using the processor" in capsys.readouterr().err
    with pytest.raises(ModelError, match="transformers cannot load"):
        CrossEncoder(files, "cuda")
