import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex import Memory
from cortex.memory.lock import LOCK
from cortex.memory.search.vocabulary import Vocabulary
from cortex.memory.text.analyzer import ANALYZER

WORDS = ["Running", "runs", "naïve—x", "max_size", " ", "\n", "\0", "ÿ", "İ", "a" * 8, "b" * 9, "c" * 120, "0x1F"]
TEXTS = st.lists(st.lists(st.sampled_from(WORDS) | st.text(max_size=5)).map("".join))


@pytest.fixture(scope="module")
def cramped():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LOCK.batches, "vocabulary", 64)
        yield Vocabulary()


@given(TEXTS)
def test_remembered_terms_are_the_analyzers(cramped, texts):
    assert [terms.split() for terms in cramped.analyse(texts)] == list(map(ANALYZER.analyze, texts))


def test_a_large_add_gives_what_a_small_one_does(tmp_path, write, monkeypatch):
    def add_and_search(name):
        for n in range(40):
            write(f"notes/{n}.txt", f"Boilers were serviced {n % 30} times in 東京.\n\n" + "Running costs. " * (n % 30))
        with Memory(tmp_path / name) as memory:
            memory.add(tmp_path / "notes")
            write("notes/7.txt", "The boiler is gone.")
            memory.add(tmp_path / "notes")
            assert memory.audit().ok
            return [
                [(hit.source, hit.record_id, hit.score) for hit in memory.search(query, k=50)]
                for query in ("boiler servicing 7", "run", "東京")
            ]

    small = add_and_search("small")
    for name in ("compiled_from_bytes", "passage_characters", "entry_bytes"):
        monkeypatch.setattr(LOCK.batches, name, 100)
    assert all(small)
    assert add_and_search("large") == small
