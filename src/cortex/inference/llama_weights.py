"""Reads a checkpoint of the Llama family into the arrays that the compiled network takes."""

import numpy as np
from numpy.typing import NDArray

from cortex import progress
from cortex.inference.kernels.int8 import BLOCKS, PANEL, Floats, pack, pack_table
from cortex.inference.kernels.vectors import WIDTH
from cortex.inference.llama_config import Architecture
from cortex.inference.llama_tensors import LlamaTensors, Tensors
from cortex.inference.packs import Parts

_WORDS_AT_ONCE = 4096


def _pad(values: Floats, axis: int, multiple: int) -> Floats:
    widths = [(0, 0)] * values.ndim
    widths[axis] = 0, -values.shape[axis] % multiple
    return np.pad(values, widths) if widths[axis][1] else values


def _block(inputs: int) -> int:
    return next(block for block in BLOCKS if (inputs + -inputs % PANEL) % block == 0)


def _pack(matrix: Floats) -> NDArray[np.uint8]:
    return pack(_pad(matrix, 1, PANEL), _block(matrix.shape[1]))


class Packer:
    """Holds one matrix as floats at a time, so that a model needs little memory to pack."""

    def __init__(self, tensors: Tensors, shape: Architecture) -> None:
        self._tensors, self._shape = LlamaTensors(tensors, shape), shape
        self._read = self._tensors.read

    def parts(self, name: str) -> Parts:
        """Named arrays. Consecutive ones of one name join along their first axis."""
        layers = [f"model.layers.{number}" for number in range(self._shape.layers)]
        linears = {"qkv": self._qkv, "merge": self._merge, "up": self._up, "down": self._down}
        with progress.task(f"Packing {name} (first run only)", len(linears) * len(layers)) as advance:
            yield from self._vocabulary()
            for kind, read in linears.items():
                biases = []
                for layer in layers:
                    matrix, bias = read(layer)
                    yield kind, _pack(matrix)[None]
                    biases.append(_pad(bias, 0, PANEL))
                    advance(1)
                yield f"{kind}_bias", np.stack(biases)
        yield from self._norms(layers)
        yield "fingerprint", np.frombuffer(self._tensors.fingerprint().encode(), np.uint8)

    def _vocabulary(self) -> Parts:
        shape, starts = self._shape, range(0, self._shape.words, _WORDS_AT_ONCE)
        table, scales = self._read("model.embed_tokens.weight", shape.words, shape.hidden), []
        for start in starts:
            words, part_scales = pack_table(table[start : start + _WORDS_AT_ONCE])
            scales.append(part_scales)
            yield "words", words
        yield "word_scales", np.concatenate(scales) * shape.multipliers.embeddings
        if not shape.tied or "lm_head.weight" in self._tensors:
            table = self._read("lm_head.weight", shape.words, shape.hidden)
        for start in starts:
            yield "unembed", _pack(table[start : start + _WORDS_AT_ONCE] * shape.multipliers.logits)
        yield "unembed_bias", _pad(np.zeros(shape.words, np.float32), 0, PANEL)

    def _norms(self, layers: list[str]) -> Parts:
        shape = self._shape
        before = "input", "pre_feedforward" if shape.post_norms else "post_attention"
        names = [f"{layer}.{kind}_layernorm" for layer in layers for kind in before]
        yield "norms", self._gains([*names, "model.norm"], shape.hidden, PANEL)
        after = ("post_attention", "post_feedforward") if shape.post_norms else ()
        names = [f"{layer}.{kind}_layernorm" for layer in layers for kind in after]
        yield "post_norms", self._gains(names, shape.hidden, PANEL)
        names = [f"{layer}.self_attn.{kind}_norm" for layer in layers for kind in "qk" if shape.head_norms]
        gains = self._gains(names, shape.head, WIDTH)
        gains[::2] *= shape.multipliers.queries  # the norm would undo a factor in the queries' matrix
        yield "head_norms", gains

    def _gains(self, names: list[str], size: int, multiple: int) -> Floats:
        rows = [self._read(f"{name}.weight", size) for name in names]
        return _pad(np.array(rows, np.float32).reshape(-1, size), 1, multiple)

    def _linear(self, name: str, outputs: int, inputs: int, factor: float = 1.0) -> tuple[Floats, Floats]:
        biased = f"{name}.bias" in self._tensors
        bias = self._read(f"{name}.bias", outputs) if biased else np.zeros(outputs, np.float32)
        matrix = self._read(f"{name}.weight", outputs, inputs)
        return (matrix, bias) if factor == 1 else (matrix * factor, bias * factor)

    def _pad_heads(self, values: Floats) -> Floats:
        """Pad each head along the first axis."""
        rest = values.shape[1:]
        return _pad(values.reshape(-1, self._shape.head, *rest), 1, WIDTH).reshape(-1, *rest)

    def _qkv(self, layer: str) -> tuple[Floats, ...]:
        shape = self._shape
        queries, keys = shape.heads * shape.head, shape.kv_heads * shape.head
        factor = 1.0 if shape.head_norms else shape.multipliers.queries
        parts = [
            self._linear(f"{layer}.self_attn.q_proj", queries, shape.hidden, factor),
            self._linear(f"{layer}.self_attn.k_proj", keys, shape.hidden),
            self._linear(f"{layer}.self_attn.v_proj", keys, shape.hidden),
        ]
        return tuple(self._pad_heads(np.concatenate(kind)) for kind in zip(*parts, strict=True))

    def _merge(self, layer: str) -> tuple[Floats, ...]:
        shape = self._shape
        inputs, factor = shape.heads * shape.head, shape.multipliers.residuals
        matrix, bias = self._linear(f"{layer}.self_attn.o_proj", shape.hidden, inputs, factor)
        return self._pad_heads(matrix.T).T, bias

    def _up(self, layer: str) -> tuple[Floats, ...]:
        def interleave(halves: tuple[Floats, ...]) -> Floats:
            rest = halves[0].shape[1:]
            blocks = [_pad(half, 0, PANEL).reshape(-1, _block(len(half)), *rest) for half in halves]
            return np.stack(blocks, axis=1).reshape(-1, *rest)

        parts = [self._linear(f"{layer}.mlp.{x}_proj", self._shape.inner, self._shape.hidden) for x in ("gate", "up")]
        return tuple(map(interleave, zip(*parts, strict=True)))

    def _down(self, layer: str) -> tuple[Floats, ...]:
        shape = self._shape
        return self._linear(f"{layer}.mlp.down_proj", shape.hidden, shape.inner, shape.multipliers.residuals)
