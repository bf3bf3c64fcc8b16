"""Every request passes here first: who may call, from where, with how much, and for how long."""

import hmac
import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress

import anyio
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cortex.server.problems import Problem
from cortex.settings import ServerSettings

UPLOADS = "/api/files/"
# What holds nothing of the user's. Any other path needs the token, whether or not it exists.
_PUBLIC = re.compile(r"/|/health|/openapi\.json|/page/[\w/.-]+", re.ASCII)
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?", re.ASCII)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_SAFETY_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


class Guard:
    """ASGI middleware. `token` leads to `app`. Any other leads to what `app_for` gives for it, if anything."""

    def __init__(
        self, app: ASGIApp, settings: ServerSettings, token: str, app_for: Callable[[bytes], ASGIApp | None]
    ) -> None:
        self._app, self._settings, self._token, self._app_for = app, settings, token.encode(), app_for
        self._hosts = {host.lower() for host in (settings.host, *settings.allowed_hosts)}
        self._origins = [origin.lower().removesuffix("/") for origin in settings.allowed_origins]
        self._exchanges: set[_Exchange] = set()
        # A browser asks leave before it sends a token to another origin, and that request itself has none.
        self._admit_across_origins = CORSMiddleware(self._admit, self._origins, ["*"], ["*"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SAFETY_HEADERS]
            await send(message)

        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        reply: ASGIApp = self._admit
        if not self._is_ours(host):
            reply = Problem(403, "This server does not answer to that host name. See server.allowed_hosts.").response()
        elif origin in self._origins:
            reply = self._admit_across_origins
        elif origin not in ("", f"http://{host}", f"https://{host}"):
            reply = Problem(
                403, "Pages from other sites may not call this server. See server.allowed_origins."
            ).response()
        return await reply(scope, receive, send_safely)

    def stop_requests(self) -> None:
        for exchange in self._exchanges:
            exchange.stop(Problem(503, "The server is shutting down."))

    def _is_ours(self, host: str) -> bool:
        """A hostile site can point its own name at this machine. It cannot do that with a bare address."""
        if not (match := _HOST.fullmatch(host)):
            return False
        name = match["six"] or match["name"]
        return is_loopback(name) or name in self._hosts or bool(_address(name) and not is_loopback(self._settings.host))

    def _opened_by(self, authorization: str) -> ASGIApp | None:
        scheme, _, token = authorization.encode("latin-1").partition(b" ")
        if scheme.lower() != b"bearer":
            return None
        return self._app if hmac.compare_digest(token.strip(), self._token) else self._app_for(token.strip())

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = Headers(scope=scope), scope["path"]
        app = self._app if _PUBLIC.fullmatch(path) else self._opened_by(headers.get("authorization", ""))
        if app is None:
            message = "The token is missing or wrong. Send `Authorization: Bearer TOKEN`; `cortex token` prints it."
            return await Problem(401, message, code="invalid_api_key").response()(scope, receive, send)

        setting = "max_upload_mb" if path.startswith(UPLOADS) else "max_body_mb"
        exchange = _Exchange(setting, getattr(self._settings, setting))
        if int(headers.get("content-length", 0)) > exchange.limit:
            return await exchange.too_large().response()(scope, receive, send)
        self._exchanges.add(exchange)
        try:
            return await exchange.run(app, scope, receive, send)
        finally:
            self._exchanges.remove(exchange)


class _Exchange:
    """One request and its response. The work is cancelled if the client hangs up, or sends more than it may."""

    def __init__(self, setting: str, megabytes: int) -> None:
        self._setting, self.limit = setting, megabytes << 20
        self._work = anyio.CancelScope()
        self._problem: Problem | None = None
        self._type: str | None = None  # of the response, once it has begun
        self._ended = False

    def too_large(self) -> Problem:
        message = f"The request is larger than {self.limit >> 20:,} MB (the setting server.{self._setting})."
        return Problem(413, message, code="request_too_large")

    def stop(self, problem: Problem | None = None) -> None:
        if not self._ended:
            self._problem = problem
            self._work.cancel()

    async def run(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        relay, relayed = anyio.create_memory_object_stream[Message](1)

        async def listen() -> None:
            size = 0
            while (message := await receive())["type"] == "http.request":
                if (size := size + len(message.get("body", b""))) > self.limit:
                    return self.stop(self.too_large())
                await relay.send(message)
            self.stop()
            return await relay.send(message)

        async def respond(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._type = Headers(raw=message.get("headers", [])).get("content-type", "")
            self._ended = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        with relay, relayed:
            async with anyio.create_task_group() as listening:
                listening.start_soon(listen)
                with self._work:
                    await app(scope, relayed.receive, respond)
                listening.cancel_scope.cancel()
        if self._problem and self._type is None:
            await self._problem.response()(scope, receive, send)
        elif self._problem and "text/event-stream" in str(self._type):
            await send({"type": "http.response.body", "body": self._problem.event().encode()})


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None
