"""Packs a GGUF model for the native decoder. The pack also holds its config and tokenizer, so the file is read once."""

import json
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
from cortex.inference.llama_weights import Packer, language_pack
from cortex.inference.native import NativeDecoder
from cortex.inference.packs import Parts

_CONVERTERS = [Path(__file__).with_name(f"{name}.py") for name in ("config", "templates", "tensors", "tokenizer")]


def load_gguf(model: str, revision: str | None = None) -> NativeDecoder:
    source = locate(model, revision)
    arrays = language_pack(source.origin, lambda downloads: _parts(model, source, downloads), _CONVERTERS)
    config, tokenizer = (json.loads(arrays.pop(name).tobytes()) for name in ("config", "tokenizer"))
    return NativeDecoder(model, Architecture.read(model, config), arrays, ChatTokenizer(**tokenizer))


def _parts(name: str, source: Source, downloads: Path) -> Parts:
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
        check_fits_in_memory(name, shape.parameters)
        template = source.ollama_template.read_text("utf-8", "replace") if source.ollama_template else ""
        tokenizer = tokenizer_of(name, file.metadata, shape.words, template)
        ChatTokenizer(**tokenizer)  # a faulty one is refused before the wait for the weights
    yield "config", _as_json(config)
    yield "tokenizer", _as_json(tokenizer)
    yield from Packer(GgufTensors(file, shape), shape).parts(name)


def _as_json(value: Any) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)
