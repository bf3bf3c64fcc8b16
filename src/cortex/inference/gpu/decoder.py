"""The decoder that runs the Llama family on Cortex's Triton kernels.

A pass is one copy to the device, one graph, and one copy back, which is the only time that the host waits.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import triton

from cortex.inference.cache import Part
from cortex.inference.chat import ChatTokenizer
from cortex.inference.decoder import Decoder, Drawn, Feed, Floats, Step
from cortex.inference.gpu import compression
from cortex.inference.gpu.codebook import HEAD_SIZES, Codebook
from cortex.inference.gpu.codes import INTERPRETED
from cortex.inference.gpu.graphs import Graphs
from cortex.inference.gpu.network import Network
from cortex.inference.gpu.plan import Launch, plan
from cortex.inference.gpu.weights import Weights
from cortex.inference.kernels.pages import Layout
from cortex.inference.llama_config import FAMILY, Architecture, Multipliers, UnsupportedModelError
from cortex.inference.tensors import TensorStore, fingerprint_of

_launching = threading.RLock()  # one stream is captured at a time, and Triton's interpreter runs one kernel


@contextmanager
def _turn(device: torch.device) -> Iterator[None]:
    """Triton launches on the thread's current device, whatever its arguments' is."""
    current = torch.cuda.device(device) if device.type == "cuda" else nullcontext()
    # A buffer or a graph that was made in a caller's inference mode could not be written to outside it.
    with _launching, current, torch.inference_mode(False):
        yield


@dataclass(frozen=True)
class DeviceStore(TensorStore):
    """Blocks and pages never move once they are made, and kernels find them by the addresses in a pass's table."""

    _books: dict[int, Codebook] = field(default_factory=dict)

    def codebook(self, layout: Layout) -> Codebook:
        if id(layout) not in self._books:  # `layout_for` keeps each layout for good
            self._books[id(layout)] = Codebook.of(layout, self.device)
        return self._books[id(layout)]

    def compress(self, layout: Layout, blocks: list[Part]) -> Part:
        page = torch.empty(self.layers, self.heads, layout.record, dtype=torch.uint8, device=self.device)
        with _turn(self.device):
            book = self.codebook(layout)
            compression.compress[self.layers * self.heads, 2](
                *(block.data for block in blocks),
                page,
                book.rotation,
                book.signs,
                book.levels,
                book.format,
                num_warps=8,
            )
        return self.hold(page)


def check_supported(shape: Architecture, device: torch.device) -> None:
    if shape.kind in ("gemma3_text", "phi3"):
        raise UnsupportedModelError(f"it is a {FAMILY[shape.kind]}")
    if shape.multipliers != Multipliers() or not all(shape.rotary):
        raise UnsupportedModelError("it scales its layers, or leaves RoPE out of some")
    if shape.head not in HEAD_SIZES:
        raise UnsupportedModelError(f"its heads have {shape.head} channels, and not one of {HEAD_SIZES}")
    if (device.type == "cpu") != INTERPRETED.value:
        raise UnsupportedModelError("TRITON_INTERPRET=1 is for the CPU alone, and the kernels need it there")
    if device.type == "cpu":
        return
    if device.type != "cuda" or torch.version.hip or torch.cuda.get_device_capability(device)[0] < 8:
        raise UnsupportedModelError("they need an NVIDIA GPU of compute capability 8.0 or more")
    try:
        triton.runtime.driver.active.get_current_target()  # builds Triton's link to the driver
    except Exception as error:  # from the search for a compiler, the compiler itself, or the loader
        raise UnsupportedModelError(
            f"Triton, which needs a C compiler and Python's headers, cannot start ({str(error)[:200]})"
        ) from error


class TritonDecoder(Decoder):
    can_draw = True
    store: DeviceStore

    def __init__(
        self,
        name: str,
        shape: Architecture,
        parameters: Mapping[str, torch.Tensor],
        tokenizer: ChatTokenizer,
        device: torch.device,
        weight_bits: int = 16,
    ) -> None:
        self.name, self.tokenizer, self.words, self.context = name, tokenizer, shape.words, shape.context
        self.fingerprint, self.rope = fingerprint_of(parameters), shape.rope
        with _turn(device):
            self.network = Network(shape, Weights(parameters, shape, device, weight_bits))
        self.store = DeviceStore(shape.layers, shape.kv_heads, shape.head, torch, self.network.table.device)
        self._graphs = Graphs(self.store.device)

    def _run(self, feeds: list[Feed]) -> list[Any]:
        network, layout = self.network, feeds[0].sequence.cache.layout
        ends = np.cumsum([len(feed.tokens) for feed in feeds]).tolist()
        wanted = [slice(end - feed.outputs, end) for feed, end in zip(feeds, ends, strict=True)]
        with _turn(self.store.device):
            launch, book = self._send(feeds), self.store.codebook(layout)
            for feed, rows in zip(feeds, wanted, strict=True):
                if feed.draws and feed.draws.allowed and feed.outputs:
                    bits = np.frombuffer(feed.draws.allowed, np.uint8, network.masks.shape[1])
                    network.masks[rows.stop - 1].copy_(torch.tensor(bits), non_blocking=True)
            self._graphs.run((launch, id(layout)), lambda: network.run(launch, book))
            results = _fetch(network.results[: ends[-1] if launch.outputs else 1])
            return [self._outcome(feed, results[rows], rows) for feed, rows in zip(feeds, wanted, strict=True)]

    def _send(self, feeds: list[Feed]) -> Launch:
        network, shape = self.network, self.network.shape
        launch, table = plan(feeds, shape.heads // shape.kv_heads, network.attention.programs)
        if len(table) > len(network.table):
            network.table = network.table.new_zeros(2 * len(table))
            self._graphs.clear()
        # CUDA stages a copy from ordinary memory before it returns, so `table` need not outlive the call.
        network.table[: len(table)].copy_(torch.from_numpy(table), non_blocking=True)
        return launch

    def _outcome(self, feed: Feed, results: Floats, rows: slice) -> Step | Drawn:
        rest = results[:, 1], results[:, 2 : 2 + self.store.layers], results[:, 2 + self.store.layers :]
        if feed.draws:
            return Drawn(results[:, 0].astype(np.int64), *rest)
        logits = _fetch(self.network.logits[rows]) if feed.outputs else np.empty((0, self.words), np.float32)
        return Step(logits, *rest)

    def _attention(self, feed: Feed, layer: int) -> Floats:
        cache, shape = feed.sequence.cache, self.network.shape
        with _turn(self.store.device):
            # A pass that ends with this layer leaves its queries behind, scaled for a softmax to base 2.
            self.network.run(self._send([feed]), self.store.codebook(cache.layout), depth=layer + 1)
            queries = self.network.attention.queries[: len(feed.tokens)].float() * float(np.log(2))
            by_head = queries.reshape(len(queries), shape.kv_heads, -1, shape.head).transpose(0, 1).flatten(1, 2)
            pairs = zip(by_head, cache.read(layer)[0], strict=True)
            return _fetch(torch.stack([(head @ keys.float().T).softmax(1).mean(0) for head, keys in pairs]).mean(0))


def _fetch(values: torch.Tensor) -> Floats:
    """Wait for the device, and take a copy that the next pass will not write over."""
    return np.asarray(values.to("cpu", copy=True).float().numpy())
