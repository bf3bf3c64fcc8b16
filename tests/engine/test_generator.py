"""The engine on a real model, the smallest that can chat."""

import pytest

from cortex.engine import AdaptiveGenerator, Constraint, DelegationMode
from cortex.errors import InputError, ModelError
from cortex.settings import load_settings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"
LOG = " ".join(f"On day {day} the keeper counted {day * 7 % 31} ships." for day in range(25))


@pytest.fixture(autouse=True)
def direct_mode(monkeypatch):
    monkeypatch.setenv("CORTEX_ADAPTIVE_ENGINE__MODE", "direct")


@pytest.fixture
def engine():
    return AdaptiveGenerator.from_pretrained(MODEL, mode=DelegationMode.DIRECT)


def test_a_reply_and_its_record(engine):
    result = engine.generate(QUESTION, max_tokens=60)
    assert "Paris" in result.text and result.finish_reason == "stop"
    assert "".join(engine.stream(QUESTION)) == "".join(signal.text for signal in result.entropy_signals) == result.text
    assert result.total_tokens == len(result.entropy_signals)
    assert all(signal.logit_entropy > 0 and len(signal.attention_entropy) == 30 for signal in result.entropy_signals)
    assert result.delegation_events == result.worker_results == result.council_responses == []
    assert AdaptiveGenerator.from_pretrained(MODEL).decoder is engine.decoder


def test_a_transformers_model_gives_the_same_reply(engine):
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    wrapped = AdaptiveGenerator(model, transformers.AutoTokenizer.from_pretrained(MODEL), council_size=5)
    assert wrapped.generate(QUESTION).entropy_signals == engine.generate(QUESTION).entropy_signals


def test_ways_to_end_and_to_vary_a_reply(engine):
    whole = engine.generate(QUESTION).text
    assert engine.generate(QUESTION, stop="ance is").text == whole[: whole.index("ance is")]
    short = engine.generate(QUESTION, max_tokens=2)
    assert (short.total_tokens, short.finish_reason) == (2, "length")
    assert engine.generate(QUESTION, constraint=Constraint.choice(["Paris", "Oslo"])).text == "Paris"
    first, again, other = (engine.generate("Write a poem.", 12, temperature=1, seed=seed).text for seed in (1, 1, 2))
    assert first == again != other


def test_turns_and_questions_reuse_the_cache_and_get_the_same_reply(engine):
    chat = [{"role": "user", "content": f"{LOG} What did the keeper count?"}]
    first = engine.generate(chat, 20)
    chat += [{"role": "assistant", "content": first.text}, {"role": "user", "content": "For how many days?"}]
    other = f"{LOG[:-200]} Who counted?"
    for prompt, least in [(other, 200), (chat, 200), ([*chat, *chat[1:]], first.prompt_tokens + 20)]:
        reused, fresh = engine.generate(prompt, 8), AdaptiveGenerator(MODEL).generate(prompt, 8)
        assert reused.reused_tokens > least and fresh.reused_tokens == 0
        assert reused.entropy_signals == fresh.entropy_signals


def test_fewer_bits_hold_fewer_bytes():
    options = [{"turbo_quant_enabled": False}, *({"turbo_quant_bits": bits} for bits in (4, 3, 2))]
    off, four, three, two = (AdaptiveGenerator(MODEL, **each).generate(LOG, 1).kv_compression_ratio for each in options)
    assert 1 == off < 1.5 < four < three < two
    early = AdaptiveGenerator(MODEL).generate(LOG[:285], 2)
    assert 112 < early.prompt_tokens < 126 and early.kv_compression_ratio > 1


def test_a_reply_that_is_given_up_leaves_the_engine_usable(engine):
    reply = engine.stream(QUESTION)
    first = next(reply)
    reply.close()
    assert (reply.result.text, reply.result.finish_reason) == (first, "interrupted")
    assert "Paris" in engine.generate(QUESTION).text


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("word " * 9000, {}, "at most 8,192"),
        ("word " * 10**6, {}, "5,000,000 characters"),
        ("  ", {}, "empty"),
        ([], {}, "one or more messages"),
        (["Hi"], {}, "one or more messages"),
        (7, {}, "one or more messages"),
        ("Hi", {"stop": 7}, "must be text"),
        ("Hi", {"max_tokens": 0}, "max_tokens"),
        ("Hi", {"top_p": 2}, "top_p"),
        ("Hi", {"temprature": 1}, "temprature: there is no such option"),
        ("Hi", {"stop": [""]}, "cannot be empty"),
    ],
    ids=range(11),
)
def test_a_bad_request_is_refused_before_any_work(engine, prompt, options, message):
    with pytest.raises(InputError, match=message):
        engine.stream(prompt, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": DelegationMode.COUNCIL}, "mode by name"),
        ({"memory": "notes"}, "open memory"),
        ({"expert_backends": ["llm"]}, "maps kinds"),
    ],
)
def test_a_misplaced_argument_is_refused(in_turn, options, message):
    with pytest.raises(InputError, match=message):
        AdaptiveGenerator(in_turn("Hi"), **options)


def test_a_closed_engine_does_not_answer_without_its_workers(in_turn):
    with AdaptiveGenerator(in_turn("Hi")) as engine:
        assert engine.generate("Hi").text == "Hi"
    with pytest.raises(InputError, match="closed"):
        engine.generate("Hi")


def test_a_remote_model_is_never_swapped_for_a_local_one():
    settings = {"backends.default": "api", "backends.api.model": "small", "backends.api.key": "dummy"}
    settings = load_settings(overrides=settings | {"backends.api.base_url": "http://127.0.0.1:9/v1"})
    for model, name in (None, "small"), ("openai:large", "large"):
        engine = AdaptiveGenerator(model, settings=settings)
        assert engine.name.endswith(name)
        with pytest.raises(ModelError, match="no decoder"):
            _ = engine.decoder


@pytest.mark.parametrize("options", [{"constraint": Constraint.choice(["a"])}, {"top_k": 3}])
def test_an_option_that_a_remote_model_would_ignore_is_refused(in_turn, options):
    with pytest.raises(InputError, match="local model"):
        AdaptiveGenerator(in_turn("Hi")).stream("Hi", **options)
