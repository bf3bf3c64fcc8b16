"""One pass through the Llama network as a fixed series of launches on fixed buffers, which a CUDA graph can replay."""

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from cortex.inference.decoder import PASS_ROWS
from cortex.inference.gpu import attention, choice, layers
from cortex.inference.gpu.codebook import Codebook
from cortex.inference.gpu.plan import DRAWS, NARROW, SHARES, WORK, Launch
from cortex.inference.gpu.weights import Weights
from cortex.inference.llama_config import Architecture

_NUMBERS = 4096  # that one program of a small kernel takes
_PROGRAMS = 6  # for each multiprocessor. It holds two or three at once, and either way they make whole waves
_FIRST_TABLE = 2**16


class Attention:
    """The buffers and the two launches of attention, for every layer in turn."""

    def __init__(self, shape: Architecture, device: torch.device) -> None:
        processors = torch.cuda.get_device_properties(device).multi_processor_count if device.type == "cuda" else 1
        self._shape, self.programs = shape, max(_PROGRAMS * processors // shape.kv_heads, 1)
        self.queries = torch.zeros(PASS_ROWS, shape.heads, shape.head, dtype=torch.float16, device=device)
        self.entropies = torch.zeros(shape.layers, PASS_ROWS, shape.heads, device=device)
        self._mixes = torch.zeros(SHARES, shape.heads, shape.head, device=device)
        self._sums = torch.zeros(SHARES, shape.heads, 3, device=device)

    def __call__(self, table: Tensor, launch: Launch, book: Codebook, layer: int, out: Tensor) -> None:
        shape, count = self._shape, launch.rows * self._shape.heads
        attention.attend[shape.kv_heads, self.programs](
            table[WORK:], self.queries, self._mixes, self._sums, book.rotation, book.signs, layer,
            min(shape.windows[layer], 2**30), launch.splits, shape.heads, shape.kv_heads, launch.tile, book.format,
            num_warps=4 if launch.tile == NARROW else 8,
        )  # fmt: skip
        tile = max(2 * _NUMBERS // (launch.splits * shape.head), 1)
        attention.merge[(cdiv(count, tile),)](
            table, self._mixes, self._sums, out, self.entropies[layer],
            count, shape.heads, shape.head, launch.splits, tile,
        )  # fmt: skip


class Network:
    def __init__(self, shape: Architecture, weights: Weights) -> None:
        self.shape, self.weights, device = shape, weights, weights.words.device

        def rows(width: int, dtype: torch.dtype = weights.dtype) -> Tensor:
            return torch.zeros(PASS_ROWS, width, dtype=dtype, device=device)

        self.table = torch.zeros(_FIRST_TABLE, dtype=torch.int64, device=device)
        self.masks = rows(cdiv(shape.words, 8), torch.uint8)
        self.attention = Attention(shape, device)
        self.logits = rows(shape.words)
        # All that the host reads of a row: its token, its logits' entropy, each layer's entropy and its hidden state.
        self.results = rows(2 + shape.layers + shape.hidden, torch.float32)
        self._frequencies = torch.tensor(shape.frequencies[0], device=device)
        self._state, self._turns = rows(shape.hidden, torch.float32), rows(shape.head, torch.float32)
        self._means = torch.zeros(shape.layers, PASS_ROWS, device=device)
        qkv, context = (shape.heads + 2 * shape.kv_heads) * shape.head, shape.heads * shape.head
        self._buffers = [rows(n) for n in (shape.hidden, qkv, context, shape.hidden, 2 * shape.inner, shape.inner)]
        self._width = next_power_of_2(shape.hidden)
        self._tile = max(_NUMBERS // self._width, 1)

    def run(self, launch: Launch, book: Codebook, depth: int | None = None) -> None:
        """It allocates nothing, and the host reads nothing. With `depth`, it ends after that many layers."""
        shape, weights, count = self.shape, self.weights, launch.rows
        normal, qkv, context, update, both, gated = (buffer[:count] for buffer in self._buffers)
        layers.embed[(cdiv(count, self._tile),)](
            self.table, weights.words, self._state, self._frequencies, self._turns,
            count, float(shape.amplitudes[0]), shape.hidden, shape.head, self._width, self._tile,
        )  # fmt: skip
        for number, layer in enumerate(weights.layers[:depth]):
            self._norm(update if number else None, layer.first_norm, normal)
            layer.qkv(normal, qkv)
            self._place(qkv, layer.head_norms, number)
            self.attention(self.table, launch, book, number, context)
            layer.merge(context, update)
            self._norm(update, layer.second_norm, normal)
            layer.up(normal, both)
            layers.gate[(cdiv(gated.numel(), _NUMBERS // 2),)](both, gated, count, shape.inner, _NUMBERS // 2)
            layer.down(gated, update)
        if launch.outputs:
            self._norm(update, weights.last_norm, normal)
            self._conclude(normal)

    def _norm(self, update: Tensor | None, gains: Tensor, out: Tensor) -> None:
        layers.add_and_norm[(cdiv(len(out), self._tile),)](
            self._state, update, gains, out, len(out), self.shape.epsilon, self.shape.hidden, self._width, self._tile,
            num_warps=8,
        )  # fmt: skip

    def _place(self, qkv: Tensor, head_norms: Tensor | None, layer: int) -> None:
        shape = self.shape
        count, tile = qkv.numel() // shape.head, _NUMBERS // 2 // shape.head
        layers.place[(cdiv(count, tile),)](
            self.table, qkv, self._turns, head_norms, self.attention.queries,
            count, layer, shape.epsilon, shape.heads, shape.kv_heads, shape.head, tile, num_warps=8,
        )  # fmt: skip

    def _conclude(self, hidden: Tensor) -> None:
        shape, count = self.shape, len(hidden)
        self.weights.unembed(hidden, self.logits[:count])
        choice.choose[(count,)](
            self.table, self.table[DRAWS:WORK].view(torch.float64), self.logits, self.masks, self.results,
            self.results.shape[1], shape.words, min(next_power_of_2(shape.words), _NUMBERS), num_warps=16,
        )  # fmt: skip
        torch.mean(self.attention.entropies, 2, out=self._means)
        self.results[:count, 2 : 2 + shape.layers].copy_(self._means.T[:count])
        self.results[:count, 2 + shape.layers :].copy_(hidden)
