import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from cortex import Memory
from cortex.memory import plain

HULL = "What is the hull made of?"


def as_json(result):
    return json.loads(json.dumps(plain(result)))


def test_each_route_gives_what_python_gives(server):
    def post(name, **arguments):
        return server.client.post(f"/api/{name}", json=arguments).raise_for_status().json()

    memory = server.memory
    assert post("search", query="ferry", k=2)["hits"] == [as_json(hit) for hit in memory.search("ferry", 2)]
    assert post("show", reference="notes/boatyard.md:3") == as_json(memory.show("notes/boatyard.md:3"))
    assert post("timeline", topic="launch") == as_json(memory.timeline("launch"))
    assert post("consolidate")["passages"] > 0
    assert post("map", depth=2) == as_json(memory.map(depth=2))
    assert post("connections", a="larch", b="pear trees") == as_json(memory.connections("larch", "pear trees"))
    assert server.client.get("/api/status").json()["root"] == memory.status().root
    answer = post("ask", question=HULL, budget="all")
    assert answer["text"] == "larch"
    assert answer["claims"] == as_json(memory.ask(HULL, budget="all"))["claims"]
    assert post("check", claim="The orchard has 120 pear trees.")["certificate"]
    assert post("check", claim="The orchard has 210 pear trees.")["refusal"]


def test_a_certificate_is_checked_against_this_memory_or_by_itself(server, tmp_path):
    def verdict(content, **expected):
        return server.client.post("/api/verify", content=content, params=expected).raise_for_status().json()

    answer = server.client.post("/api/ask", json={"question": HULL})
    server.memory.remember("The tape has grown since.")
    assert (verdict(answer.content)["taken_on_trust"], verdict(answer.content)["root"]) == (
        [],
        server.memory.status().root,
    )
    assert not verdict(answer.content, key="0" * 64)["valid"]
    assert not verdict(answer.content, root="0" * 64)["valid"]
    assert not verdict(answer.text.replace("larch", "steel"))["valid"]
    assert "not JSON" in verdict(b"\xff{")["reason"]
    with Memory(tmp_path / "another") as another:
        another.remember("Its hull is made of steel.")
        assert verdict(json.dumps(another.ask(HULL).certificate))["taken_on_trust"] == ["root", "key"]


def test_a_file_goes_up_comes_back_and_is_retired(serve):
    client, address = serve().client, "/api/files/Bücher/<b>log;.html"
    content = "<p>The café opens at nine.</p>".encode("utf-16")
    assert client.put(address, content=content).json()["added"] == 1
    assert client.put(address, content=content).json()["unchanged"] == 1
    [hit] = client.post("/api/search", json={"query": "café"}).json()["hits"]
    assert (hit["source"], hit["text"].strip()) == ("Bücher/<b>log;.html", "The café opens at nine.")
    back = client.get(address)
    assert (back.content, back.headers["Content-Type"]) == (content, "application/octet-stream")
    assert back.headers["Content-Disposition"] == "attachment; filename*=UTF-8''%3Cb%3Elog%3B.html"
    assert client.post("/api/retire", json={"source": hit["source"]}).json()["retired"] == [hit["source"]]
    assert client.post("/api/search", json={"query": "café"}).json()["hits"] == []


def test_names_that_no_file_can_have_are_refused(server):
    for name in ("", "%20", "folder/", "a%00b.txt"):
        assert server.client.put(f"/api/files/{name}", content=b"Text.").status_code == 400
    headers = {"Content-Type": "application/json"}
    assert server.client.post("/api/retire", content=b'{"source": "\\ud800"}', headers=headers).status_code == 400


def test_no_route_reads_or_writes_a_file_that_was_not_added(serve, write):
    client, secret = serve().client, write("secret.txt", "The safe opens with 4471.")
    for response in (
        client.post("/api/show", json={"reference": str(secret)}),
        client.get(f"/api/files/{secret}"),
        client.post("/api/ask", json={"question": "What opens the safe?", "paths": [str(secret)]}),
        client.post("/api/ask", json={"question": "What opens the safe?", "model": str(secret.parent)}),
        client.post("/api/consolidate", json={"model": str(secret.parent)}),
    ):
        assert response.status_code == 400
        assert "4471" not in response.text
    assert client.put(f"/api/files/{secret}", content=b"Overwritten.").status_code == 200
    assert secret.read_text() == "The safe opens with 4471."


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"query": ', "not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b"{}", "query is missing"),
        (b'{"query": "a", "kk": 3}', "no parameter kk"),
        (b'{"query": "a", "k": 0}', "Bad k"),
        (b'{"query": " "}', "is empty"),
        (b'{"query": "\\ud800"}', "not valid Unicode"),
        (b'{"query": "a", "\\ud800": 1}', ""),
        (b'{"query": "a", "as_of": "last week"}', "Write it as 2026-02-11"),
        pytest.param(b"[" * 100_000, "parsing the body", id="deep"),
    ],
)
def test_bad_input_is_explained(server, body, message):
    response = server.client.post("/api/search", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 400
    assert message in response.json()["error"]["message"]


def test_concurrent_writes_are_all_found_at_once(serve):
    client = serve().client

    def write_then_find(number):
        client.post("/api/remember", json={"text": f"Buoy b{number}x is moored."}).raise_for_status()
        return [hit["text"] for hit in client.post("/api/search", json={"query": f"b{number}x"}).json()["hits"]]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(write_then_find, range(16))) == [[f"Buoy b{n}x is moored."] for n in range(16)]
