"""The OpenAI-compatible API: the memory and each of the engine's modes as a model to chat with."""

from cortex.server.chat.engine import Engine
from cortex.server.chat.routes import router

__all__ = ["Engine", "router"]
