import asyncio
import http.client
import json
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from cortex import progress
from cortex.errors import InputError, SettingsError
from cortex.server import server_token
from cortex.server.lanes import SingleFile
from cortex.settings import load_settings

CLAIM = {"claim": "Anything."}


def routes_of(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path != "/health"]
    assert len(routes) > 12
    return [*routes, ("post", "/mcp"), ("get", "/no/such/path")]


def test_every_route_refuses_a_foreign_host_or_origin(server):
    for method, path in [*routes_of(server), ("get", "/"), ("get", "/health")]:
        for headers in ({"Host": "elsewhere.example"}, {"Origin": "http://elsewhere.example"}):
            assert server.client.request(method, path, headers=headers).status_code == 403, path


def test_every_route_but_health_needs_the_token(server):
    for method, path in routes_of(server):
        for header in ("", "Bearer", "Bearer wrong", f"Basic {server.token}", f"Bearer {server.token}x"):
            response = server.client.request(method, path, headers={"Authorization": header})
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), path


def test_the_page_and_health_need_no_token_and_carry_the_policy(server):
    for path in ("/", "/page/app.js", "/health"):
        response = server.client.get(path, headers={"Authorization": ""})
        assert response.status_code == 200
        assert server.token not in response.text
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert "unsafe" not in response.headers["Content-Security-Policy"]
    assert server.client.get("/page/%2e%2e/guard.py").status_code == 404


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("LOCALHOST", 200),
        ("[::1]:8411", 200),
        ("elsewhere.example", 403),
        ("localhost.elsewhere.example", 403),
        ("127.0.0.1.elsewhere.example", 403),
        ("localhost:80@elsewhere.example", 403),
        ("192.0.2.1", 403),
    ],
)
def test_host_header(server, host, status):
    assert server.client.get("/api/status", headers={"Host": host}).status_code == status


def test_only_its_own_origin_may_call(server):
    assert server.client.get("/api/status", headers={"Origin": server.url}).status_code == 200
    for origin in ("http://elsewhere.example", "null", "http://127.0.0.1:1", f"{server.url}.elsewhere.example"):
        for method, path in (("GET", "/api/status"), ("OPTIONS", "/api/search"), ("POST", "/mcp")):
            response = server.client.request(method, path, headers={"Origin": origin})
            assert response.status_code == 403
            assert "Access-Control-Allow-Origin" not in response.headers


def test_an_allowed_host_and_origin_still_need_the_token(serve):
    client = serve(server__allowed_hosts="cortex.example", server__allowed_origins="http://ui.example/").client
    headers = {"Host": "cortex.example", "Origin": "http://ui.example"}
    assert client.get("/api/status", headers=headers).headers["Access-Control-Allow-Origin"] == "http://ui.example"
    headers["Authorization"] = ""
    assert client.get("/api/status", headers=headers).status_code == 401
    assert client.options("/api/ask", headers=headers | {"Access-Control-Request-Method": "POST"}).status_code == 200


def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(serve):
    server = serve(server__max_body_mb=1, server__max_upload_mb=2)
    megabyte = b"A word.".ljust(2**20 + 1)
    for path in ("/api/search", "/v1/chat/completions", "/mcp"):
        for body in (megabyte, iter([megabyte[:9], megabyte])):
            response = server.client.post(path, content=body, headers={"Content-Type": "application/json"})
            assert response.status_code == 413
            assert "server.max_body_mb" in response.json()["error"]["message"]
    assert server.client.put("/api/files/large.txt", content=iter([megabyte] * 2)).status_code == 413
    assert server.memory.status().files == 0
    assert server.client.put("/api/files/fits.txt", content=megabyte).json()["added"] == 1


def test_a_full_queue_is_refused_at_once_and_other_work_goes_on(serve, memory, monkeypatch):
    client, entered, release = serve(server__max_queue=0).client, threading.Event(), threading.Event()
    remember = memory.remember

    def slowly(text, **options):
        entered.set()
        release.wait(120)
        return remember(text, **options)

    monkeypatch.setattr(memory, "remember", slowly)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(client.post, "/api/remember", json={"text": "First."})
        assert entered.wait(120)
        second = client.post("/api/remember", json={"text": "Second."})
        assert client.post("/api/search", json={"query": "first"}).status_code == 200
        release.set()
    assert (second.status_code, second.headers["Retry-After"]) == (429, "1")
    assert first.result().json()["added"] == 1
    assert client.post("/api/remember", json={"text": "Third."}).status_code == 200


def tool_call(revision):
    about = {"protocolVersion": revision, "clientCapabilities": {}}
    meta = {f"io.modelcontextprotocol/{name}": value for name, value in about.items()} if revision > "2026" else {}
    parameters = {"name": "check", "arguments": CLAIM, "_meta": meta}
    headers = {"MCP-Protocol-Version": revision, "Mcp-Method": "tools/call", "Mcp-Name": "check"}
    return "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}, headers


@pytest.mark.parametrize(
    ("path", "body", "headers"), [("/api/check", CLAIM, {}), tool_call("2026-07-28"), tool_call("2025-11-25")]
)
def test_slow_work_shows_its_progress_and_stops_when_its_client_hangs_up(
    server, monkeypatch, eventually, path, body, headers
):
    finished = threading.Event()

    def read_on(*arguments, **options):
        with progress.task("Reading", 3000) as advance:
            while not finished.wait(0.01):
                advance(1)

    def tasks():
        return server.client.get("/api/activity").json()["tasks"]

    monkeypatch.setattr(server.memory, "check", read_on)
    headers = {**server.client.headers, "content-type": "application/json", **headers}
    try:
        with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
            connection.request("POST", path, json.dumps(body), headers)
            [task] = eventually(tasks)
        assert (task["description"], task["total"]) == ("Reading", 3000)
        eventually(lambda: not tasks())
    finally:
        finished.set()


def test_the_generated_token_is_private_and_lasts(home, monkeypatch):
    token, file = server_token(load_settings()), home / "data" / "server-token"
    assert len(token) > 40
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    monkeypatch.setenv("CORTEX_SERVER__TOKEN", "")
    assert server_token(load_settings()) == token
    file.chmod(0o644)
    assert server_token(load_settings()) != token
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_token_from_the_environment(monkeypatch):
    monkeypatch.setenv("CORTEX_SERVER__TOKEN", "chosen")
    assert server_token(load_settings()) == "chosen"
    monkeypatch.setenv("CORTEX_SERVER__TOKEN", "two words")
    with pytest.raises(SettingsError, match="no spaces"):
        server_token(load_settings())


def test_it_listens_on_loopback_and_names_a_port_that_is_taken(server, serve):
    assert server.url.startswith("http://127.0.0.1:")
    with pytest.raises(InputError, match="already in use"):
        serve(server__port=server.url.rpartition(":")[2])


def test_searches_go_one_at_a_time_but_a_slow_one_is_overtaken():
    async def most_at_once(patience_seconds, work):
        lane, running, counts = SingleFile("searches", 2, 8, progress.current_watcher(), patience_seconds), [], []

        def job():
            running.append(job)
            counts.append(len(running))
            work()
            running.pop()

        await asyncio.gather(*(lane.run(job) for _ in range(4)))
        return max(counts)

    assert asyncio.run(most_at_once(600, lambda: time.sleep(0.005))) == 1
    assert asyncio.run(most_at_once(0.01, threading.Barrier(2, timeout=60).wait)) == 2
