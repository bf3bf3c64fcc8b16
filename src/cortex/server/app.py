"""Puts the HTTP server together: the two APIs, MCP and the page, all behind the guard."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import anyio
from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from cortex.memory import Memory
from cortex.server import chat, focus, rest
from cortex.server.credentials import server_token
from cortex.server.guard import Guard
from cortex.server.operations import Operations
from cortex.server.problems import FAILURES, explain_errors
from cortex.server.watch import folders_to_watch, watching
from cortex.settings import Settings, load_settings

_PAGE = Path(__file__).parent / "page"


def create_app(memory: Memory, settings: Settings | None = None, watch: Sequence[str | Path] = ()) -> Guard:
    """An ASGI application. It loads each model when a request first needs it, and keeps `watch` current."""
    settings, folders = settings or load_settings(), folders_to_watch(watch)
    operations = Operations(memory, settings.server)
    engine, mcp = chat.Engine(operations, settings), _McpOverHttp(operations)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with watching(folders, operations), anyio.create_task_group() as background:
            background.start_soon(mcp.run)
            yield
            background.cancel_scope.cancel()
        engine.close()

    app = FastAPI(
        title="Cortex",
        version=version("one-cortex"),
        lifespan=lifespan,
        docs_url=None,  # both of FastAPI's viewers load scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    explain_errors(app)
    declared_token = Depends(HTTPBearer(auto_error=False))  # for the schema: the guard checks it
    for routes in (rest.router(operations), chat.router(operations, engine), focus.router(settings)):
        app.include_router(routes, dependencies=[declared_token], responses=FAILURES)
    app.add_route("/mcp", mcp, methods=["POST"])  # type: ignore[arg-type]

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Whether the server is up. It needs no token."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and browsers then refuse the modules
    app.mount("/page", StaticFiles(directory=_PAGE))
    return Guard(app, settings.server, server_token(settings))


class _McpOverHttp:
    """The MCP endpoint. The SDK is slow to import, so it waits for the first request."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._wanted, self._ready = asyncio.Event(), asyncio.Event()
        self._app: ASGIApp

    async def run(self) -> None:
        await self._wanted.wait()
        await anyio.to_thread.run_sync(import_module, "cortex.server.tools")
        from mcp.server.transport_security import TransportSecuritySettings

        from cortex.server.tools import Tools

        tools = Tools(self._operations)
        self._app = tools.streamable_http_app(
            stateless_http=True,
            json_response=True,
            # The guard has checked these, by the server's own settings.
            max_request_body_size=self._operations.settings.max_body_mb << 20,
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        async with tools.session_manager.run():
            self._ready.set()
            await anyio.sleep_forever()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._wanted.set()
        await self._ready.wait()
        await self._app(scope, receive, send)
