import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.memory import Memory

both_ways = pytest.mark.parametrize("rerank", [False, True])


def add_rows(memory, rows):
    memory.add_bytes("\n".join(map(json.dumps, rows)).encode(), "rows.jsonl")


@pytest.fixture
def memory(tmp_path):
    with Memory(tmp_path / "memory") as memory:
        yield memory


@pytest.fixture(scope="module")
def orchard(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("orchard")) as memory:
        add_rows(memory, [{"id": f"p{n}", "text": f"Tree {n} in Row {n % 7} bears apples."} for n in range(1100)])
        yield memory


@both_ways
def test_a_thousand_hits_come_in_a_fixed_order_with_falling_scores(orchard, rerank):
    hits = orchard.search("apples of tree 12", 1000, rerank)
    assert len({hit.record_id for hit in hits}) == 1000
    assert hits[0].record_id == "p12"
    assert all(one.score >= next_one.score for one, next_one in pairwise(hits))
    assert hits == orchard.search("apples of tree 12", 1000, rerank)
    assert hits[:10] == orchard.search("apples of tree 12", 10, rerank)


@given(
    st.lists(st.sampled_from(["Tree", "row 3", "the", "?", "12", "東京", "a_b", "[[x]]", "É"]), min_size=1, max_size=6)
)
def test_any_query_gets_ordered_hits(orchard, parts):
    scores = [hit.score for hit in orchard.search(" ".join(parts), 5)]
    assert scores == sorted(scores, reverse=True)


@both_ways
def test_nothing_matches(memory, rerank):
    assert memory.search("apples", rerank=rerank) == []
    memory.remember("Pears ripen late.")
    assert memory.search("invoices", rerank=rerank) == memory.search("?!", rerank=rerank) == []


@both_ways
def test_a_models_text_ranks_below_a_persons_that_matches_as_well(memory, rerank):
    rows = [{"role": "assistant", "text": f"The boiler service is due in week {n}."} for n in range(120)]
    add_rows(memory, [*rows, {"role": "user", "text": "The boiler service is due in early May."}])
    assert [hit.model_written for hit in memory.search("When is the boiler service due?", 2, rerank)] == [False, True]


@both_ways
def test_a_models_text_still_wins_when_only_it_matches_well(memory, rerank):
    memory.remember("The boiler service is due in May.", model_written=True)
    memory.remember("The train service was slow.")
    assert memory.search("When is the boiler service due?", 2, rerank)[0].model_written


@both_ways
def test_copies_do_not_crowd_out_other_texts(memory, rerank):
    copies = [{"id": f"c{n}", "text": "The gate code is 4711." + " " * (n % 3)} for n in range(150)]
    add_rows(memory, [*copies, {"id": "other", "text": "Since June the gate code is 9020, says the caretaker."}])
    assert "other" in [hit.record_id for hit in memory.search("gate code", 2, rerank)]


def test_reranking_reads_for_meaning(memory):
    memory.remember("Many people who live near Lyon like to cycle.", title="Questions")
    memory.remember("Lyon has a population of 520,000 people.", title="Census")
    query = "How many people live in Lyon?"
    assert [memory.search(query, 1, rerank)[0].title for rerank in (False, True)] == ["Questions", "Census"]


def test_reranking_keeps_a_second_hop_that_shares_no_word_with_the_query(memory):
    rows = [{"id": f"f{n}", "text": f"The director of film number {n} was born in a harbour town."} for n in range(40)]
    rows += [
        {"id": "film", "title": "Grey Harbour", "text": "Grey Harbour is a film that was directed by Odile Varnay."},
        {"id": "person", "title": "Odile Varnay", "text": "Odile Varnay (1911-1990) grew up in Ghent."},
    ]
    add_rows(memory, rows)
    hits = memory.search("Where was the director of the film Grey Harbour born?", 2, rerank=True)
    assert [hit.record_id for hit in hits] == ["film", "person"]


@both_ways
def test_a_tie_never_leads_to_a_retired_file(memory, tmp_path, rerank):
    folder = tmp_path / "notes"
    folder.mkdir()
    (folder / "a.md").write_text("For the boiler, ask Odile Varnay or see [[valves]].")
    (folder / "valves.md").write_text("Odile Varnay turns the red one.")
    memory.add(folder)
    assert len(memory.search("boiler", rerank=rerank)) == 2
    memory.retire(folder / "valves.md")
    assert len(memory.search("boiler", rerank=rerank)) == 1
