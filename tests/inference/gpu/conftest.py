"""The kernels run in Triton's interpreter. With TRITON_INTERPRET=0, the same tests run on a real GPU."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from cortex.settings import GpuSettings

collect_ignore_glob = [] if find_spec("triton") else ["test_*.py"]

SMALL = {"hidden_size": 64, "head_dim": 32, "num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 96}
COMPILE = Path(__file__).parents[3] / "benchmarks" / "gpu_compile.py", "--quick", "--targets", "89"


@pytest.fixture(scope="session")
def compiler():
    variables = os.environ | {"TRITON_INTERPRET": "0"}
    with Popen([sys.executable, *COMPILE], env=variables, text=True, stdout=PIPE, stderr=PIPE) as process:
        yield process
        process.kill()


@pytest.fixture(scope="session", autouse=True)
def head_start(request):
    """The interpreter keeps one core busy, so the compiler takes another, if its test is among those chosen."""
    if any("compiler" in test.fixturenames for test in request.session.items):
        request.getfixturevalue("compiler")


@pytest.fixture(scope="session")
def device():
    import torch

    return torch.device("cpu" if os.environ["TRITON_INTERPRET"] == "1" else "cuda")


@pytest.fixture(scope="session")
def on_kernels(tiny_language_model, chat_tokenizer, device):
    """Makes a small model, and gives it, on the CPU in float32, with its decoder on the kernels."""
    from cortex.inference.pretrained import wrap

    def make(kind="llama", dtype=None, weight_bits=16, **changes):
        model, twin = (tiny_language_model(kind, **SMALL | changes) for _ in range(2))
        gpu = GpuSettings(kernels=True, weight_bits=weight_bits)
        decoder = wrap(twin.to(dtype), chat_tokenizer, gpu, device.type)
        assert decoder.can_draw
        return model, decoder

    return make
