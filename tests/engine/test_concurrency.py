"""Many threads on one engine: they share passes, get the replies that they would get alone, and can be stopped."""

import gc
import json
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest

from cortex.backends import LocalBackend
from cortex.engine import AdaptiveGenerator, Constraint
from cortex.errors import InputError, ModelError
from cortex.inference import Sequence
from cortex.settings import load_settings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LONG = " ".join(map(str, range(60)))
SCHEMA = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Paris"]}}, "required": ["city"]}
SCHEMA["additionalProperties"] = False


def hooked(model, before_pass):
    run = model._run
    model._run = lambda feeds: (before_pass(feeds), run(feeds))[1]
    return model


def test_threads_in_any_mode_get_the_replies_that_they_would_get_alone():
    engine = AdaptiveGenerator(MODEL)
    calls = [
        lambda: engine.generate("What is 48 * 51?", 30).transcript,
        lambda: engine.generate("Name a boat.", 12, mode="council", seed=1).council_responses,
        lambda: engine.generate("Write a poem.", 16, mode="direct", temperature=1, top_p=0.9, seed=2).entropy_signals,
        lambda: engine.generate("Which city is in France?", 20, json_schema=SCHEMA).text,
        lambda: AdaptiveGenerator(MODEL, turbo_quant_bits=2).generate(LONG, 8, mode="direct").entropy_signals,
        lambda: LocalBackend(MODEL).generate("Describe a river.", max_tokens=16),
    ]
    with ThreadPoolExecutor(len(calls)) as threads:
        together = list(threads.map(lambda call: call(), calls))
    assert together == [call() for call in calls]
    assert "2448" in together[0] and json.loads(together[3])["city"]


def test_threads_share_passes(scripted):
    model, start = hooked(scripted(LONG[:40]), lambda feeds: time.sleep(0.02)), threading.Barrier(4)
    engine = AdaptiveGenerator(model, mode="direct", settings=load_settings(overrides={"adaptive_engine.speculate": 0}))
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda n: (start.wait(), engine.generate(f"Count {n}"))[1], range(4)))
    assert {result.text for result in results} == {LONG[:40]}
    assert len(model.passes) < 0.6 * sum(result.total_tokens for result in results)


def test_a_pass_that_is_interrupted_is_run_again_for_the_others(scripted):
    def interrupt(feeds):
        time.sleep(0.01)
        if len(feeds) > 1 and not interrupted:
            interrupted.append(True)
            raise KeyboardInterrupt

    interrupted, engine = [], AdaptiveGenerator(hooked(scripted(LONG[:40]), interrupt), mode="direct")
    with ThreadPoolExecutor(3) as threads:
        futures = [threads.submit(engine.generate, "Count") for _ in range(3)]
    assert [future.result().text for future in futures if not future.exception()] == [LONG[:40]] * 2


@pytest.mark.parametrize(("mode", "prompt"), [("council", "Count"), ("direct", "word " * 3000)])
def test_another_thread_can_close_a_reply_that_has_shown_nothing_yet(scripted, mode, prompt):
    def close_at_third(feeds):
        if len(model.passes) == 2:
            (closer := threading.Thread(target=reply.close)).start()
            closer.join()

    model = hooked(scripted(LONG), close_at_third)
    reply = AdaptiveGenerator(model).stream(prompt, mode=mode)
    assert (list(reply), reply.result.finish_reason, len(model.passes)) == ([], "interrupted", 3)


def test_closing_a_reply_frees_its_cache_at_once(scripted):
    fed = weakref.WeakSet[Sequence]()
    model = hooked(scripted(LONG), lambda feeds: fed.update(feed.sequence for feed in feeds))
    gc.disable()
    try:
        with AdaptiveGenerator(model).stream("Count", mode="direct") as reply:
            assert next(reply) and fed
        assert not fed
    finally:
        gc.enable()


def test_closing_a_reply_stops_its_worker(in_turn, backend):
    class Endless(backend):
        def write(self, request):
            try:
                while True:
                    reply.close()
                    yield "more "
            finally:
                stopped.set()

    stopped = threading.Event()
    engine = AdaptiveGenerator(in_turn("[DELEGATE:llm] Go on [/DELEGATE]"), llm_backend=Endless(None))
    reply = engine.stream("Go")
    list(reply)
    assert stopped.wait(5) and reply.result.finish_reason == "interrupted"


def test_samples_share_their_prompt_and_are_the_replies_of_consecutive_seeds():
    engine, options = AdaptiveGenerator(MODEL, mode="direct"), {"temperature": 1}
    replies, texts, ended = engine.sample("Write a poem.", 3, 10, seed=5, **options), [""] * 3, []
    for index, event in replies:
        texts[index] += event or ""
        ended += [index] * (event is None)
    assert texts == [engine.generate("Write a poem.", 10, seed=seed, **options).text for seed in (5, 6, 7)]
    assert sorted(ended) == [0, 1, 2] and len(set(texts)) == 3
    assert all(result.reused_tokens == result.prompt_tokens - 1 for result in replies.results[1:])


def test_conversations_that_take_turns_each_keep_their_cache(scripted):
    engine = AdaptiveGenerator(scripted("Hello."), mode="direct")
    chats = [[{"role": "user", "content": f"{n} is my number."}] for n in range(8)]
    first = [engine.generate(chat) for chat in chats]
    more = [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "And?"}]
    assert all(engine.generate(chat + more).reused_tokens > first[0].prompt_tokens for chat in chats)


def test_a_remote_model_is_sent_the_schema_and_refuses_silent_mode(in_turn):
    engine = AdaptiveGenerator(model := in_turn('{"city": "Oslo"}'))
    assert engine.generate("Where?", json_schema=SCHEMA, mode="council").tally == {'{"city": "Oslo"}': 3}
    assert model.requests[0].json_schema == SCHEMA and len(model.requests[0].messages) == 1
    with pytest.raises(ModelError, match="logits"):
        engine.stream("Where?", mode="silent")


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        (0, {}, "Bad n"),
        (1000, {}, "Bad n"),
        (1, {"mode": "loud"}, "Bad mode"),
        (1, {"json_schema": "object"}, "Bad json_schema"),
        (1, {"json_schema": {"enum": {1, 2}}}, "no form for"),
        (1, {"json_schema": reduce(lambda inner, _: {"items": inner}, range(3000), {})}, "too deeply"),
        (1, {"json_schema": {"type": "thing"}}, "cannot be held"),
        (1, {"json_schema": {}, "constraint": Constraint.choice(["a"])}, "not both"),
    ],
)
def test_a_bad_request_for_samples_is_refused(scripted, n, options, message):
    with pytest.raises(InputError, match=message):
        AdaptiveGenerator(scripted()).sample("Hi", n, **options)
