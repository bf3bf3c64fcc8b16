import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.memory.lock import LOCK
from cortex.memory.map.store import stored
from cortex.memory.map.store.arrays import unit
from cortex.memory.map.store.batch_tokenizer import spell
from cortex.memory.map.store.features import SCALE
from cortex.memory.map.store.hypergraph import fire
from cortex.memory.map.store.knn_graph import frame_of, weave
from cortex.memory.search import Address
from cortex.memory.search.addresses import code_of
from cortex.memory.text import analyzer


@pytest.mark.parametrize("state", ["never consolidated", "mapped", "large"])
def test_a_question_with_none_of_the_passages_words_finds_it(memory, essay, monkeypatch, state):
    memory.add(essay("garden"), essay("banking"))
    memory.remember("A physician prescribed antibiotics.")
    if state != "never consolidated":
        memory.consolidate()
    if state == "large":
        monkeypatch.setattr(LOCK.meaning, "fully_scored", 20)
    assert memory.search("doctor medicine")[0].text == "A physician prescribed antibiotics."
    assert memory.search("zzyzx") == []


def test_meaning_comes_after_good_matches_by_words(memory, essay):
    memory.add(essay("garden", 5))
    for text in [*(f"Quorn {'and so on ' * n}is here." for n in range(4)), "A physician prescribed antibiotics."]:
        memory.remember(text)
    memory.remember("Quorn, Tilby.")
    scores = {hit.text: hit.score for hit in memory.search("Quorn Tilby doctor medicine")}
    assert scores["Quorn, Tilby."] == 1 and scores["A physician prescribed antibiotics."] <= LOCK.meaning.good


@given(st.integers(1, 10**6), st.lists(st.integers(1, 30_000), max_size=3))
def test_an_address_is_read_as_it_was_written(version, parts):
    region, community, card = [*parts, 0, 0, 0][:3]
    address = Address(version, code_of(region, community), card)
    assert Address.parse(str(address)) == address


@given(st.lists(st.text(st.sampled_from("aab1 _.é中\0"), max_size=24) | st.text(max_size=8), max_size=6))
def test_words_found_as_arrays_are_the_patterns_and_have_one_digest_each(texts):
    expected = [re.findall(r"[^\W_]+", analyzer.spaced(text)) for text in texts]
    spelt, found = spell(texts), [word for each in expected for word in each]
    assert spelt.counts.tolist() == list(map(len, expected))
    assert spelt.spellings(np.arange(len(found))) == [word[:24] for word in found]
    digests = spelt.digests().tolist()
    assert len(set(found)) == len(set(digests)) == len(set(zip(found, digests, strict=True)))


def test_searching_a_few_cells_finds_nearly_all_true_neighbours(monkeypatch):
    monkeypatch.setattr(LOCK.web, "one_cell", 100)
    chance = np.random.default_rng(0)
    points = chance.normal(size=(40, 256)).repeat(30, axis=0) + chance.normal(size=(1200, 256))
    vectors, live = (unit(points) * SCALE).astype(np.int8), np.arange(1200) % 10 > 0
    frame = frame_of(vectors, live)
    found = weave(frame, vectors, live, np.empty(0, np.int32)).neighbours
    exact = frame.seen(vectors) @ frame.seen(vectors).T * live - 2 * np.eye(1200)
    assert len(frame.anchors) > 10 and live[found].all()
    assert (
        np.mean([np.isin(row, best).mean() for row, best in zip(found, np.argsort(-exact)[:, :8], strict=True)]) > 0.95
    )


def test_firing_follows_links_and_rare_names_and_no_hub(memory, write, on_corpus):
    texts = {
        "a.md": "Acme Holdings asked Odile Varnay to read [this](b.md).",
        "b.md": "Bleed the radiators every autumn.",
        "c.md": "The tide tables for the estuary, the sandbanks and the outer harbour are kept by Odile Varnay.",
    }
    memory.add(*(write(name, text) for name, text in texts.items()))
    for n in range(30):
        hub = write(f"hub/{n}.md", f"Sheep, goats and {n} cattle graze the meadows and pastures of Acme Holdings.")
    memory.add(hub.parent)
    memory.consolidate()
    chart = on_corpus(memory, stored)
    rows, levels = fire(chart, np.array([0]), np.ones(1), 40)
    assert set(rows[:2]) == {1, 2} and len(rows) <= 2 + LOCK.web.neighbours
    assert (np.diff(levels) <= 0).all()
