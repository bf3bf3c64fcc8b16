import json

import pytest
from werkzeug import Response

from cortex import Memory
from cortex.backends import backend_for
from cortex.errors import ModelError
from cortex.settings import load_settings

from .test_openai import event, says, streamed

QUESTION = "Why did the harbour project slip?"


class Ollama:
    """As version 0.24 behaves: it tells the window only of a loaded model, and cuts a longer prompt silently."""

    def __init__(self, window, written=2):
        self.window, self.written, self.is_loaded, self.wanted = window, written, False, []

    def __call__(self, request):
        if request.method == "GET":
            loaded = [{"name": "m:latest", "context_length": self.window}] * self.is_loaded
            replies = {"/api/ps": {"models": loaded}, "/v1/models": {"data": [{"id": "m:latest"}]}}
            return Response(json.dumps(replies[request.path]), content_type="application/json")
        self.is_loaded = True
        if request.path == "/api/generate":
            return Response('{"done_reason": "load"}', content_type="application/json")
        tokens = sum(len(turn["content"]) for turn in request.json["messages"]) // 4
        self.wanted.append(tokens + request.json["max_tokens"])
        usage = {"prompt_tokens": min(tokens, self.window), "completion_tokens": self.written}
        choice = {"index": 0, "delta": {"content": "Unknown"}, "finish_reason": "stop"}
        return streamed([event(choices=[choice], usage=usage, system_fingerprint="fp_ollama")])


@pytest.fixture
def settings(service):
    return load_settings(overrides={"backends.api.base_url": service.url})


@pytest.fixture
def ask(settings, tmp_path):
    notes = (f"The harbour project slipped in week {n}. " + f"The crew met on pier {n}. " * 30 for n in range(40))
    with Memory(tmp_path / "memory", settings=settings) as memory:
        memory.add_bytes("\n".join(json.dumps({"text": note}) for note in notes).encode(), "log.jsonl")
        yield lambda: memory.ask(QUESTION, model="openai:m")


@pytest.mark.parametrize(
    ("listed", "window"),
    [
        ([{"id": "other", "max_model_len": 1}, {"id": "m", "max_model_len": 8192}], 8192),
        ([{"id": "m.gguf", "meta": {"n_ctx": 512}}], 512),
        ([{"id": "m"}], None),
        ("nonsense", None),
    ],
)
def test_the_window_is_read_from_the_list_of_models(service, settings, listed, window):
    service.replies = [Response(json.dumps({"data": listed}), content_type="application/json")]
    assert backend_for("openai:m", settings).context == window
    assert {request.method for request in service.requests} == {"GET"}


def test_what_ollama_drops_is_reported(service, settings):
    service.replies = [Ollama(100, written=30)]
    backend = backend_for("openai:m", settings)
    assert [backend.generate("abcd" * tokens).finish_reason for tokens in (70, 71)] == ["stop", "context"]
    with pytest.raises(ModelError, match="read only 100 tokens"):
        backend.generate("abcd" * 101)


def test_a_question_and_its_reply_fit_ollamas_window(service, ask):
    service.replies = [ollama := Ollama(4096)]
    ask()
    assert 2000 < max(ollama.wanted) <= 4096


@pytest.mark.parametrize("written", ["", "<think>The log says", "The harbour project slipped in"])
def test_a_reply_that_is_cut_off_is_not_taken_for_an_answer_or_for_none(service, ask, written):
    service.replies = [lambda _: says(written, finish="length")]
    with pytest.raises(ModelError, match="cut off at 2,000 tokens"):
        ask()
