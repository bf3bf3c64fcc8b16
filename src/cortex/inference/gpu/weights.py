"""A model's parameters on the device, joined so that a layer takes four products."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from cortex.inference.gpu import layers
from cortex.inference.llama_config import Architecture

_LEAST_STEP = 32  # inputs that the int8 product takes at once
_ROUNDED_AT_ONCE = 2**24  # weights, which bounds the floats in use while a matrix is rounded


class Linear(NamedTuple):
    matrix: Tensor  # (outputs, inputs)
    scales: Tensor | None  # for each output, if the matrix is int8
    bias: Tensor | None

    def __call__(self, values: Tensor, out: Tensor) -> None:
        if self.scales is None:
            if self.bias is None:
                torch.mm(values, self.matrix.T, out=out)
            else:
                torch.addmm(self.bias, values, self.matrix.T, out=out)
            return
        count, (outputs, inputs) = len(values), self.matrix.shape
        # With few rows, all that matters is to keep many bytes on their way: narrow panels, and long steps.
        tile, panel, step, warps = (8, 32, 256, 2) if count <= 8 else (32, 64, 128, 4)
        layers.multiply[-(-count // tile), -(-outputs // panel)](
            values, *self, out, count, outputs, inputs, panel, min(step, inputs & -inputs), tile,
            num_warps=warps, num_stages=4,
        )  # fmt: skip


class Layer(NamedTuple):
    first_norm: Tensor
    qkv: Linear
    head_norms: Tensor | None
    merge: Linear
    second_norm: Tensor
    up: Linear
    down: Linear


class Weights:
    """A parameter that is on the device already is shared, unless it has to be joined to another or rounded."""

    def __init__(self, parameters: Mapping[str, Tensor], shape: Architecture, device: torch.device, bits: int) -> None:
        self._parameters, self._device, self._rounded = parameters, device, bits == 8
        self.dtype = parameters["model.embed_tokens.weight"].dtype
        if self._rounded and self.dtype == torch.float32:
            self.dtype = torch.float16
        self.words, self.last_norm = self._read("model.embed_tokens.weight"), self._read("model.norm.weight")
        self.layers = [self._layer(f"model.layers.{number}", shape) for number in range(shape.layers)]
        if "lm_head.weight" in parameters:
            self.unembed = self._linear("lm_head")
        else:
            self.unembed = self._linear("model.embed_tokens") if self._rounded else Linear(self.words, None, None)
        del self._parameters

    @property
    def nbytes(self) -> int:
        """Of the matrices, which is what each pass reads."""
        linears = [self.unembed, *(part for layer in self.layers for part in layer if isinstance(part, Linear))]
        return sum(linear.matrix.nbytes for linear in linears)

    def _layer(self, name: str, shape: Architecture) -> Layer:
        head_norms = [f"{name}.self_attn.{kind}_norm.weight" for kind in "qk"]
        return Layer(
            self._read(f"{name}.input_layernorm.weight"),
            self._linear(*(f"{name}.self_attn.{kind}_proj" for kind in "qkv")),
            self._read(*head_norms) if shape.head_norms else None,
            self._linear(f"{name}.self_attn.o_proj"),
            self._read(f"{name}.post_attention_layernorm.weight"),
            self._linear(f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"),
            self._linear(f"{name}.mlp.down_proj"),
        )

    def _read(self, *names: str) -> Tensor:
        parts = [self._parameters[name].detach() for name in names]
        return (torch.cat(parts) if len(parts) > 1 else parts[0]).to(self._device, self.dtype).contiguous()

    def _linear(self, *names: str) -> Linear:
        matrix = self._read(*(f"{name}.weight" for name in names))
        bias = self._read(*(f"{name}.bias" for name in names)) if f"{names[0]}.bias" in self._parameters else None
        if not self._rounded or matrix.shape[1] % _LEAST_STEP:
            return Linear(matrix, None, bias)
        codes, scales = torch.empty_like(matrix, dtype=torch.int8), matrix.new_empty(len(matrix), dtype=torch.float32)
        rows = _ROUNDED_AT_ONCE // matrix.shape[1]
        for part, part_codes, part_scales in zip(
            *(torch.split(each, rows) for each in (matrix, codes, scales)), strict=True
        ):
            part_scales.copy_(part.abs().amax(1).float().clamp(min=1e-20) / 127)
            part_codes.copy_((part / part_scales[:, None]).round())
        return Linear(codes, scales, bias)
