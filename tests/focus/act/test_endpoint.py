import hmac
import json
import socket

import httpx2
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from cortex.errors import CortexError

from .. import rig

EXTENSION = "chrome-extension://abcdefghijklmnopabcdefghijklmnop"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    desk = rig.Desk(folder := tmp_path_factory.mktemp("focus"))
    with desk.coach.running():
        desk.url, desk.token = json.loads((folder / "endpoint.json").read_text()).values()
        assert (folder / "endpoint.json").stat().st_mode & 0o077 == 0
        headers = {"Authorization": f"Bearer {desk.token}"}
        with httpx2.Client(base_url=desk.url, headers=headers, trust_env=False) as desk.client:
            yield desk
    assert not [*folder.rglob("endpoint.json"), *folder.rglob("pairing.json")]


def test_a_hook_posts_an_error_as_text_or_as_json(daemon):
    assert daemon.client.post("/error", content=b"caf\xe9 failed").json() == {"noted": True}
    daemon.client.post("/error", json={"text": "KeyError", "source": "pytest"})
    errors = [(error.text, error.source) for error in daemon.coach.context().errors]
    assert errors == [("caf\ufffd failed", ""), ("KeyError", "pytest")]


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"headers": {"Authorization": ""}}, 401),
        ({"headers": {"Authorization": "Bearer é".encode()}}, 401),
        ({"headers": {"Origin": "http://page.localhost"}}, 403),
        ({"headers": {"Origin": "null"}}, 403),
        ({"headers": {"Host": "rebound.localhost"}}, 403),
        ({"content": b"x" * 70_000}, 413),
        ({"content": iter([b"x" * 10_000] * 7)}, 413),
        ({"content": b" "}, 409),
        ({"content": b"[" * 5000, "headers": {"Content-Type": "application/json"}}, 400),
        ({"content": b'{"text": 7}', "headers": {"Content-Type": "application/json"}}, 400),
    ],
)
def test_a_bad_request_is_refused_and_leaves_no_trace(daemon, request_, status):
    before = daemon.coach.context().errors
    assert daemon.client.post("/error", **{"content": b"failed"} | request_).status_code == status
    assert daemon.coach.context().errors == before


def line_to(daemon, origin):
    return connect(f"{daemon.url.replace('http', 'ws')}/extension", origin=origin, proxy=None)


@pytest.mark.parametrize("origin", [None, "http://page.localhost", "null"])
def test_only_an_extension_may_open_the_socket(daemon, origin):
    with pytest.raises(InvalidStatus, match="403"), line_to(daemon, origin):
        pass


@pytest.mark.parametrize("proof", ["right", "wrong", "echoed"])
def test_an_extension_must_prove_that_it_has_the_token(daemon, proof):
    def signed(words, token=daemon.token):
        return hmac.new(token.encode(), words.encode(), "sha256").hexdigest()

    with line_to(daemon, EXTENSION) as line:
        line.send(json.dumps({"nonce": "n"}))
        challenge = json.loads(line.recv())
        assert challenge["proof"] == signed("daemon n")
        words = f"extension {challenge['nonce']}"
        proofs = {"right": signed(words), "wrong": signed(words, "guess"), "echoed": challenge["proof"]}
        line.send(json.dumps({"proof": proofs[proof], "profile": "p", "run": "r"}))
        if proof == "right":
            rig.eventually(lambda: daemon.coach.browsers.all)
            line.send('{"type": "no such thing"}')
        with pytest.raises(ConnectionClosed):
            line.recv(timeout=10)
    rig.eventually(lambda: not daemon.coach.browsers.all)


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        desk = rig.Desk(tmp_path, {"focus.port": taken.getsockname()[1]})
        with pytest.raises(CortexError, match="cannot listen on port"), desk.coach.running():
            pass
