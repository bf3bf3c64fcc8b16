"""Cortex for other programs and for the browser: MCP, an OpenAI-compatible API, a REST API and a web page."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cortex.server.app import create_app
    from cortex.server.credentials import server_token
    from cortex.server.listener import Server
    from cortex.server.tokens import Tokens
    from cortex.server.tools import mcp_server

__all__ = ["Server", "Tokens", "create_app", "mcp_server", "server_token"]

_MODULES = {
    "Server": "listener",
    "Tokens": "tokens",
    "create_app": "app",
    "mcp_server": "tools",
    "server_token": "credentials",
}


def __getattr__(name: str) -> Any:
    # FastAPI and the MCP SDK each take half a second to import, and most commands need one at most.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
