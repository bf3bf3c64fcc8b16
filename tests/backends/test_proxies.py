import socket
import socketserver
import threading

import httpx2
import pytest
from pytest_httpserver import HTTPServer

from cortex import network
from cortex.backends import backend_for
from cortex.engine.workers import Task, WorkerPool
from cortex.errors import ModelError
from cortex.memory.witness import authority
from cortex.settings import load_settings

from .test_anthropic import events, server_sent
from .test_openai import says


@pytest.fixture
def proxy():
    with HTTPServer("127.0.0.1") as running:
        yield running


def ask(address):
    settings = load_settings(overrides={"backends.api.base_url": address, "backends.retries": 0})
    return backend_for("openai:m", settings).generate("A secret passage").text


@pytest.mark.parametrize("variable", ["HTTP_PROXY=http", "ALL_PROXY=socks5", "all_proxy=socks"])
def test_nothing_for_this_machine_goes_to_a_proxy(service, proxy, monkeypatch, variable):
    name, scheme = variable.split("=")
    monkeypatch.setenv(name, f"{scheme}://127.0.0.1:{proxy.port}")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", service.url)
    service.replies = [says("Hi"), server_sent(events("Hi")), service.failure(418)]
    assert ask(service.url) == "Hi"
    settings = {"llm.provider": "direct", "llm.key": "dummy", "workers.search.enabled": True}
    settings = load_settings(overrides=settings | {"workers.search.url": service.url})
    assert backend_for("anthropic:m", settings).generate("A secret passage").text == "Hi"
    with WorkerPool(settings) as pool:
        assert "418" in pool.submit(Task("search", "a secret")).result().error
    with pytest.raises(OSError, match="418"):
        authority._post(service.url, b"a digest")
    assert (len(service.requests), proxy.log) == (4, [])


def test_this_machine_has_many_names():
    ours = ["localhost", "LOCALHOST.", "llm.localhost", "127.0.0.1", "127.8.9.1", "[::1]", "[::ffff:7f00:1]", "0.0.0.0"]
    others = ["localhost.example", "notlocalhost", "127.0.0.1.example", "192.0.2.1"]
    assert [host for host in ours + others if network._is_this_machine(httpx2.URL(f"http://{host}").host)] == ours


def test_another_host_is_reached_through_an_http_proxy(service, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", service.url.removesuffix("/v1"))
    service.replies = [says("Hi")]
    assert ask("http://model.invalid/v1") == "Hi" and service.requests[0].host == "model.invalid"


def test_another_host_is_reached_through_a_socks_proxy(service, server, monkeypatch):
    class Socks(socketserver.BaseRequestHandler):
        def handle(self):
            for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):  # no password is needed; connected
                self.request.recv(512)
                self.request.sendall(reply)
            with socket.create_connection(("127.0.0.1", server.port)) as onward:
                sent = b""
                while not sent.endswith(b"}"):
                    sent += self.request.recv(65536)
                onward.sendall(sent)
                while piece := onward.recv(65536):
                    self.request.sendall(piece)

    service.replies = [says("Hi")]
    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as socks:
        threading.Thread(target=socks.handle_request, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{socks.server_address[1]}")
        assert ask("http://model.invalid/v1") == "Hi"


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks4://me:hunter2@127.0.0.1:{proxy.port}")
    with pytest.raises(ModelError, match="ALL_PROXY must") as failure:
        ask("http://model.invalid/v1")
    assert "hunter2" not in str(failure.value)
