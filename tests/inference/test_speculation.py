"""Drafts by a small model: they save steps, change nothing, and stop when they do not pay."""

import json

import pytest
import transformers

from cortex.engine import AdaptiveGenerator
from cortex.inference import Completion, Constraint, advance, decoder_for, load_decoder
from cortex.inference.chat import ChatTokenizer
from cortex.inference.speculation import ModelDrafter
from cortex.settings import SamplingSettings, load_settings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = [{"role": "user", "content": "Why is the sky blue?"}]


@pytest.fixture(scope="module")
def small():
    return load_decoder(MODEL)


@pytest.fixture
def passes(monkeypatch):
    """Starts a record of a decoder's passes."""

    def record(decoder):
        found, run = [], decoder._run
        monkeypatch.setattr(decoder, "_run", lambda feeds: found.append(feeds) or run(feeds))
        return found

    return record


def write(decoder, prompt, **options):
    """The reply with its entropies, and how many steps it took."""
    completion, steps = Completion(decoder.start(), prompt, **options), []
    while not completion.finish_reason:
        steps += advance([completion])
    return [(token.id, token.logit_entropy) for step in steps for token in step], len(steps)


@pytest.mark.parametrize(
    "options",
    [{}, {"sampling": SamplingSettings(temperature=0.3, seed=1)}, {"constraint": Constraint.regex("[A-Za-z ,']+")}],
)
def test_a_draft_model_saves_steps_and_changes_nothing(small, options):
    prompt, options = small.tokenizer.encode_chat(QUESTION), options | {"max_tokens": 30}
    (plain, slow), (drafted, quick) = (write(small, prompt, draft_model=x, **options) for x in (None, small))
    assert drafted == plain and quick < 0.7 * slow


@pytest.mark.parametrize("kind", ["bytes", "sentencepiece"])
def test_a_draft_is_in_the_large_models_own_tokens(small, native, kind):
    tokenizer = native.tokenizer
    if kind == "sentencepiece":  # it puts a space before a text, and drops one when it decodes
        words = ["<unk>", "<s>", "</s>", "▁", ",", *"0123456789"]
        library = transformers.LlamaTokenizer({word: n for n, word in enumerate(words)}, [])
        tokenizer = ChatTokenizer(json.loads(library.backend_tokenizer.to_str()), {}, [])
    drafter = ModelDrafter(small, tokenizer)
    for text, following in ("1, 2, 3, 4, 5,", " 6,"), ("1, 2, 3, 4, 5, 6, 7", ", 8"):
        tokens = tokenizer.encode(text)
        assert tokenizer.decode(tokens + drafter.draft(tokens, 5)).startswith(text + following)


def test_a_draft_model_that_keeps_missing_rests(small, native, tokens, passes, monkeypatch):
    monkeypatch.setattr(native.tokenizer, "stop_tokens", frozenset())
    options, drafting = {"max_tokens": 150, "sampling": SamplingSettings(temperature=5, seed=0)}, passes(small)
    assert write(native, tokens[:9], draft_model=small, **options)[0] == write(native, tokens[:9], **options)[0]
    assert 0 < len(drafting) < 75


def test_a_draft_model_with_a_short_context_follows_a_longer_reply(
    native, tiny_language_model, chat_tokenizer, tokens, monkeypatch
):
    monkeypatch.setattr(native.tokenizer, "stop_tokens", frozenset())
    short = decoder_for(tiny_language_model(max_position_embeddings=40), chat_tokenizer)
    options = {"max_tokens": 100, "sampling": SamplingSettings(temperature=1, seed=0)}
    assert write(native, tokens[:300], draft_model=short, **options)[0] == write(native, tokens[:300], **options)[0]


def test_neither_a_first_token_nor_a_batch_waits_for_the_draft_model(small, native, tokens, passes):
    drafting = passes(small)
    advance([Completion(native.start(), tokens[:9], max_tokens=9, draft_model=small)])
    batch = [Completion(native.start(), tokens[n:9], max_tokens=9, draft_model=small) for n in range(2)]
    advance(batch), advance(batch)
    assert not drafting


@pytest.mark.parametrize(
    ("changes", "is_used"),
    [({"draft_model": MODEL}, True), ({"draft_model": MODEL, "speculate": False}, False), ({}, False)],
)
def test_the_engine_drafts_as_its_settings_say(small, native, passes, changes, is_used):
    settings = load_settings(overrides={f"adaptive_engine.{key}": value for key, value in changes.items()})
    drafting = passes(small)
    AdaptiveGenerator(native, mode="direct", settings=settings).generate("Who painted the lighthouse?", 9)
    assert bool(drafting) is is_used
