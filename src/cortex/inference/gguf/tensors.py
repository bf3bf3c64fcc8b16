"""A GGUF file's tensors as floats, under transformers' names and in its order, so that any packer can take them."""

import numpy as np
from numpy.typing import NDArray

from cortex.errors import ModelError
from cortex.inference.gguf.file import GgufFile
from cortex.inference.llama_config import Architecture

_OUTER = {"token_embd": "model.embed_tokens", "output_norm": "model.norm", "output": "lm_head"}
_LAYER = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
_HEAD_NORMS = {"attn_q_norm": "self_attn.q_norm", "attn_k_norm": "self_attn.k_norm"}
_BY_KIND = {
    "gemma3_text": {
        **_HEAD_NORMS,
        "post_attention_norm": "post_attention_layernorm",
        "ffn_norm": "pre_feedforward_layernorm",
        "post_ffw_norm": "post_feedforward_layernorm",
    },
    "phi3": {"attn_qkv": "self_attn.qkv_proj", "ffn_up": "mlp.gate_up_proj"},
    "qwen3": _HEAD_NORMS,
}
_NOT_WEIGHTS = ("rope_freqs.", "rope_factors_", "v.", "mm.")  # RoPE's divisors, and the vision encoder
# For these, llama.cpp's RoPE pairs neighbouring channels, and not the two halves of a head.
_INTERLEAVED = ("granite", "llama", "smollm3")


class GgufTensors:
    def __init__(self, file: GgufFile, shape: Architecture) -> None:
        self._file, self._shape = file, shape
        modules = _OUTER | {
            f"blk.{layer}.{stored}": f"model.layers.{layer}.{name}"
            for layer in range(min(shape.layers, len(file.shapes)))
            for stored, name in (_LAYER | _BY_KIND.get(shape.kind, {})).items()
        }
        self._names = {f"{name}.weight": f"{stored}.weight" for stored, name in modules.items()}
        self._names |= {f"{name}.bias": f"{stored}.bias" for stored, name in modules.items() if name.endswith("_proj")}
        self.shapes = {name: file.shapes[stored] for name, stored in self._names.items() if stored in file.shapes}
        # To skip a tensor would be to run another model than the file's.
        if unknown := [name for name in file.shapes.keys() - self._names.values() if not name.startswith(_NOT_WEIGHTS)]:
            raise ModelError(f"Cortex cannot run {file.name}: it has a tensor, {min(unknown)}, that its family lacks.")

    def read(self, name: str, *shape: int) -> NDArray[np.float32]:
        values, module = self._file.read(self._names.get(name, name), *shape), name.split(".")[-2]
        if self._shape.kind in _INTERLEAVED and module in ("q_proj", "k_proj"):
            return values.reshape(-1, self._shape.head // 2, 2, *shape[1:]).swapaxes(1, 2).reshape(shape)
        if self._shape.kind == "gemma3_text" and module.endswith("norm"):  # the converters add Gemma's 1
            return values - np.float32(1)
        return values
