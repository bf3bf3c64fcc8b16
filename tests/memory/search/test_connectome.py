"""Each layer is shown a passage that the query's words alone would not put there."""

import json
from itertools import product

import pytest

from cortex.memory import Memory

FILLER = [f"Entry {n} lists the {thing} kept in store." for n, thing in enumerate(["rope", "nails", "paint"] * 20)]
PADDING = "The parties will act in good faith and keep each other informed of anything that matters. " * 7


@pytest.fixture
def search(tmp_path):
    """Adds files, given as text or as rows, and returns the memory's search."""
    with Memory(tmp_path / "memory") as memory:

        def add(files):
            for name, content in ({"filler.jsonl": [{"text": text} for text in FILLER]} | files).items():
                file = tmp_path / "files" / name
                file.parent.mkdir(parents=True, exist_ok=True)
                text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
                file.write_text(text, encoding="utf-8")
            memory.add(tmp_path / "files")
            return memory.search

        yield add


def ids(hits):
    return [hit.record_id for hit in hits]


def turns(*texts, **labels):
    return [{"id": f"t{n}", "text": text, "time": "2024-03-01", **labels} for n, text in enumerate(texts)]


def test_a_reply_is_found_by_the_words_of_the_question_before_it(search):
    chat = turns("Ada: Hello!", "Bo: Hi.", "Bo: So.", "Bo: Which instrument do you play?", "Ada: The oboe.", "Bo: Ah.")
    assert "t4" in ids(search({"chat.jsonl": chat})("Which instrument does Ada play?", 2))


def test_the_speaker_that_a_query_names_comes_first(search):
    chat = turns("Bo: Ada, I love my bicycle.", "Cy: Hm.", "Cy: Well.", "Ada: Bo, I love my new bicycle.")
    find = search({"chat.jsonl": chat})
    assert ids(find("What bicycle does Ada have?", 1)) == ["t3"]
    assert ids(find("what bicycle does bo have?", 1)) == ["t0"]


ROWS = [{"text": "Otters float."}, {"text": "Herons wade."}, {"text": "Voles dig."}]


@pytest.mark.parametrize(
    "files",
    [
        {"rows.jsonl": ROWS},
        {"rows.jsonl": [row | {"id": f"p{n}", "title": f"Sheet {n}"} for n, row in enumerate(ROWS)]},
        {"rows.json": json.dumps(ROWS)},
        {"rows.csv": "animal,habit\notters,float\nherons,wade\nvoles,dig\n"},
    ],
)
def test_unrelated_rows_are_not_neighbours(search, files):
    assert len(search(files)("herons")) == 1


@pytest.mark.parametrize("titled", [True, False])
def test_a_second_hop_is_reached_by_name(search, titled):
    articles = {
        "Grey Harbour": "Grey Harbour is a film that was directed by Odile Varnay.",
        "Odile Varnay": "Odile Varnay (1911-1990) grew up in Ghent.",
        **{f"Film {n}": f"Film {n} is a film whose director was born in a harbour town." for n in range(8)},
    }
    rows = [{"id": title, "text": text} | ({"title": title} if titled else {}) for title, text in articles.items()]
    found = search({"wiki.jsonl": rows})("Where was the director of the film Grey Harbour born?", 2)
    assert ids(found) == ["Grey Harbour", "Odile Varnay"]


def test_a_shared_name_picks_the_passage_that_has_the_rest_of_the_query(search):
    rows = [{"id": "firm", "text": "We buy our glass from Tessel Works, in Port Ardry."}]
    rows += [{"id": town, "text": f"the ferry to {town} sails daily"} for town in ("Skerry", "Port Ardry", "Holm")]
    found = search({"notes.jsonl": rows})("When is the ferry to the town of Tessel Works?", 2)
    assert ids(found) == ["firm", "Port Ardry"]


@pytest.mark.parametrize("link", ["[this](sub/q7.md)", "[[q7]]", ":doc:`sub/q7`"])
def test_a_link_leads_to_the_best_passage_of_its_file(search, link):
    target = f"{PADDING}\n\nTurn the red valve to reset it.\n"
    found = search({"a.md": f"When the boiler locks out, see {link}.", "sub/q7.md": target})("reset boiler lock out")
    assert "red valve" in found[1].text
    unworded = search({})("boiler lock out")
    assert unworded[1].source.endswith("q7.md")


@pytest.mark.parametrize("signed", [False, True])
def test_a_party_named_once_holds_for_the_whole_lease(search, signed):
    given = [f"{a}{b}" for a, b in product(("Mar", "Tob", "Ils", "Dar", "Nor"), ("a", "in", "io", "et"))]
    parties = [f"{first} {last[::-1].title()}" for first, last in product(given, given)]

    def lease(number, party):
        clauses = [PADDING] * 3 + [f"The Tenant pays a monthly rent of ${1000 + number}. {PADDING}"] + [PADDING] * 3
        clauses.insert(len(clauses) if signed else 0, f"This lease binds {party}, the Tenant. {PADDING}")
        return "\n\n".join(clauses)

    find = search({f"{number}.txt": lease(number, party) for number, party in enumerate(parties)})
    for number in range(0, 400, 57):
        question = f"What is the monthly rent for {parties[number]}?"
        for spelt in (question, question.lower()):
            assert f"${1000 + number}." in find(spelt, 1)[0].text


def test_an_identifier_beats_its_words_apart(search):
    files = {"a.txt": "The size is the max size.", "b.txt": "Raise max_size_limit if uploads fail on a slow line."}
    files["c.txt"] = "Limit the size, limit the max."
    assert search(files)("max_size_limit")[0].source.endswith("b.txt")


@pytest.mark.parametrize(
    ("query", "source"), [("東京の人口", "ja.txt"), ("租金是多少", "zh.txt"), ("임대료", "ko.txt")]
)
def test_cjk(search, query, source):
    files = {
        "ja.txt": "東京の人口は約千四百万人です。",
        "zh.txt": "每月租金为三千元。",
        "ko.txt": "임대료는 매달 냅니다.",
    }
    assert search(files)(query)[0].source.endswith(source)
