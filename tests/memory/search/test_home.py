import json
import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex import Memory
from cortex.memory.ingest import cut_passages
from cortex.memory.lock import LOCK
from cortex.memory.search import lexical
from cortex.memory.search.partition_selection import home_of
from cortex.memory.search.partitions import shelf, shelves_of
from cortex.memory.tape import Label, Record, Version
from cortex.memory.text.analyzer import terms

QUESTION = "which film director used a buffer"
ANSWER = "a buffer stood between the cameras on that set"


def rows(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Among the films "director" says nothing and "buffer" everything. In the code it is the other way round."""
    folder, chance = tmp_path_factory.mktemp("mixed"), random.Random(0)
    films = [f"the film by director {n} which was used to fill a hall" for n in range(30)]
    code = [f"buffer {' '.join(f'w{chance.randrange(900)}' for _ in range(8))}" for _ in range(900)]
    for name, texts in (("films/all.jsonl", [*films, f"film: {ANSWER}"]), ("code/all.jsonl", code)):
        (folder / "text" / name).parent.mkdir(parents=True)
        (folder / "text" / name).write_text(rows(texts))
    with Memory(folder / "memory") as memory:
        memory.add(folder / "text")
        yield memory


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(LOCK.home, "fewest_passages", 100)
    monkeypatch.setattr(LOCK.home, "prior", 1)


def test_weighed_by_the_whole_memory_the_answer_is_lost(mixed):
    assert not any(ANSWER in hit.text for hit in mixed.search(QUESTION, 5))


def test_weighed_by_its_home_a_question_finds_what_it_would_alone(mixed, large):
    assert ANSWER in mixed.search(QUESTION, 5)[0].text


def test_the_home_is_the_folder_whose_language_the_query_speaks(mixed, large):
    def home(query):
        corpus, words = mixed._corpus(None, None), terms(query)
        found = home_of(corpus, words, corpus.best(dict.fromkeys(words, 1.0), 100))
        return found and next(iter(found.shelves)).name

    assert home(QUESTION) == shelf(str(mixed.folder.parent / "text" / "films"))
    assert home("buffer w12 w13") is None  # the code is most of the memory, so the whole serves


def test_a_passage_away_from_home_is_still_found(mixed, large, tmp_path):
    with Memory(tmp_path / "memory") as memory:
        memory.add(mixed.folder.parent / "text")
        memory.remember("Which film director used a zoetrope? Odile did.")
        assert "Odile" in memory.search("which film director used a zoetrope")[0].text


def test_an_earlier_searcher_is_let_go(mixed, large):
    mixed.search(QUESTION)
    earlier = mixed._corpus(None, None).searcher
    with Memory(mixed.folder) as reopened:
        held = sys.getrefcount(earlier)
        reopened.search(QUESTION)
    assert sys.getrefcount(earlier) <= 3 < held


def test_shelves_run_from_around_what_was_added_down_to_the_file():
    version = Version("/home/a/notes/2026/may.md", "notes/2026/may.md", under="/home/a/notes")
    paths = ("/home/a", "/home/a/notes", "/home/a/notes/2026", version.path)
    assert shelves_of(version).split() == list(map(shelf, paths))
    assert shelves_of(Version("note-1", "a")).split()[0] == shelves_of(Version("note-2", "b")).split()[0]


def test_retired_passages_cannot_crowd_out_served_ones(memory, write):
    memory.add(old := write("old.jsonl", rows(f"lantern lantern {n}" for n in range(300))))
    memory.add(write("new.md", "One lantern hangs, among many other things, by the door of the shed."))
    memory.retire(old)
    assert [hit.source for hit in memory.search("lantern")] == ["new.md"]


@given(
    st.lists(
        st.sampled_from(["# Tïtle\n\n", "Head\n====\n\n", "é" * 400 + "\n\n", "x" * 1000, "a\n"]),
        min_size=1,
        max_size=16,
    )
)
def test_a_packed_cut_comes_back_whole(paragraphs):
    record = Record(0, Label(), [b"", *map(str.encode, paragraphs)], b"")
    for cut in cut_passages(record):
        for retired in (False, True):
            number = lexical.packed(cut, record.text, retired)
            assert (lexical.unpacked(number, record.text), lexical.is_retired(number)) == (cut, retired)
