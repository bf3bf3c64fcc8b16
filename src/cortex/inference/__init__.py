"""Neural networks on the CPU, from safetensors, on Cortex's own int8 kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cortex.inference.encoders import CrossEncoder, EntailmentModel, SpanLogits, SpanModel
from cortex.inference.loading import decoder_for, load_decoder

if TYPE_CHECKING:
    from cortex.inference.chat import Message
    from cortex.inference.completion import Completion, FinishReason, Token, advance
    from cortex.inference.constraints import Constraint
    from cortex.inference.decoder import Decoder, Feed, Sequence, Step
    from cortex.inference.prefixes import PrefixCache
    from cortex.inference.tokens import compile_tokenizer

__all__ = [
    "Completion",
    "Constraint",
    "CrossEncoder",
    "Decoder",
    "EntailmentModel",
    "Feed",
    "FinishReason",
    "Message",
    "PrefixCache",
    "Sequence",
    "SpanLogits",
    "SpanModel",
    "Step",
    "Token",
    "advance",
    "compile_tokenizer",
    "decoder_for",
    "load_decoder",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that nobody pays for numba until they need a decoder.
    for module in ("tokens", "constraints", "chat", "prefixes", "decoder", "completion") if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
