"""Models with random weights in the shapes of real ones, for the GPU benchmarks. Nothing is downloaded."""

from typing import Any

import torch
import transformers

from cortex.inference.chat import ChatTokenizer
from cortex.inference.llama_config import Architecture

_FIELDS = "num_hidden_layers hidden_size intermediate_size num_attention_heads num_key_value_heads vocab_size".split()
SHAPES = {  # the kind, the fields above, and whether the embeddings also give the logits
    "Qwen2.5-0.5B": ("qwen2", (24, 896, 4864, 14, 2, 151_936), True),
    "SmolLM2-1.7B": ("llama", (24, 2048, 8192, 32, 32, 49_152), True),
    "Llama-3-8B": ("llama", (32, 4096, 14_336, 32, 8, 128_256), False),
    "tiny": ("llama", (1, 64, 64, 2, 1, 256), True),
}


def random_model(name: str, device: str, dtype: torch.dtype = torch.bfloat16) -> Any:
    """It has no token that ends a reply, so every reply is as long as is asked for."""
    kind, sizes, tied = SHAPES[name]
    options = {"tie_word_embeddings": tied, "max_position_embeddings": 40_000, "eos_token_id": None}
    config = transformers.AutoConfig.for_model(kind, **dict(zip(_FIELDS, sizes, strict=True)), **options)
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype, attn_implementation="sdpa")
    return model.eval().requires_grad_(False)


def shape_of(model: Any) -> Architecture:
    return Architecture.read("the model", model.config.to_dict())


def plain_tokenizer(words: int) -> ChatTokenizer:
    """A token for each character, so that every token that a model writes costs the host what a real one does."""
    characters = [chr(number) for number in range(32, 127)] + [chr(0x10000 + number) for number in range(words - 95)]
    vocabulary = {character: number for number, character in enumerate(characters)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    return ChatTokenizer({"version": "1.0", "added_tokens": [], "model": model}, {}, [])
