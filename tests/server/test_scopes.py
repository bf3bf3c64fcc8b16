"""Non-interference: two memories that differ only outside a caller's scopes give that caller the same output."""

import json
import random
import shutil
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from cortex import Memory
from cortex.cli.app import app
from cortex.engine.workers import Task, WorkerPool
from cortex.errors import CortexError
from cortex.memory import plain
from cortex.server import Tokens

SENTENCES = [
    "Skerry Boatyard builds the ferry.",
    "The hull of the ferry is made of larch.",
    "The hull of the ferry is made of steel.",
    "The launch of the ferry is on 20 February.",
    "The launch of the ferry moved to 3 March.",
    "The orchard was planted by Skerry Boatyard.",
]
NAMES = ["hull.md", "launch.md", "yard.txt"]
QUESTION = "What is the hull of the ferry made of?"
START = datetime(2026, 3, 1, tzinfo=UTC)
MCP = {"Accept": "application/json, text/event-stream"}


def outcome(work, *arguments, **options):
    try:
        result = work(*arguments, **options)
    except CortexError as error:
        return type(error).__name__, str(error)
    return result if isinstance(result, bytes) else [*map(plain, result)] if isinstance(result, list) else plain(result)


def timeless(value):
    """All but how long things took, and the made-up id of a chat."""
    if isinstance(value, dict):
        return {name: timeless(each) for name, each in value.items() if "seconds" not in name and name != "created"}
    if isinstance(value, str) and value.startswith(("{", "chatcmpl-")):
        return timeless(json.loads(value)) if value[0] == "{" else ""
    return [*map(timeless, value)] if isinstance(value, list | tuple) else value


def differences(one, other, place=""):
    if isinstance(one, list) and isinstance(other, list):
        one, other = dict(enumerate(one)), dict(enumerate(other))
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        for name in one:
            yield from differences(one[name], other[name], f"{place}/{name}")
    elif one != other:
        yield f"{place}: {one!r} and {other!r}"


@pytest.fixture
def worlds(tmp_path, monkeypatch):
    """Plays one seeded history twice at one path, with and without what others do. Salts, key and clock are fixed."""
    clock, folder, docs = SimpleNamespace(), tmp_path / "world", tmp_path / "docs"
    monkeypatch.setattr("cortex.memory.tape.batch.os", SimpleNamespace(urandom=bytes))
    for module in ("tape.clock", "fences.certificate"):
        monkeypatch.setattr(f"cortex.memory.{module}.datetime", clock)
    Memory(tmp_path / "empty").close()

    def act(caller, chance):
        """Everyone draws on the same few names and sentences, so they collide."""
        name, text = chance.choice(NAMES), "\n\n".join(chance.sample(SENTENCES, 2))
        scope = {"scope": "ours"} if caller.scopes == ("also", "ours") else {}
        return chance.choice([
            lambda: outcome(caller.add, docs, **scope),
            lambda: outcome(caller.add, docs / chance.choice(sorted(file.name for file in docs.iterdir())), **scope),
            lambda: outcome(caller.add_bytes, text.encode(), name, **scope),
            lambda: outcome(caller.remember, text, title=name, time="2026-02-11", **scope),
            lambda: outcome(caller.retire, chance.choice([name, docs / name])),
        ])()  # fmt: skip

    def play(seed, steps, with_others):
        for made in (folder, docs):
            shutil.rmtree(made, ignore_errors=True)
        shutil.copytree(tmp_path / "empty", folder)
        docs.mkdir()
        with Memory(folder) as memory, memory.within(["ours", "also"]) as ours:
            seen = []
            for step in range(steps):
                chance, clock.now = random.Random(f"{seed} {step}"), lambda zone, n=step: START + timedelta(days=n)
                (docs / chance.choice(NAMES)).write_text("\n\n".join(chance.sample(SENTENCES, 3)))
                if step % 2 == 0:
                    seen.append(act(ours, chance))
                elif with_others and step % 4 == 1:
                    act(memory.within(["hidden"]), chance)
                elif with_others:
                    memory.add_bytes(chance.choice(SENTENCES).encode(), chance.choice(NAMES))
            ours.remember(SENTENCES[1], title="last", time="2026-02-12", scope="also")
            if with_others:
                memory.remember("The safe of the ferry opens with 4471.", title="safe", scope="hidden")
                memory.add_bytes(b"%PDF-1.4 broken", "unread.pdf", scope="hidden")
            # The map's folders have random names, and the length of their checksum counts towards `disk_bytes`.
            streams = defaultdict(lambda: random.Random(0))
            monkeypatch.setattr("os.urandom", lambda size: streams[size].randbytes(size))
            yield memory, ours, seen

    def both(observe, seed, steps):
        quiet, busy = (
            [timeless([seen, observe(memory, ours)]) for memory, ours, seen in play(seed, steps, with_others)]
            for with_others in (False, True)
        )
        found = "\n".join(differences(quiet, busy))
        assert not found, found
        return busy[0][1]

    return both


def readings(memory):
    yield outcome(memory.status)
    yield outcome(memory.audit)
    yield outcome(memory.search, "ferry safe hull")
    yield from (outcome(memory.search, "ferry", as_of=f"2026-03-{day:02}") for day in (1, 2, 4))
    yield from (outcome(memory.show, name) for name in (*NAMES, "safe", *(f"r{n}" for n in range(12))))
    yield from (outcome(memory.original, name) for name in NAMES)


@pytest.mark.parametrize("seed", range(3))
def test_in_python(worlds, seed):
    assert worlds(lambda memory, ours: list(readings(ours)), seed, steps=10)[2]


def test_the_comparison_can_fail(worlds):
    with pytest.raises(AssertionError):
        worlds(lambda memory, ours: outcome(memory.search, "larch"), seed=0, steps=2)


def test_through_rest_mcp_chat_and_the_command_line(worlds, serving, monkeypatch):
    pools = []  # a small model cannot be relied on to call on its recall worker
    monkeypatch.setattr(
        "cortex.engine.generator.WorkerPool",
        lambda *given, **named: pools.append(WorkerPool(*given, **named)) or pools[-1],
    )

    def recalled():
        return pools[-1].submit(Task("recall", "What does the safe of the ferry open with?")).result().output

    claims = [{"text": each, "quotes": [each]} for each in (SENTENCES[1], "The safe of the ferry opens with 4471.")]
    calls = {
        "search": {"query": "ferry safe", "rerank": True},
        "ask": {"question": QUESTION},
        "check": {"claim": SENTENCES[1]},
        "certify": {"question": QUESTION, "claims": claims},
        "show": {"reference": "safe"},
        "map": {},
        "connections": {"a": "larch", "b": "safe"},
        "timeline": {},
    }

    def observe(memory, ours):
        secret = Tokens(memory).create(ours.scopes)[1]
        with serving(memory, server__recall=True) as server:
            client = server.client
            chat = {"messages": [{"role": "user", "content": QUESTION}], "max_tokens": 1}
            if memory.status().scopes.get("hidden"):  # which must leave nothing in a cache that others can see
                client.post("/v1/chat/completions", json=chat | {"model": "cortex-direct"}).raise_for_status()
                assert "4471" in recalled()
            client.headers["Authorization"] = f"Bearer {secret}"
            replies = {name: client.post(f"/api/{name}", json=body) for name, body in calls.items()}
            replies["verify"] = client.post("/api/verify", json=replies["certify"].json())
            for path in ("status", "activity", "files/unread.pdf", "focus"):
                replies[path] = client.get(f"/api/{path}")
            for model in ("cortex-memory", "cortex-direct"):
                replies[model] = client.post("/v1/chat/completions", json=chat | {"model": model})
            assert "4471" not in recalled()
            for name, body in (calls | {"status": {}}).items():
                request = {
                    "jsonrpc": "2.0",
                    "id": 1,
                    "method": "tools/call",
                    "params": {"name": name, "arguments": body},
                }
                replies[f"mcp {name}"] = client.post("/mcp", json=request, headers=MCP)
            replies["upload"] = client.put("/api/files/unread.pdf?scope=ours", content=b"%PDF-1.4 broken")
            replies["retire"] = client.post("/api/retire", json={"source": "safe"})
        seen = {name: [reply.status_code, reply.json()] for name, reply in replies.items()}
        for words in (["search", "ferry"], ["show", "safe"], ["status"], ["audit"], ["map"], ["timeline"]):
            limit = ["--memory", str(memory.folder), "--scope", "ours", "--scope", "also", "--json"]
            result = CliRunner().invoke(app, [*words, *limit])
            seen[f"cortex {words[0]}"] = [result.exit_code, json.loads(result.stdout)]
        return seen

    seen = worlds(observe, seed=0, steps=6)
    failed = {name for name, (status, _) in seen.items() if status not in (0, 200)}
    assert failed == {"show", "files/unread.pdf", "focus", "retire", "cortex show"}
    assert seen["verify"][1]["valid"]
    assert "larch" in json.dumps(seen["mcp search"])


def test_tokens_from_making_to_revoking(serve, memory, write, eventually):
    def cortex(*words):
        return CliRunner().invoke(app, [*words, "--memory", str(memory.folder)])

    client = serve(watch=[("hr", write("hr/pay.md", "Pay is in larch.").parent)]).client
    client.post("/api/remember", json={"text": "Law is in larch.", "scope": "legal"}).raise_for_status()
    secret = cortex("token", "create", "--scope", "hr", "--name", "payroll").stdout.strip()
    limited = {"Authorization": f"Bearer {secret}"}

    def post(name, **body):
        return client.post(f"/api/{name}", json=body, headers=limited)

    assert [hit["source"] for hit in eventually(lambda: post("search", query="larch").json()["hits"])] == ["hr/pay.md"]
    for refused in (post("remember", text="x", scope="legal"), post("checkpoint"), post("focus/delete")):
        assert (refused.status_code, refused.json()["error"]["code"]) == (403, "out_of_scope")
    assert cortex("token", "create", "--scope", "x", "--set", "memory.scopes=hr").exit_code == 2
    listed = cortex("token", "list").stdout
    assert "payroll" in listed
    assert secret not in listed
    with Memory(memory.folder.with_name("other")) as other:
        assert Tokens(other).find(secret.encode()) is None

    memory.forget("hr/pay.md")
    assert post("search", query="larch").json()["hits"] == []
    assert cortex("token", "revoke", "payroll").exit_code == 0
    assert post("search", query="larch").status_code == 401


def test_witnesses_over_http(serve, memory, tmp_path):
    memory.witnesses.add(tmp_path / "stick")
    client = serve().client
    root = client.post("/api/remember", json={"text": "A note."}).json()["root"]
    assert client.post("/api/checkpoint", json={}).json()["root"] == root
    assert client.post("/api/check_witnesses", json={}).json()["witnesses"][0]["entries"] == 2
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "check_witnesses"}}
    assert client.post("/mcp", json=request, headers=MCP).json()["result"]["structuredContent"]["ok"]
