"""One chat protocol over every kind of model: local, OpenAI-compatible, Anthropic, or any text generator."""

from cortex.backends.bitnet import BitNetBackend
from cortex.backends.choosing import backend_for
from cortex.backends.local import LocalBackend
from cortex.backends.protocol import Backend, FinishReason, Message, Pieces, Reply, Request, Stream, Usage
from cortex.backends.stops import Stops

__all__ = [
    "Backend",
    "BitNetBackend",
    "FinishReason",
    "LocalBackend",
    "Message",
    "Pieces",
    "Reply",
    "Request",
    "Stops",
    "Stream",
    "Usage",
    "backend_for",
]
