import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.memory.ingest.structure import split, units_of
from cortex.memory.search.excerpts import Excerpts

FILLER = "Nothing of note happened in this long and quite ordinary paragraph of the handbook. " * 12
PIECES = ["# A", "## B", "- item", "1. step", "| a | b |", "|---|---|", "```", "key: v", "    x = 1", "Text. More.", ""]


def excerpt_with(memory, words):
    corpus = memory._corpus(None, None)
    excerpts = (excerpt for passage in corpus.bm25({"zebra": 1}, 5) for excerpt in Excerpts(corpus).of(passage))
    return next(excerpt for excerpt in excerpts if words in excerpt.text)


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=30), max_size=40).map("\n".join), st.booleans())
def test_units_hold_every_word_once_and_in_order(text, is_code):
    units = units_of(text, is_code)
    assert "".join("".join(text[unit.start : unit.end] for unit in units).split()) == "".join(text.split())
    runs = split(units, [100] * len(units))
    assert [number for run in runs for number in run] == list(range(len(units)))


@pytest.mark.parametrize(
    ("name", "text", "section", "line"),
    [
        ("a.md", f"# Rules\n\n## Banned\n\n{FILLER}\n\n- A zebra\n", "Rules › Banned", "- A zebra"),
        ("a.md", "| Pet | Fee |\n|---|---|\n" + "| cat | 1 |\n" * 90 + "| zebra | 7 |\n", "", "Pet: zebra; Fee: 7"),
        (
            "a.py",
            "class Zoo:\n    def feed(self):\n" + "        x = 1\n" * 200 + "        zebra = 2\n",
            "class Zoo › def feed(self)",
            "zebra = 2",
        ),
        ("a.md", "- [ ] Feed the zebra\n- [x] Sweep\n", "", "- Not done yet: Feed the zebra"),
        ("a.md", "keeper:: [[People/Ann|Ann]] of the zebra\n", "", "keeper: Ann of the zebra"),
    ],
    ids=["heading", "header", "definition", "task", "field"],
)
def test_a_line_comes_with_what_it_stands_under(memory, write, name, text, section, line):
    memory.add(write(name, text))
    excerpt = excerpt_with(memory, "zebra")
    assert (excerpt.section, excerpt.document.split(" › ")[0]) == (section, name) and line in excerpt.text.splitlines()


@pytest.mark.parametrize("text", ["zebra " + "ab " * 5000, "zebra " + "x" * 15_000], ids=["words", "no spaces"])
def test_a_line_with_no_end_is_cut(memory, write, text):
    memory.add(write("a.txt", text))
    assert len(excerpt_with(memory, "zebra").text) < 1300
