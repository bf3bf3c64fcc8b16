"""The OpenAI-compatible API, through OpenAI's own client."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import openai
import pydantic
import pytest
from markdown_it import MarkdownIt

from cortex import verify
from cortex.engine import AdaptiveGenerator
from cortex.inference import load_decoder
from cortex.memory import Link
from cortex.server.chat.memory import cited

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = [{"role": "user", "content": "Tell me a long story about a lighthouse."}]
HULL = [{"role": "user", "content": "What is the hull made of?"}]
NUMBERS = {"name": "numbers", "schema": {"type": "array", "minItems": 5000, "items": {"type": "integer"}}}
ENDLESS = {"model": "cortex-direct", "messages": STORY, "max_tokens": 8000}
ENDLESS["response_format"] = {"type": "json_schema", "json_schema": NUMBERS}


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.token, max_retries=0)


@pytest.fixture(scope="module")
def client(server):
    with client_of(server) as opened:
        yield opened


@pytest.fixture
def chat(client):
    return lambda **options: client.chat.completions.create(**{"model": "cortex-direct", "messages": STORY} | options)


def test_models(client):
    names = ["cortex-memory", "cortex-direct", "cortex-aware", "cortex-silent", "cortex-council"]
    assert [model.id for model in client.models.list()] == names
    assert client.models.retrieve("cortex-aware").owned_by == "cortex"


def test_a_client_cannot_name_a_model_to_load(chat):
    for name in (MODEL, "openai:gpt-4o", "/tmp", "direct"):
        with pytest.raises(openai.NotFoundError, match="cortex-memory") as refused:
            chat(model=name)
        assert refused.value.code == "model_not_found"


def test_a_wrong_key(client):
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()


def test_a_reply_is_the_engines_own_streamed_or_not(chat):
    with AdaptiveGenerator(MODEL, mode="direct") as engine:
        expected = engine.generate(STORY, 12)
    whole = chat(max_completion_tokens=12)
    openai.types.chat.ChatCompletion.model_validate(whole.to_dict())
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == (expected.text, "length")
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (expected.prompt_tokens, 12)
    assert "".join(signal["text"] for signal in whole.cortex["entropy_signals"]) == expected.text

    *chunks, last = chat(max_tokens=12, stream=True, stream_options={"include_usage": True})
    assert chunks[0].choices[0].delta.role == "assistant"
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == expected.text
    assert [chunk.choices[0].finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + ["length"]
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)


def test_n_seed_and_stop(client, chat):
    def texts(reply):
        return [choice.message.content for choice in reply.choices]

    reply = chat(n=3, seed=-7, max_tokens=10)
    assert len(set(texts(reply))) == 3
    assert reply.usage.completion_tokens == 30
    with client.chat.completions.stream(model="cortex-direct", messages=STORY, n=3, seed=-7, max_tokens=10) as stream:
        assert texts(stream.until_done().current_completion_snapshot) == texts(reply)
    assert texts(chat(n=3, seed=8, max_tokens=10)) != texts(reply)

    [text] = texts(chat(max_tokens=10))
    stop = text[14:22]
    [choice] = chat(max_tokens=10, stop=stop).choices
    assert (choice.message.content, choice.finish_reason) == (text[: text.index(stop)], "stop")


def test_response_format(client, chat):
    class Verdict(pydantic.BaseModel):
        is_tall: bool

    reply = client.chat.completions.parse(model="cortex-aware", messages=STORY, response_format=Verdict)
    assert isinstance(reply.choices[0].message.parsed, Verdict)
    assert chat(response_format={"type": "json_object"}, max_tokens=3).choices[0].message.content.startswith("{")


def test_a_council_streams_its_votes(chat):
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "2 + 2?"}]},
    ]
    chunks = list(chat(model="cortex-council", messages=messages, stream=True, max_tokens=8))
    assert "vote" in {getattr(chunk, "cortex_event", {}).get("type") for chunk in chunks}
    assert len(chunks[-1].cortex["council_responses"]) == 3


@pytest.mark.parametrize(
    ("options", "param"),
    [
        ({"logit_bias": {"5": 100}}, "logit_bias"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"logprobs": True}, "logprobs"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
        ({"extra_body": {"repetition_penalty": 1.3}}, "repetition_penalty"),
        ({"extra_body": {"budget": "all"}}, "budget"),
        ({"n": 0}, "n"),
        ({"temperature": 9}, "temperature"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "tool", "content": "4", "tool_call_id": "1"}]}, "messages[0].role"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages[0].content[0]"),
        ({"messages": [{"role": "assistant", "content": "", "function_call": {}}]}, "messages[0].function_call"),
        ({"response_format": {"type": "json_schema"}}, "response_format"),
        ({"response_format": {"type": "json_object", "schema": {"type": "array"}}}, "response_format.schema"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_by_name(chat, options, param):
    with pytest.raises(openai.BadRequestError) as refused:
        chat(stream=True, **options)
    assert refused.value.param == param
    assert param in refused.value.body["message"]


def test_values_that_change_nothing_are_accepted(chat):
    assert chat(max_tokens=1, frequency_penalty=0, logit_bias={}, tools=[], user="someone", audio=None).choices


def test_a_prompt_that_does_not_fit_is_refused_before_the_stream(chat):
    with pytest.raises(openai.BadRequestError, match="8,192"):
        chat(messages=[{"role": "user", "content": "tide " * 9000}], stream=True)


def test_concurrent_chats_share_passes(chat, monkeypatch):
    sizes, run = [], load_decoder(MODEL)._run
    monkeypatch.setattr(load_decoder(MODEL), "_run", lambda feeds: sizes.append(len(feeds)) or run(feeds))
    arrived, sample = threading.Barrier(4), AdaptiveGenerator.sample  # or a slow client could miss the others
    monkeypatch.setattr(AdaptiveGenerator, "sample", lambda *a, **k: (sample(*a, **k), arrived.wait(60))[0])
    prompts = [[{"role": "user", "content": f"Write about {topic}."}] for topic in ("rain", "pears", "boats", "maps")]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda messages: chat(messages=messages, max_tokens=12), prompts))
    assert max(sizes) > 2
    assert len({reply.choices[0].message.content for reply in replies}) == 4


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_hangs_up_frees_its_slot(serve, eventually, monkeypatch, stream):
    begun, sample = [], AdaptiveGenerator.sample
    monkeypatch.setattr(AdaptiveGenerator, "sample", lambda *a, **k: begun.append(sample(*a, **k)) or begun[-1])
    server = serve(server__max_chats=1, server__max_queue=0)

    def status():
        return server.client.post("/v1/chat/completions", json=ENDLESS | {"max_tokens": 1}).status_code

    assert status() == 200
    with client_of(server) as client:
        if stream:
            with client.chat.completions.create(**ENDLESS, stream=True):
                assert status() == 429
        else:
            with pytest.raises(openai.APITimeoutError):
                client.chat.completions.create(**ENDLESS, timeout=0.3)
    eventually(lambda: status() == 200)
    assert [next(replies, None) for replies in begun] == [None] * len(begun)
    assert max(replies.results[0].total_tokens for replies in begun) < ENDLESS["max_tokens"] / 2


def test_a_stream_is_told_when_the_server_stops(serve):
    server = serve()
    with client_of(server) as client, client.chat.completions.create(**ENDLESS, stream=True) as stream:
        server.__exit__()
        with pytest.raises(openai.APIError, match="shutting down"):
            list(stream)


def test_a_model_that_cannot_load_fails_chats_alone(serve, tmp_path):
    server = serve(adaptive_engine__model=str(tmp_path))
    with client_of(server) as client, pytest.raises(openai.InternalServerError, match=r"config\.json"):
        client.chat.completions.create(model="cortex-direct", messages=STORY)
    assert server.client.get("/api/status").status_code == 200


def test_the_memory_cites_in_the_text_and_gives_the_full_answer(chat, server):
    reply = chat(model="cortex-memory", messages=HULL, temperature=0.7)
    text = reply.choices[0].message.content
    assert text.startswith("larch [1]")
    assert "[1] “Its hull is made of larch.” (notes/boatyard.md:1)" in text
    verify.verify(reply.cortex["certificate"])
    assert reply.cortex["claims"] == server.memory.ask(HULL[0]["content"]).to_dict()["claims"]
    chunks = list(chat(model="cortex-memory", messages=HULL, stream=True))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text
    assert chunks[-1].cortex["text"] == "larch"


def test_the_text_says_truly_how_much_was_read_and_cites_connections(server):
    answer = server.memory.ask(HULL[0]["content"])
    for share, said in ((1, "100%"), (0.996, "99%"), (0.01234, "1.2%"), (1e-9, "under 0.001%")):
        assert cited(replace(answer, report=replace(answer.report, coverage=share))).endswith(f" {said} of your text.")
    assert "Searched all your text" in cited(server.memory.ask("How many passages mention larch?"))
    cause = Link("because", 0, 1, "", "oracle", server.memory.search("pear trees", 1))
    assert "orchard.md:1, supports the answer in a model's judgement" in cited(replace(answer, connections=[cause]))


def test_the_memory_obeys_the_same_parameters(chat):
    def ask(**options):
        return chat(model="cortex-memory", messages=HULL, **options).choices

    assert [choice.message.content for choice in ask(stop=" [", n=2)] == ["larch", "larch"]
    assert [(choice.message.content, choice.finish_reason) for choice in ask(max_tokens=2)] == [("larch [1]", "length")]
    assert json.loads(ask(response_format={"type": "json_object"})[0].message.content)["text"] == "larch"
    with pytest.raises(openai.BadRequestError, match="json_schema"):
        ask(response_format={"type": "json_schema", "json_schema": {"name": "any", "schema": {}}})


def test_a_refusal_is_a_reply(chat):
    reply = chat(model="cortex-memory", messages=[{"role": "user", "content": "Who painted Guernica?"}])
    assert reply.choices[0].message.content.startswith("No answer.")
    assert reply.cortex["refusal"]["kind"] == "no_evidence"


def test_a_document_cannot_put_markup_into_a_chat_program(server, chat):
    server.memory.remember("The mast is made of spruce ![x](//a.example/x) <img src=//a.example/y> \\<b>.")
    reply = chat(model="cortex-memory", messages=[{"role": "user", "content": "What is the mast made of?"}])
    html = MarkdownIt().render(reply.choices[0].message.content)
    assert "&lt;img" in html
    assert not any(tag in html for tag in ("<img", "<a", "<b>"))
