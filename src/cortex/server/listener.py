"""Server: the application on a port."""

import os
import socket
import threading
from typing import Self
from urllib.parse import quote

import uvicorn

from cortex import progress
from cortex.errors import InputError
from cortex.memory import Memory
from cortex.server.app import create_app
from cortex.server.credentials import server_token
from cortex.server.guard import is_loopback
from cortex.server.watch import Watch
from cortex.settings import Settings, load_settings


class Server:
    """It listens from the moment it is made. `run` serves until Ctrl-C; a `with` block serves on a thread."""

    def __init__(self, memory: Memory, settings: Settings | None = None, watch: Watch = ()) -> None:
        settings = settings or load_settings()
        app = create_app(memory, settings, watch)
        self._socket = _listen(settings.server.host, settings.server.port)
        host, port = self._socket.getsockname()[:2]
        if not is_loopback(host):
            progress.note(f"Other machines can reach {host}. The token and your text cross the network unencrypted.")
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self.token = server_token(settings)
        self.link = f"{self.url}/#token={quote(self.token, safe='')}"  # a browser sends no fragment to any server

        # No access log: it would keep the names of the user's files.
        options = uvicorn.Config(
            app, log_level="warning", access_log=False, server_header=False, proxy_headers=False, ws="none"
        )
        self._uvicorn = _Uvicorn(options)
        self._thread = threading.Thread(target=self.run, name="cortex-server", daemon=True)

    def run(self) -> None:
        self._uvicorn.run([self._socket])

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()


class _Uvicorn(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.config.app.stop_requests()  # type: ignore[union-attr]  # or Ctrl-C would wait for the longest reply
        await super().shutdown(sockets)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None) or 0  # below 0 if the name cannot be looked up
        cause = os.strerror(code) if code > 0 else "no such address"
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None
    # asyncio sets this only on sockets of its own making. Without it, each reply waits 40 ms between head and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
