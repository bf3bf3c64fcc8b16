"""What surrounds the kernels on a real device, against a stand-in for PyTorch's CUDA."""

import gc
import weakref
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from cortex.inference.gpu import decoder, graphs
from cortex.inference.llama_config import Multipliers, UnsupportedModelError


def test_no_graph_is_destroyed_while_another_can_be_replayed(monkeypatch):
    alive, ended, collecting = weakref.WeakSet(), [], []

    class Graph:
        def __init__(self):
            alive.add(self)

        def replay(self):
            pass

        def reset(self):
            ended.append(self)

    def interrupted():
        collecting.append(gc.isenabled())
        if len(collecting) == 2:
            raise KeyboardInterrupt

    cuda = Mock(CUDAGraph=Graph, stream=nullcontext, graph=lambda *arguments, **options: nullcontext())
    monkeypatch.setattr(graphs, "torch", SimpleNamespace(cuda=cuda))
    runner = graphs.Graphs(torch.device("cuda"))
    runner.run("first", lambda: None)
    try:  # noqa: SIM105
        runner.run("second", interrupted)
    except KeyboardInterrupt:  # unlike pytest.raises, this lets go of the traceback
        pass
    assert len(alive) == 2 and not ended and collecting == [True, False] and gc.isenabled()
    runner.clear()
    assert len(ended) == 2


def test_triton_without_a_compiler_is_a_reason_and_not_a_crash(monkeypatch):
    triton = Mock()
    triton.runtime.driver.active.get_current_target.side_effect = RuntimeError("Failed to find C compiler.")
    monkeypatch.setattr(decoder, "triton", triton)
    monkeypatch.setattr(decoder, "INTERPRETED", SimpleNamespace(value=False))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 9))
    with pytest.raises(UnsupportedModelError, match="Failed to find C compiler"):
        decoder.check_supported(
            SimpleNamespace(kind="llama", head=64, multipliers=Multipliers(), rotary=(True,)), torch.device("cuda")
        )
