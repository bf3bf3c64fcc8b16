"""Neural networks from safetensors or GGUF files: on Cortex's own kernels for the CPU, or on a GPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cortex.inference.encoders import CrossEncoder, Embedder, EntailmentModel, SpanLogits, SpanModel
from cortex.inference.loading import decoder_for, load_decoder

if TYPE_CHECKING:
    from cortex.inference.chat import Message
    from cortex.inference.completion import Completion, FinishReason, Token, advance
    from cortex.inference.constraints import Constraint
    from cortex.inference.decoder import Decoder, Feed, Sequence, Step
    from cortex.inference.draft_models import draft_model_for
    from cortex.inference.inventory import StoredModel, find_model, remove_model, stored_models
    from cortex.inference.kernels.compiling import entry_point
    from cortex.inference.kernels.hamming import nearest_codes
    from cortex.inference.kernels.nearest import Nearest
    from cortex.inference.prefixes import PrefixCache
    from cortex.inference.static_embeddings import DIMENSIONS, StaticEmbeddings

__all__ = [
    "DIMENSIONS",
    "Completion",
    "Constraint",
    "CrossEncoder",
    "Decoder",
    "Embedder",
    "EntailmentModel",
    "Feed",
    "FinishReason",
    "Message",
    "Nearest",
    "PrefixCache",
    "Sequence",
    "SpanLogits",
    "SpanModel",
    "StaticEmbeddings",
    "Step",
    "StoredModel",
    "Token",
    "advance",
    "decoder_for",
    "draft_model_for",
    "entry_point",
    "find_model",
    "load_decoder",
    "nearest_codes",
    "remove_model",
    "stored_models",
]
_LAZY = {
    "chat": ["Message"],
    "completion": ["Completion", "FinishReason", "Token", "advance"],
    "constraints": ["Constraint"],
    "decoder": ["Decoder", "Feed", "Sequence", "Step"],
    "draft_models": ["draft_model_for"],
    "inventory": ["StoredModel", "find_model", "remove_model", "stored_models"],
    "kernels.compiling": ["entry_point"],
    "kernels.hamming": ["nearest_codes"],
    "kernels.nearest": ["Nearest"],
    "prefixes": ["PrefixCache"],
    "static_embeddings": ["DIMENSIONS", "StaticEmbeddings"],
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that nobody pays for numba until they need a decoder.
    for module, names in _LAZY.items():
        if name in names:
            found = globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
