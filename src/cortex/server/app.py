"""Puts the HTTP server together: the two APIs, MCP and the page, all behind the guard."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from cortex import progress
from cortex.errors import CortexError
from cortex.memory import Memory
from cortex.server import chat, focus, rest
from cortex.server.credentials import server_token
from cortex.server.guard import Guard
from cortex.server.operations import Operations
from cortex.server.problems import FAILURES, Problem, explain_errors
from cortex.server.tokens import Tokens
from cortex.server.watch import Watch, folders_to_watch, watching
from cortex.settings import Settings, load_settings

_PAGE = Path(__file__).parent / "page"


def create_app(memory: Memory, settings: Settings | None = None, watch: Watch = ()) -> Guard:
    """An ASGI application. It loads each model when a request first needs it, and keeps `watch` current."""
    chosen, folders, tokens = settings or load_settings(), folders_to_watch(watch, memory), Tokens(memory)
    walled: dict[tuple[str, ...], _Site] = {}

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with watching(folders, main.operations):
            yield
        for site in (main, *walled.values()):
            await site.close()
        for site in walled.values():
            site.operations.memory.close()

    def app_for(secret: bytes) -> ASGIApp | None:
        try:
            if not (token := tokens.find(secret)):
                return None
            if (scopes := tuple(token.scopes)) not in walled:
                walled[scopes] = _Site(memory.within(scopes), chosen)
        except (CortexError, OSError) as error:
            progress.note(f"A token was refused. {error}")
            return None
        return walled[scopes]

    main = _Site(memory, chosen, lifespan=lifespan)
    return Guard(main, chosen.server, server_token(chosen), app_for)


class _Site:
    """All that one set of scopes is served by. Sites share no queue, activity feed, recall worker or prompt cache."""

    def __init__(self, memory: Memory, settings: Settings, **options: Any) -> None:
        self.operations = operations = Operations(memory, settings.server)
        self._engine, self._mcp = chat.Engine(operations, settings), _McpOverHttp(operations)
        self._app = app = FastAPI(
            title="Cortex",
            version=version("one-cortex"),
            docs_url=None,  # both of FastAPI's viewers load scripts from a CDN
            redoc_url=None,
            redirect_slashes=False,
            generate_unique_id_function=lambda route: route.name,
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
            **options,
        )
        explain_errors(app)
        declared_token = Depends(HTTPBearer(auto_error=False))  # for the schema: the guard checks it
        personal = focus.router(settings) if memory.scopes is None else focus.closed()
        for routes in (rest.router(operations), chat.router(operations, self._engine), personal):
            app.include_router(routes, dependencies=[declared_token], responses=FAILURES)
        app.get("/health")(health)
        app.get("/", include_in_schema=False)(page)
        mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and browsers then refuse the modules
        app.mount("/page", StaticFiles(directory=_PAGE))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # MCP has its own handling of errors, and needs none of FastAPI's layers.
        is_mcp = scope["type"] == "http" and scope["path"].removeprefix(scope.get("root_path", "")) == "/mcp"
        await (self._mcp if is_mcp else self._app)(scope, receive, send)

    async def close(self) -> None:
        await self._mcp.close()
        self._engine.close()


async def health() -> dict[str, str]:
    """Whether the server is up. It needs no token."""
    return {"status": "ok"}


async def page() -> FileResponse:
    return FileResponse(_PAGE / "index.html")


class _McpOverHttp:
    """The MCP endpoint. The SDK is slow to import, so it waits for the first request."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._running: asyncio.Task[None] | None = None
        self._ready = asyncio.Event()
        self._app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await Problem(405, "Method Not Allowed.").response({"Allow": "POST"})(scope, receive, send)
        self._running = self._running or asyncio.create_task(self._run())
        await self._ready.wait()
        if self._running.done():
            self._running.result()  # raises what kept it from starting
        return await self._app(scope, receive, send)

    async def close(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])

    async def _run(self) -> None:
        try:
            await anyio.to_thread.run_sync(import_module, "cortex.server.tools")
            from mcp.server.transport_security import TransportSecuritySettings

            from cortex.server.tools import Tools

            tools = Tools(self._operations)
            tools.streamable_http_app(
                stateless_http=True,
                json_response=True,
                # The guard has checked these, by the server's own settings.
                max_request_body_size=self._operations.settings.max_body_mb << 20,
                transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
            )
            self._app = tools.session_manager.handle_request
            async with tools.session_manager.run():
                self._ready.set()
                await anyio.sleep_forever()
        finally:
            self._ready.set()
