"""The daemon's door on 127.0.0.1: a WebSocket for the extension, and a few POSTs for hooks and commands.

A web page gets nowhere. Its requests carry an Origin, or another Host after DNS rebinding, and it has no token.
"""

import asyncio
import hmac
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Protocol

import uvicorn
from pydantic import Field, TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from cortex.errors import CortexError
from cortex.focus.act.browser import Answer, Browser, Browsers, Message, ProblemEvent, Reply, Short, Typing, View
from cortex.focus.act.pairing import announced
from cortex.focus.plan import Context

MOST_BODY_BYTES = 64 * 1024
_MOST_MESSAGE_BYTES = 20 * 1024 * 1024  # 2,000 tabs, each with the longest address
_MOST_CONNECTIONS = 64
_EXTENSIONS = ("chrome-extension://", "moz-extension://")
_HANDSHAKE_SECONDS = 5
_PING_SECONDS = 20  # the browser puts the extension to sleep after 30 s of silence

News = Answer | Typing | ProblemEvent
_MESSAGE: TypeAdapter[View | Reply | News] = TypeAdapter(Annotated[View | Reply | News, Field(discriminator="type")])


class _Hello(Message):
    nonce: Short


class _Proof(Message):
    proof: Short
    profile: Short
    run: Short


class _Failure(Message):
    text: str
    source: str = ""


class Listener(Protocol):
    browsers: Browsers

    def hear(self, browser: Browser, news: News) -> None: ...
    def context(self) -> Context: ...
    def days(self) -> dict[str, Any]: ...
    def note_error(self, text: str, source: str) -> dict[str, Any]: ...
    def answer(self, answer: Answer) -> dict[str, Any]: ...


@contextmanager
def listening(listener: Listener, folder: Path, port: int) -> Iterator[None]:
    """Serve from a thread, under a token that is new each time."""
    try:
        door = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise CortexError(f"Focus cannot listen on port {port} ({error.strerror}). Set focus.port to 0.") from None
    door.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a call sent just after another waits 40 ms
    port, token = door.getsockname()[1], secrets.token_urlsafe(32)
    with door, ThreadPoolExecutor(1) as in_order:
        config = uvicorn.Config(
            _Endpoint(listener, port, token, in_order).app,
            ws="websockets-sansio",
            ws_max_size=_MOST_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=1,
            lifespan="off",
            log_config=None,
            log_level="critical",
        )
        server = _Server(config)
        thread = threading.Thread(target=server.run, args=([door],), daemon=True)
        thread.start()
        try:
            with announced(folder, port, token):
                yield
        finally:
            server.stopping.set_result(None)
            thread.join()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = Future[None]()

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second, all day, to see whether it should stop."""
        await asyncio.wrap_future(self.stopping)


class _Endpoint:
    def __init__(self, listener: Listener, port: int, token: str, in_order: ThreadPoolExecutor) -> None:
        self._listener, self._token, self._in_order = listener, token, in_order
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self.app = Starlette(
            routes=[
                WebSocketRoute("/extension", self._extension),
                Route("/error", self._guarded(self._error), methods=["POST"]),
                Route("/context", self._guarded(lambda *_: listener.context().model_dump()), methods=["POST"]),
                Route("/days", self._guarded(lambda *_: listener.days()), methods=["POST"]),
                Route("/answer", self._guarded(self._answer), methods=["POST"]),
            ],
            middleware=[Middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BODY_BYTES)],
        )

    def _error(self, request: Request, body: bytes) -> dict[str, Any]:
        if request.headers.get("content-type", "").startswith("application/json"):
            return self._listener.note_error(**_Failure.model_validate_json(body).model_dump())
        return self._listener.note_error(body.decode(errors="replace"), "")

    def _answer(self, request: Request, body: bytes) -> dict[str, Any]:
        return self._listener.answer(Answer.model_validate_json(body))

    def _guarded(
        self, work: Callable[[Request, bytes], dict[str, Any]]
    ) -> Callable[[Request], Awaitable[JSONResponse]]:
        async def respond(request: Request) -> JSONResponse:
            if not self._is_for_us(request) or "origin" in request.headers:
                return JSONResponse({"error": "Web pages are not served."}, 403)
            if not _same(request.headers.get("authorization", ""), f"Bearer {self._token}"):
                return JSONResponse({"error": "Send the token in endpoint.json as `Authorization: Bearer`."}, 401)
            try:
                return JSONResponse(await run_in_threadpool(work, request, await request.body()))
            except ValidationError as invalid:
                [problem, *_] = invalid.errors()
                return JSONResponse({"error": " ".join([*map(str, problem["loc"]), problem["msg"]])}, 400)
            except (CortexError, ClientDisconnect) as error:
                return JSONResponse({"error": str(error)}, 409)

        return respond

    def _is_for_us(self, connection: HTTPConnection) -> bool:
        return connection.headers.get("host") in self._hosts

    async def _extension(self, line: WebSocket) -> None:
        if not (self._is_for_us(line) and line.headers.get("origin", "").startswith(_EXTENSIONS)):
            return await line.close()
        await line.accept()
        with suppress(WebSocketDisconnect, ValidationError, TimeoutError, KeyError):  # KeyError: a binary frame
            if proof := await asyncio.wait_for(self._handshake(line), _HANDSHAKE_SECONDS):
                await self._converse(line, proof)
        return None

    async def _handshake(self, line: WebSocket) -> _Proof | None:
        hello, nonce = _Hello.model_validate_json(await line.receive_text()), secrets.token_hex(16)
        await line.send_json({"proof": self._signed(f"daemon {hello.nonce}"), "nonce": nonce})
        proof = _Proof.model_validate_json(await line.receive_text())
        return proof if _same(proof.proof, self._signed(f"extension {nonce}")) else None

    def _signed(self, words: str) -> str:
        return hmac.new(self._token.encode(), words.encode(), "sha256").hexdigest()

    async def _converse(self, line: WebSocket, proof: _Proof) -> None:
        loop, outbox = asyncio.get_running_loop(), asyncio.Queue[dict[str, Any]]()

        def send(call: dict[str, Any]) -> None:
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(outbox.put_nowait, call)

        async def speak() -> None:
            with suppress(WebSocketDisconnect, RuntimeError):
                while True:
                    try:
                        await line.send_json(await asyncio.wait_for(outbox.get(), _PING_SECONDS))
                    except TimeoutError:
                        browser.tell("ping")

        browser, browsers = Browser(proof.profile, proof.run, send), self._listener.browsers
        speaking = asyncio.create_task(speak())
        browsers.all = [*browsers.all, browser]  # a new list, since other threads may be reading the old one
        try:
            async for text in line.iter_text():
                if isinstance(message := _MESSAGE.validate_json(text), View | Reply):
                    browser.receive(message)
                else:  # in another thread, because what it leads to may wait for a reply through this one
                    self._in_order.submit(self._listener.hear, browser, message)
        finally:
            browsers.all = [other for other in browsers.all if other is not browser]
            browser.gone()
            speaking.cancel()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
