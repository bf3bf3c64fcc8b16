"""The decoder that runs the Llama family on Cortex's own kernels, with int8 or 4-bit weights."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np

from cortex.inference import llama
from cortex.inference.cache import Store
from cortex.inference.chat import ChatTokenizer
from cortex.inference.decoder import PASS_ROWS, Decoder, Feed, Floats, Step
from cortex.inference.kernels.cached_attention import SPARE_BLOCKS
from cortex.inference.kernels.crew import CREW, THREADS
from cortex.inference.kernels.int8 import Packed, aligned_floats
from cortex.inference.kernels.pages import BLOCK, Layout
from cortex.inference.kernels.tiles import ROWS
from cortex.inference.kernels.vectors import WIDTH
from cortex.inference.llama_config import Architecture
from cortex.inference.packs import Arrays


def stack_of(int8: Packed, int4: Packed, bits: Iterable[int]) -> llama.Stack:
    """`bits` says for each layer which of the two holds its matrix."""
    is_int8 = np.array([*bits]) == 8
    places = np.where(is_int8, np.cumsum(is_int8) - 1, -np.cumsum(~is_int8)).astype(np.int64)
    int4.flags.writeable = places.flags.writeable = False
    return llama.Stack(int8, int4, places)


class NativeDecoder(Decoder):
    """A token's results are the same, bit for bit, however it is batched and with any number of threads."""

    def __init__(self, name: str, shape: Architecture, arrays: Arrays, tokenizer: ChatTokenizer) -> None:
        self.name, self.tokenizer, self.words, self.context = name, tokenizer, shape.words, shape.context
        self.fingerprint = arrays["fingerprint"].tobytes().decode()
        self.rope = shape.rope
        self.store = Store(shape.layers, shape.kv_heads, shape.head + -shape.head % WIDTH)
        self._shape, self.arrays = shape, arrays
        fields: dict[str, Any] = arrays | {
            "windows": np.array(shape.windows, np.int64),
            "rotary": np.array(shape.rotary, np.int64),
        }
        for array in fields.values():
            array.flags.writeable = False  # as those from a file are, so that one compiled network serves both
        for kind in llama.MATRICES:
            int4, bits = arrays.get(f"{kind}_int4", arrays[kind][:0]), arrays.get(f"{kind}_bits", [8] * shape.layers)
            fields[kind] = stack_of(arrays[kind], int4, bits)
        self.weights = llama.Weights(*(fields[name] for name in llama.Weights._fields))
        self._sizes = llama.Sizes(
            shape.hidden, shape.heads, shape.kv_heads, shape.head, shape.words, shape.epsilon, shape.gelu
        )
        self.scratch = llama.make_scratch(self.weights, self._sizes, PASS_ROWS, shape.context)

    @property
    def nbytes(self) -> int:
        """The bytes of weights that each pass reads."""
        return sum(
            array.nbytes for part in self.weights for array in (part if isinstance(part, llama.Stack) else [part])
        )

    def _run(self, feeds: list[Feed]) -> list[Step]:
        return self._pass(feeds, self.weights, self.scratch)

    def _attention(self, feed: Feed, layer: int) -> Floats:
        shape, rows, cache = self._shape, len(feed.tokens), feed.sequence.cache
        # A pass that ends with this layer leaves its queries in the scratch.
        scratch = self.scratch._replace(qkv=aligned_floats(*self.scratch.qkv.shape))
        self._pass([feed], llama.layers_of(self.weights, 0, layer + 1), scratch)
        queries = scratch.qkv[:rows, : shape.heads * self.store.size].reshape(rows, shape.kv_heads, -1, self.store.size)
        queries = queries.swapaxes(0, 1).reshape(shape.kv_heads, -1, self.store.size) / shape.head**0.5
        total = np.zeros(cache.length, np.float32)
        for head, keys in zip(queries, cache.read(layer)[0], strict=True):
            scores = head @ keys.astype(np.float32).T
            weights = np.exp(scores - scores.max(axis=1, keepdims=True))
            total += (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
        return total / np.float32(shape.kv_heads)

    def forward(
        self, batch: llama.Batch, layout: Layout, weights: llama.Weights, scratch: llama.Scratch
    ) -> llama.Outputs:
        """One call of the compiled network. If any row is wanted, the last layer's output is left in the state."""
        shape, wanted = self._shape, len(batch.wanted)
        out = llama.Outputs(
            np.empty((wanted, len(self.weights.unembed_bias) + WIDTH), np.float32),
            np.empty(wanted, np.float32),
            np.empty((len(batch.state), shape.layers, shape.heads), np.float32),
            np.empty((wanted, batch.state.shape[1]), np.float32),
        )
        # The crew takes one call at a time, so threads can share the scratch.
        CREW.run(THREADS, llama.forward, weights, self._sizes, layout, batch, out, scratch)
        return out

    def _pass(self, feeds: list[Feed], weights: llama.Weights, scratch: llama.Scratch) -> list[Step]:
        shape, batch = self._shape, self.batch(feeds)
        out = self.forward(batch, feeds[0].sequence.cache.layout, weights, scratch)
        attention = out.attention_entropy[batch.wanted].mean(axis=2)
        whole = out.logits[:, : shape.words], out.logit_entropy, attention, out.hidden[:, : shape.hidden]
        ends = accumulate(feed.outputs for feed in feeds)
        return [
            Step(*(part[end - feed.outputs : end] for part in whole)) for feed, end in zip(feeds, ends, strict=True)
        ]

    def batch(self, feeds: list[Feed]) -> llama.Batch:
        shape, group = self._shape, self._shape.heads // self._shape.kv_heads
        tokens, positions, slots, homes, addresses, wanted = (list[int]() for _ in range(6))
        tiles = []
        for sequence, fed, outputs, _ in feeds:
            cache, top, bottom = sequence.cache, len(tokens), len(tokens) + len(fed)
            places = range(cache.length, cache.length + len(fed))
            tokens += fed
            positions += range(sequence.position, sequence.position + len(fed))
            slots += places
            homes += (cache.blocks[slot // BLOCK].address for slot in places)
            wanted += range(bottom - outputs, bottom)
            blocks = [cache.blocks[number].address for number in cache.block_numbers(len(cache.pages), places.stop)]
            start = len(addresses)
            addresses += [page.address for page in cache.pages] + blocks + blocks[-1:] * SPARE_BLOCKS
            bounds, end = (start, start + len(cache.pages), len(addresses)), bottom * group
            tiles += [(first, min(ROWS, end - first), *bounds) for first in range(top * group, end, ROWS)]
        state = aligned_floats(len(tokens), self.weights.norms.shape[1])
        state[:, : shape.hidden] = self.arrays["words"][tokens] * self.arrays["word_scales"][tokens, None]
        angles, amplitudes = np.multiply.outer(positions, shape.frequencies), np.reshape(shape.amplitudes, (-1, 1, 1))
        turns = (np.stack([np.cos(angles), np.sin(angles)], axis=2) * amplitudes).astype(np.float32)
        return llama.Batch(state, turns, *(np.array(x, np.int64) for x in (slots, homes, tiles, addresses, wanted)))
