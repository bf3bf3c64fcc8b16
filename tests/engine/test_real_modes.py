"""The modes, the probe, the synapse and the trace on a real model."""

from importlib import import_module

import numpy as np
import pytest
from selectolax.lexbor import LexborHTMLParser

from cortex.engine import AdaptiveGenerator, trace_page
from cortex.engine.authors import LandmarkBackend
from cortex.engine.synapse import Synapse, choose
from cortex.inference import load_decoder
from cortex.settings import AdaptiveEngineSettings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILLER = "The weather was mild, and the boats came and went as usual. "
NOTES = f"{FILLER * 14}The lighthouse is painted purple. {FILLER * 14}"


def test_aware_is_the_default_and_a_conversation_reuses_its_cache():
    engine, chat = AdaptiveGenerator(MODEL), [{"role": "user", "content": "What is 48 * 51?"}]
    first = engine.generate(chat, 60)
    assert first.mode == "aware" and "2448" in first.text and "DELEGATE" not in first.text
    chat += [{"role": "assistant", "content": first.transcript}, {"role": "user", "content": "What is 912 * 77?"}]
    second = engine.generate(chat, 60)
    assert "70224" in second.text and second.reused_tokens >= first.prompt_tokens


def test_a_batch_gives_each_prompt_the_reply_it_would_get_alone():
    engine, prompts = AdaptiveGenerator(MODEL), ["What is 48 * 51?", "Name a colour.", "Add 905 and 367."]
    together = dict(engine.generate_many(prompts, 40, at_once=2))
    assert [together[n].transcript for n in range(3)] == [engine.generate(prompt, 40).transcript for prompt in prompts]


def test_silent_corrects_a_product_with_a_probe_that_is_fitted_once(monkeypatch):
    question, probe = "What is 347 * 29?", import_module("cortex.engine.probe")
    assert "10063" not in AdaptiveGenerator(MODEL, mode="direct").generate(question, 40).text.replace(",", "")
    assert "10063" in AdaptiveGenerator(MODEL, mode="silent").generate(question, 40).text.replace(",", "")
    monkeypatch.setattr(probe, "_probes", {})
    monkeypatch.delattr(probe, "labelled_states")
    assert not AdaptiveGenerator(MODEL, mode="silent").generate("Describe a river.", 30).delegation_events


def test_a_seeded_council_repeats_and_its_agents_differ():
    engine = AdaptiveGenerator(MODEL, mode="council", council_size=4)
    first, again = (engine.generate("Invent a name for a boat.", 16, seed=3) for _ in range(2))
    assert first.council_responses == again.council_responses and len(set(first.council_responses)) > 1


def test_a_worker_sees_the_landmarks_that_bear_on_its_task_and_results_join_them():
    decoder, question = load_decoder(MODEL), "What colour is the lighthouse painted?"
    sequence = decoder.start()
    sequence.append(decoder.tokenizer.encode_chat([{"role": "user", "content": NOTES}]))
    synapse, before = Synapse(64), list(sequence.tokens)
    assert "purple" in decoder.tokenizer.decode(synapse.view(sequence, decoder.tokenizer.encode(question)).tokens)
    few, every = (
        LandmarkBackend(sequence, each, AdaptiveEngineSettings()).generate(question, max_tokens=10)
        for each in (synapse, Synapse(1000))
    )
    assert few.usage.prompt_tokens < 90 < 400 < every.usage.prompt_tokens
    assert "lighthouse" in few.text and "purple" in every.text and sequence.tokens == before
    sequence.append(result := decoder.tokenizer.encode(" 73914 zebras"))
    synapse.admit(range(len(before), len(sequence)))
    sequence.append(decoder.tokenizer.encode(FILLER * 3))
    view = synapse.view(sequence, decoder.tokenizer.encode("Was it mild?"))
    assert len(view) == 64 and view.position == len(sequence) and set(result) <= set(view.tokens)


def test_landmarks_cover_what_attention_would_miss():
    keys, attention = np.zeros((100, 2), np.float32), np.linspace(1, 2, 100, dtype=np.float32)
    keys[:, 0], keys[60] = 1, (-1, 0)
    chosen = choose(attention, keys, 8, given=[3])
    assert len(set(chosen)) == 8 and {3, 60, 99} <= set(chosen)


def test_landmarks_are_a_stretch_that_can_be_read_and_not_scattered_peaks():
    attention, keys = np.full(400, 1e-4, np.float32), np.random.default_rng(0).random((400, 4), np.float32)
    attention[::9], attention[200:230] = 0.01, 0.002
    assert set(range(203, 227)) <= set(choose(attention, keys, 40))


@pytest.mark.parametrize("mode", ["aware", "council"])
def test_a_trace_shows_what_happened_and_keeps_text_as_text(scripted, mode):
    markup = '<img src=x onerror="1">'
    model = scripted(f"{markup} [DELEGATE:math] 2 + 2 [/DELEGATE]" if mode == "aware" else f"{markup}\n#### 4")
    result = AdaptiveGenerator(model, mode=mode).generate(markup)
    page = LexborHTMLParser(trace_page([(markup, result)], markup))
    assert not page.css("img, script") and page.css_first("h2").text() == markup
    assert len(page.css("section .token")) == len(result.entropy_signals)
    assert "4" in [cell.text() for cell in page.css("td")]
    assert len(page.css(".chip" if mode == "aware" else "details")) == (1 if mode == "aware" else 3)
