import json
from pathlib import Path

import pytest

from cortex.errors import InputError
from cortex.memory import plain
from cortex.memory.fences import ClosedClaim
from cortex.memory.ingest import Span
from cortex.memory.map.overview import overview, seat


def communities(memory):
    return [each for region in memory.map(limit=1000, depth=2).areas for each in region.areas or [region]]


def cards(memory):
    return [card for area in communities(memory) for card in memory.map(area.address, limit=1000).cards]


def test_every_passage_is_in_one_community_of_its_own_subject(library):
    assert len({(card.quote.source, card.quote.line) for card in cards(library)}) == len(cards(library)) == 90
    assert all(len(area.sources) == 1 for area in communities(library))
    assert len({area.sources[0] for area in communities(library)}) == 3


def test_labels_and_gists_are_the_areas_own_words(library, tmp_path):
    for area in communities(library):
        text = (tmp_path / area.sources[0]).read_text()
        assert area.keywords and all(word in text for word in area.keywords)
        assert area.gist and all(line.quotes[0].text == line.text and line.text in text for line in area.gist)


def test_a_topic_leads_to_its_community_and_on_to_the_text(library):
    found = library.map("yacht in the harbour")
    assert {Path(area.sources[0]).name for area in found.areas} == {"sailing.txt"}
    assert all(card.quote.text in library.show(card.address).text for card in found.cards)
    assert found.cards and not library.map("zzyzx").areas


def test_an_area_that_is_one_document_has_its_title(memory, write):
    steps = "".join(f"## Step {n}\n\nBleed radiator {n} until the boiler's pressure settles.\n\n" for n in range(3))
    memory.add(write("a.md", f"# Bleeding the `radiators`\n\n{steps}"), write("b.md", "Our cat likes tuna."))
    assert "Bleeding the radiators" in [area.label for area in memory.map().areas]


def test_an_empty_memory(memory, on_corpus):
    assert memory.consolidate().passages == 0
    assert memory.map().areas == memory.map("cats").areas == memory.connections().connections == []
    assert on_corpus(memory, lambda corpus: overview(corpus, None)).refusal.kind == "no_evidence"
    assert on_corpus(memory, lambda corpus: seat(corpus, 1000)) is None


@pytest.mark.parametrize(
    "texts",
    [
        ["One note."],
        ["The boiler was serviced in May.", "Our cat likes tuna.", "The mortgage rate is fixed until 2030."],
        ["Thank you for your order, which will be shipped soon."] * 60,
        ["???", "---", "😀", "1 2 3"],
        [
            "内核调度器负责选择下一个任务。",
            "调度器会平衡各个处理器的负载。",
            "Ёжик живёт в лесу и ест яблоки.",
            "İSTANBUL ß",
        ],
    ],
    ids=["one", "three", "duplicates", "no words", "other scripts"],
)
def test_odd_memories_are_mapped_whole(memory, texts, on_corpus):
    memory.add_bytes("\n".join(json.dumps({"id": n, "text": text}) for n, text in enumerate(texts)).encode(), "a.jsonl")
    on_corpus(memory, lambda corpus: overview(corpus, None))
    assert sorted(card.quote.text for card in cards(memory)) == sorted(texts)
    assert all(area.label for area in communities(memory))
    assert not [each for each in memory.connections().connections if each.first.text == each.second.text]
    json.dumps(plain(memory.map()), allow_nan=False), json.dumps(plain(memory.connections()), allow_nan=False)


def test_another_languages_stop_words_are_no_label(memory):
    for thing in ("Pumpe", "Leitung", "Dichtung", "Anzeige"):
        memory.remember(f"Die {thing} der Heizung ist nicht mehr dicht, und wir haben sie mit dem Kessel getauscht.")
    keywords = {word.lower() for area in memory.map().areas for each in area.keywords for word in each.split()}
    assert "heizung" in keywords
    assert all(area.label.split(", ")[0].lower() not in ("die", "der", "und") for area in memory.map().areas)


def test_retired_text_is_never_shown_even_while_the_map_lags(library, tmp_path, on_corpus, monkeypatch):
    monkeypatch.setattr("cortex.memory.memory.join_if_small", lambda corpus: None)
    library.retire(tmp_path / "library" / "sailing.txt")
    lagging = on_corpus(library, lambda corpus: (seat(corpus, 600).text, overview(corpus, None).text, corpus.unseen()))
    assert lagging[2] and not library.search("boat vessel")
    for shown in (*lagging[:2], json.dumps(plain(library.map(depth=2))), json.dumps(plain(library.connections()))):
        assert not any(word in shown for word in ("sailing", "yacht", "rudder", "harbour", "regatta"))
    assert library.map().passages == 60


def test_an_overview_needs_no_map_and_keeps_to_its_view(memory, essay, on_corpus):
    garden, _ = essay("garden"), essay("music")
    memory.add(garden.parent)

    def sources(topic, paths=None):
        outcome = on_corpus(memory, lambda corpus: overview(corpus, topic), paths=paths)
        return {Path(claim.quotes[0].passage.source).stem for claim in outcome.claims}

    for _ in ("before a consolidation", "and after"):
        assert sources(None) == {"garden", "music"}
        assert sources(None, [str(garden)]) == {"garden"}
        assert sources("violin") == {"music"}
        assert sources("violin", [str(garden)]) == set()
        memory.consolidate()


def test_the_finest_level_that_fits_is_seated(library, on_corpus):
    seats = {tokens: on_corpus(library, lambda corpus, n=tokens: seat(corpus, n)) for tokens in (5, 110, 900, 9000)}
    assert [each and each.level for each in seats.values()] == [None, "T4", "T2", "T1"]
    assert all(each.tokens <= tokens for tokens, each in seats.items() if each)
    assert seats[9000].text.count("\n- ") == 90
    assert all(area.address in seats[900].text for area in communities(library))
    assert seats[900] == on_corpus(library, lambda corpus: seat(corpus, 1000))


def test_a_models_lines_are_checked_marked_and_outlive_the_index(library, tmp_path, monkeypatch, lose_index):
    calls = []

    def writer(corpus, passages):
        calls.append(passages)
        span = Span(passages[0], passages[0].start, passages[0].start + passages[0].text.index(".") + 1)
        return [ClosedClaim(span.text, "verbatim", [span]), ClosedClaim("The moon is cheese.", "verbatim", [span])]

    monkeypatch.setattr(library._stem, "gist_writer", lambda model: writer)
    count = len(communities(library))
    assert library.consolidate("scribe").model_lines == count
    lose_index(library)
    assert library.consolidate("scribe").model_lines == 0 and len(calls) == count
    assert all([line.model for line in area.gist] == ["scribe", None, None] for area in communities(library))


@pytest.mark.parametrize("arguments", [{"topic": " "}, {"limit": 0}, {"depth": 3}, {"topic": "@9"}, {"topic": "@1.99"}])
def test_bad_arguments_are_named(library, arguments):
    with pytest.raises(InputError):
        library.map(**arguments)
