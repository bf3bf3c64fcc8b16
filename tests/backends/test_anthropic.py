import base64
import json
import re
import struct
import sys
from pathlib import Path
from typing import get_args
from zlib import crc32

import anthropic
import pytest
from pydantic import BaseModel, Field
from werkzeug import Response

from cortex.backends import Reply, Usage, backend_for
from cortex.errors import ModelError, SettingsError
from cortex.settings import load_settings

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]


def events(*pieces, ending="end_turn"):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 2, "output_tokens": 1}
    yield {"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}}
    yield {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}}
    for piece in pieces:
        yield {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": piece}}
    if ending:
        yield {"type": "message_delta", "delta": {"stop_reason": ending}, "usage": {"output_tokens": 3}}
        yield {"type": "message_stop"}


def server_sent(events):
    lines = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return Response(lines, content_type="text/event-stream")


def aws_frames(events):
    """Bedrock's binary event stream: two lengths, a checksum, headers, a payload and another checksum."""
    pairs = (b":event-type", b"chunk"), (b":message-type", b"event")
    headers = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value for name, value in pairs)

    def checked(data):
        return data + struct.pack(">I", crc32(data))

    def frame(event):
        payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
        return checked(checked(struct.pack(">II", 16 + len(headers + payload), len(headers))) + headers + payload)

    return Response([frame(event) for event in events], content_type="application/vnd.amazon.eventstream")


@pytest.fixture
def connect(service):
    def connect(**changes):
        values = {"provider": "direct", "base_url": service.url.removesuffix("/v1"), "key": "dummy-key"} | changes
        settings = load_settings(overrides={f"llm.{name}": value for name, value in values.items()})
        return backend_for("anthropic:claude", settings)

    return connect


@pytest.mark.parametrize(
    ("settings", "encode", "path", "credential"),
    [
        ({}, server_sent, "/v1/messages", "dummy-key"),
        (
            {"provider": "bedrock", "region": "eu-west-1", "key": None},
            aws_frames,
            "/model/claude/invoke-with-response-stream",
            "AWS4-HMAC-SHA256 Credential=DUMMYID/",
        ),
        (
            {"provider": "vertex", "region": "us-east5", "project": "p"},
            server_sent,
            "/projects/p/locations/us-east5/publishers/anthropic/models/claude:streamRawPredict",
            "Bearer dummy-key",
        ),
    ],
    ids=["direct", "bedrock", "vertex"],
)
def test_each_provider_gives_the_same_reply_after_a_retry(service, connect, settings, encode, path, credential):
    service.replies = [service.failure(529), encode(events("Hi", " there"))]
    stream = connect(**settings).stream(CHAT, max_tokens=9, temperature=0.7)
    assert list(stream) == ["Hi", " there"]
    assert stream.reply == Reply("Hi there", "stop", Usage(7, 3))
    request = service.requests[1]
    assert request.path == path and credential in str(request.headers)
    assert request.json.items() >= {"system": "Be brief.", "messages": CHAT[1:], "max_tokens": 9}.items()
    assert "temperature" not in request.json


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("max_tokens", "length"), ("refusal", "refusal"), ("model_context_window_exceeded", "context")],
)
def test_endings_are_reported(service, connect, theirs, ours):
    service.replies = [server_sent(events("Well", ending=theirs))]
    assert connect().generate(CHAT).finish_reason == ours


@pytest.mark.parametrize(
    ("sent", "complaint"),
    [
        (events("Half a", ending=None), "broke off"),
        (events("{", ending="schema_enforcement_failed"), "schema_enforcement_failed"),
        ([*events("Half a", ending=None), {"type": "error", "error": {"message": "Overloaded"}}], "Overloaded"),
    ],
)
def test_half_a_reply_is_an_error(service, connect, sent, complaint):
    service.replies = [server_sent(sent)]
    with pytest.raises(ModelError, match=complaint):
        connect().generate(CHAT)


def test_a_blank_stop_string_is_applied_here(service, connect):
    service.replies = [server_sent(events("one\n", "two"))]
    assert connect().generate(CHAT, stop=["\n", "END"]).text == "one"
    assert service.requests[0].json["stop_sequences"] == ["END"]


def test_bounds_that_the_api_ignores_are_checked_here(service, connect):
    class Verdict(BaseModel):
        score: int = Field(le=5)

    service.replies = [server_sent(events('{"score": 4}')), server_sent(events('{"score": 6}'))]
    assert connect().parse(CHAT, Verdict).score == 4
    assert "maximum" not in service.requests[0].json["output_config"]["format"]["schema"]["properties"]["score"]
    with pytest.raises(ModelError, match="score"):
        connect().parse(CHAT, Verdict)


def test_what_is_missing_is_named(connect, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(SettingsError, match="ANTHROPIC_API_KEY"):
        connect(key="")
    for cloud in ("bedrock", "vertex"):
        monkeypatch.setenv("CORTEX_LLM__PROVIDER", cloud)
        with pytest.raises(SettingsError, match=rf"{cloud.title()} needs a region: set llm\.region"):
            backend_for("anthropic:claude")
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(ModelError, match=r"\[cloud\]"):
        connect(provider="bedrock")


@pytest.mark.parametrize(
    ("variables", "model", "provider"),
    [
        ({"ANTHROPIC_API_KEY": "dummy"}, "claude", "direct"),
        ({"ANTHROPIC_API_KEY": "dummy"}, "global.anthropic.claude", "bedrock"),
        ({"ANTHROPIC_API_KEY": "dummy", "CORTEX_LLM__PROVIDER": "vertex"}, "claude", "vertex"),
        ({"ANTHROPIC_API_KEY": "dummy", "CORTEX_LLM__KEY": "a-bedrock-key"}, "claude", "bedrock"),
        ({"CORTEX_LLM__KEY": "sk-ant-dummy"}, "claude", "direct"),
        ({"ANTHROPIC_VERTEX_PROJECT_ID": "p"}, "claude", "vertex"),
        ({}, "claude", "bedrock"),
    ],
)
def test_the_provider_is_the_one_whose_credentials_are_present(monkeypatch, variables, model, provider):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert load_settings().llm.provider_for(model) == provider


def test_the_docs_example_needs_only_a_key_and_names_a_current_model(service, monkeypatch):
    [model] = re.findall(r"anthropic:(claude\S+)", (Path(__file__).parents[2] / "docs" / "stem.md").read_text("utf-8"))
    assert model in get_args(get_args(anthropic.types.Model)[0])
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    monkeypatch.setenv("CORTEX_LLM__BASE_URL", service.url.removesuffix("/v1"))
    service.replies = [server_sent(events("Hi"))]
    assert backend_for(f"anthropic:{model}").generate("Hello").text == "Hi"
