"""Packs a GGUF model for the native decoder. The pack also holds its config and tokenizer, so the file is read once."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cortex import progress
from cortex.errors import ModelError
from cortex.inference.capacity import check_fits_in_memory
from cortex.inference.chat import ChatTokenizer
from cortex.inference.gguf.config import config_of
from cortex.inference.gguf.sources import Source, locate
from cortex.inference.llama_config import Architecture, UnsupportedModelError
from cortex.inference.llama_packs import load_packed
from cortex.inference.llama_weights import Packer
from cortex.inference.native import NativeDecoder
from cortex.inference.packs import Arrays, Parts

_CONVERTERS = [f"gguf/{name}.py" for name in ("config", "templates", "tensors", "tokenizer")]


def load_gguf(model: str, revision: str | None, bits: int) -> NativeDecoder:
    def decoder_of(arrays: Arrays) -> NativeDecoder:
        config, tokenizer = (json.loads(arrays[name].tobytes()) for name in ("config", "tokenizer"))
        return NativeDecoder(model, Architecture.read(model, config), arrays, ChatTokenizer(**tokenizer))

    source = locate(model, revision, bits)
    return load_packed(source.origin, partial(_parts, model, source, bits), decoder_of, bits, _CONVERTERS)


def _parts(name: str, source: Source, bits: int, downloads: Path) -> Parts:
    # These import the gguf package, which a model that is already packed does not need.
    from cortex.inference.gguf.file import GgufFile
    from cortex.inference.gguf.tensors import GgufTensors
    from cortex.inference.gguf.tokenizer import tokenizer_of

    paths = source.fetch(downloads)
    with progress.task(f"Reading {name} (first run only)"):
        file = GgufFile(name, paths)
        try:
            shape = Architecture.read(name, config := config_of(file), "metadata")
        except UnsupportedModelError as reason:
            raise ModelError(f"Cortex cannot run {name}: {reason}.") from None
        check_fits_in_memory(name, shape.parameters, bits)
        template = source.ollama_template.read_text("utf-8", "replace") if source.ollama_template else ""
        tokenizer = tokenizer_of(name, file.metadata, shape.words, template)
        ChatTokenizer(**tokenizer)  # a faulty one is refused before the wait for the weights
    yield "config", _as_json(config)
    yield "tokenizer", _as_json(tokenizer)
    yield from Packer(GgufTensors(file, shape), shape).parts(name)


def _as_json(value: Any) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)
