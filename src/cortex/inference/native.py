"""The decoder that runs the Llama family on Cortex's own int8 kernels."""

from itertools import accumulate

import numpy as np

from cortex.inference import llama
from cortex.inference.cache import Store
from cortex.inference.chat import ChatTokenizer
from cortex.inference.decoder import PASS_ROWS, Decoder, Feed, Floats, Step
from cortex.inference.kernels.cached_attention import SPARE_BLOCKS
from cortex.inference.kernels.crew import CREW, THREADS
from cortex.inference.kernels.int8 import aligned_floats
from cortex.inference.kernels.pages import BLOCK
from cortex.inference.kernels.tiles import ROWS
from cortex.inference.kernels.vectors import WIDTH
from cortex.inference.llama_config import Architecture
from cortex.inference.packs import Arrays


class NativeDecoder(Decoder):
    """A token's results are the same, bit for bit, however it is batched and with any number of threads."""

    def __init__(self, name: str, shape: Architecture, arrays: Arrays, tokenizer: ChatTokenizer) -> None:
        self.name, self.tokenizer, self.words, self.context = name, tokenizer, shape.words, shape.context
        self.fingerprint = arrays["fingerprint"].tobytes().decode()
        self.rope = shape.rope
        self.store = Store(shape.layers, shape.kv_heads, shape.head + -shape.head % WIDTH)
        self._shape = shape
        self._arrays: Arrays = arrays | {
            "windows": np.array(shape.windows, np.int64),
            "rotary": np.array(shape.rotary, np.int64),
        }
        for array in self._arrays.values():
            array.flags.writeable = False  # as those from a file are, so that one compiled network serves both
        self._weights = llama.Weights(*(self._arrays[field] for field in llama.Weights._fields))
        self._sizes = llama.Sizes(
            shape.hidden, shape.heads, shape.kv_heads, shape.head, shape.words, shape.epsilon, shape.gelu
        )
        self._scratch = llama.make_scratch(self._weights, self._sizes, PASS_ROWS, shape.context)

    @property
    def nbytes(self) -> int:
        """The bytes of weights that each pass reads."""
        return sum(array.nbytes for array in self._weights)

    def _run(self, feeds: list[Feed]) -> list[Step]:
        return self._pass(feeds, self._weights, self._scratch)

    def _attention(self, feed: Feed, layer: int) -> Floats:
        shape, rows, cache = self._shape, len(feed.tokens), feed.sequence.cache
        # A pass that ends with this layer leaves its queries in the scratch.
        scratch = self._scratch._replace(qkv=aligned_floats(*self._scratch.qkv.shape))
        self._pass([feed], self._weights._replace(qkv=self._weights.qkv[: layer + 1]), scratch)
        queries = scratch.qkv[:rows, : shape.heads * self.store.size].reshape(rows, shape.kv_heads, -1, self.store.size)
        queries = queries.swapaxes(0, 1).reshape(shape.kv_heads, -1, self.store.size) / shape.head**0.5
        total = np.zeros(cache.length, np.float32)
        for head, keys in zip(queries, cache.read(layer)[0], strict=True):
            scores = head @ keys.astype(np.float32).T
            weights = np.exp(scores - scores.max(axis=1, keepdims=True))
            total += (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
        return total / np.float32(shape.kv_heads)

    def _pass(self, feeds: list[Feed], weights: llama.Weights, scratch: llama.Scratch) -> list[Step]:
        shape, batch = self._shape, self._batch(feeds)
        wanted = len(batch.wanted)
        out = llama.Outputs(
            np.empty((wanted, len(self._weights.unembed_bias) + WIDTH), np.float32),
            np.empty(wanted, np.float32),
            np.empty((len(batch.state), shape.layers, shape.heads), np.float32),
            np.empty((wanted, batch.state.shape[1]), np.float32),
        )
        layout = feeds[0].sequence.cache.layout
        # The crew takes one call at a time, so threads can share the scratch.
        CREW.run(THREADS, llama.forward, weights, self._sizes, layout, batch, out, scratch)
        attention = out.attention_entropy[batch.wanted].mean(axis=2)
        whole = out.logits[:, : shape.words], out.logit_entropy, attention, out.hidden[:, : shape.hidden]
        ends = accumulate(feed.outputs for feed in feeds)
        return [
            Step(*(part[end - feed.outputs : end] for part in whole)) for feed, end in zip(feeds, ends, strict=True)
        ]

    def _batch(self, feeds: list[Feed]) -> llama.Batch:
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
        state = aligned_floats(len(tokens), self._weights.norms.shape[1])
        state[:, : shape.hidden] = self._arrays["words"][tokens] * self._arrays["word_scales"][tokens, None]
        angles, amplitudes = np.multiply.outer(positions, shape.frequencies), np.reshape(shape.amplitudes, (-1, 1, 1))
        turns = (np.stack([np.cos(angles), np.sin(angles)], axis=2) * amplitudes).astype(np.float32)
        return llama.Batch(state, turns, *(np.array(x, np.int64) for x in (slots, homes, tiles, addresses, wanted)))
