import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.memory.text import analyzer, names


def test_terms_ignore_case_accents_and_endings():
    assert analyzer.terms("CAFÉS Running") == analyzer.terms("cafe runs")


def test_function_words_are_dropped_unless_there_is_nothing_else():
    assert analyzer.content_terms("What is the rent, and who pays the rent?") == ["rent", "pay"]
    assert analyzer.content_terms("who was it") == analyzer.terms("who was it")


def test_unspaced_scripts_become_characters_and_pairs():
    assert set(analyzer.terms("東京都 tower")) == {"東", "京", "都", "東京", "京都", "tower"}


def test_a_title_is_keyed_as_other_text_would_mention_it():
    assert analyzer.title_key("Mercury (planet)") == analyzer.title_key("mercury")


def test_a_phrase_matches_whole_terms_only():
    assert analyzer.phrase(["red", "cat"]) in analyzer.phrase(["a", "red", "cat"])
    assert analyzer.phrase(["red", "cat"]) not in analyzer.phrase(["bored", "cat"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yesterday we met Ludwig van Beethoven in Bonn.", ["Ludwig van Beethoven", "Bonn"]),
        ("It was Émile Zola's idea. Then it rained.", ["Émile Zola"]),
        ("by J. R. R. Tolkien", ["J. R. R. Tolkien"]),
        ("NATO agreed", ["NATO"]),
        ("signed by Mara\nQuill\n\nNothing else", ["Mara\nQuill"]),
        ("он жил в Санкт-Петербурге", ["Санкт-Петербурге"]),
    ],
)
def test_names(text, expected):
    assert names.find_names(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Salt and pepper is a 1968 film.", "Salt and pepper"),
        ("Ada Lovelace (born 1815) wrote notes.", "Ada Lovelace"),
        ("Port Ellen lies on the coast.", "Port Ellen"),
        ("and so we went to Paris", ""),
    ],
)
def test_opening_name(text, expected):
    assert names.opening_name(text) == expected


def test_a_row_of_fields_has_no_speaker():
    assert names.find_speaker("Ada: see you at five; bring cake") == "Ada"
    assert names.find_speaker("Name: Ada; Role: engineer") == ""


def test_links_name_files_and_never_urls():
    text = "[a](../x/Boiler%20notes.md#top) [[Garden|g]] :doc:`t <api/tape>` `u <roof.rst>`_ [w](https://example.com/a)"
    assert names.links(text) == {"boiler note", "garden", "tape", "roof"}


def test_identifiers():
    assert names.find_identifiers("Is max_size in os.path, or well-known INV-2041?") == [
        "max_size",
        "os.path",
        "INV-2041",
    ]


FINDERS = (names.find_names, names.find_identifiers, names.opening_name, names.find_speaker, names.links, names.titles)


@given(st.text(st.sampled_from("Aa1 É.:;()[]<>`_-'\n東/%")) | st.text())
def test_any_text_can_be_read_and_its_names_are_in_it(text):
    for find in FINDERS:
        find(text)
    assert all(name in text for name in names.find_names(text))
