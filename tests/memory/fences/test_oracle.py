import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.errors import InputError
from cortex.memory import Fence
from cortex.memory.fences import Oracle, missing_number, windows
from cortex.memory.models import Models

FILLER = "Gulls circle the quay, and the tide goes out. "
TWO_FACTS = "Priya resigned on 2 April 2024. Northwind merged on 9 January 2024."


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        ("Bob received money from Alice.", "Alice paid Bob."),
        ("The rent is 1500 dollars a month.", "The monthly rent is $1,500."),
        ("Twenty-one people came.", "In the end 21 people showed up."),
        ("It sold over 100,000 copies.", "It sold 258,000 copies."),
        ("Ada Lovelace wrote a program.", "Lovelace wrote the first program."),
        ("The game was cancelled due to rain.", "Because it rained, the game was called off."),
        ("Ada left after lunch.", "After lunch, Ada went away."),
    ],
)
def test_a_paraphrase_closes_only_with_the_oracle(claim, evidence):
    assert Fence().close(claim, [evidence]) is None
    assert Fence(oracle=True).close(claim, ["Something else.", evidence]) == "oracle"


@pytest.mark.parametrize(
    ("claim", "evidence", "objection"),
    [
        ("The rent is $1,550.", "The rent is $1,500.", "number"),
        ("The rent is €1,500.", "The rent is $1,500.", "number"),
        ("It cost 3 billion.", "It cost 3 million.", "number"),
        ("It has six wins.", "It has five wins.", "number"),
        ("It was 5 degrees.", "It was -5 degrees.", "number"),
        ("He was born in the fifties.", "He was born in 1947.", "number"),
        ("It sold over 300 copies.", "It sold 258 copies.", "number"),
        ("Carol paid Bob.", "She paid Bob.", "name"),
        ("We met Ann Lee.", 'We met Tom "Tiny" Lee.', "name"),
        ("We met Maria.", "We met Mario.", "name"),
        ("We met Ann Lee.", "We met Tom Lee.", "name"),
        ("The launch is in May.", "The launch is in March.", "name"),
        ("Then Bob paid Alice in cash.", "On Monday, then, Alice paid Bob in cash.", "where the text has"),
        (
            "The Ill joins at Mainz, the Main at Basel.",
            "The Main joins at Mainz, the Ill at Basel.",
            "where the text has",
        ),
        ("The rent is $1,800.", "The deposit is $1,800 and the rent is $900.", "where the text has"),
        ("Priya resigned since Northwind merged.", TWO_FACTS, "connect"),
        ("Priya resigned when Northwind merged.", TWO_FACTS, "connect"),
        ("Alice did not pay Bob.", "Alice paid Bob.", "denies"),
        ("Alice paid Bob.", "Alice never paid Bob.", "denies"),
        ("Priya resigned because Northwind merged.", TWO_FACTS, "connect"),
        ("Northwind merged, so Priya resigned.", TWO_FACTS, "connect"),
        ("The merger led to Priya's resignation.", "There was a merger, and Priya resigned.", "connect"),
        ("It rained because the game was cancelled.", "The game was cancelled because it rained.", "connect"),
        ("The game was cancelled because it rained.", "The game was cancelled, but not because it rained.", "denies"),
        ("Ada left before Bob came.", "Ada left after Bob came.", "connect"),
    ],
)
def test_rules_object_before_the_model_is_asked(claim, evidence, objection):
    assert objection in Oracle(Models()).objection(claim, evidence)
    assert Fence(oracle=True).close(claim, [evidence]) is None


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        ("Bob paid Alice.", "Alice paid Bob."),
        ("Alice paid Bob late.", "Alice paid Bob."),
        ("Sales fell.", "Sales rose."),
        ("Ada is 30 and Bob is 40.", "Ada is 40 and Bob is 30."),
        ("Priya resigned in protest at the merger.", TWO_FACTS),
        ("The database crashed on Monday.", "The server crashed on Monday."),
        ("Lee won the race.", "Lee almost won the race."),
    ],
)
def test_nor_does_a_claim_close_whose_words_are_merely_alike(claim, evidence):
    assert Fence(oracle=True).close(claim, [evidence]) is None


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        ("She has sung for over 50 years.", "She has sung for over five decades."),
        ("He served in the United States Navy.", "He was in the U.S. Navy."),
    ],
)
def test_rules_know_other_spellings_of_a_number_or_a_name(claim, evidence):
    assert Oracle(Models()).objection(claim, evidence) is None


def test_after_closes_on_dates_and_no_model():
    assert Fence().close("Priya resigned after Northwind merged.", [TWO_FACTS]) == "derived"
    assert Fence().close("Northwind merged before Priya resigned.", [TWO_FACTS]) == "derived"
    for claim in "Northwind merged after Priya resigned.", "Priya resigned just after Northwind merged.":
        assert Fence(oracle=True).close(claim, [TWO_FACTS]) is None
    undated = "Priya resigned. Northwind merged."
    assert Fence(oracle=True).close("Priya resigned after Northwind merged.", [undated]) is None


def test_a_sum_is_derived():
    assert Fence().close("$750", ["The flight cost $300.", "The hotel cost $450."]) == "derived"


def test_long_evidence_is_read_to_its_end():
    evidence = FILLER * 400 + "The harbour bridge was opened to traffic in 1932."
    assert Fence(oracle=True).close("The bridge opened in 1932.", [evidence]) == "oracle"
    assert Fence(oracle=True).close("The bridge opened in 1933.", ["1933 was cold. " + evidence]) is None


@given(st.lists(st.integers(1, 300), max_size=10))
def test_windows_cover_every_word(lengths):
    text = " ".join("Word" + " word" * length + "." for length in lengths)
    covered = {at for start, end in windows(text) for at in range(start, end)}
    assert all(at in covered for at, character in enumerate(text) if character != " ")


@given(st.integers(0, 10**12), st.integers(1, 10**6))
def test_a_number_is_itself_however_it_is_grouped_and_no_other(number, change):
    assert missing_number(f"It is {number}.", f"It is {number:,}.") is None
    assert missing_number(f"It is {number + change:,}.", f"It is {number:,}.")


WORDS = st.lists(st.sampled_from([*"aB19 ,.?\n\"'$-é²٣ſİ", " not ", " if ", " because ", " after ", " ten "])).map(
    "".join
)


@given(WORDS, WORDS)
def test_any_text_gets_a_verdict(claim, evidence):
    assert Fence(oracle=True).close(claim, [evidence]) in (None, "verbatim", "derived", "oracle")


@pytest.mark.parametrize(("claim", "evidence"), [("a", "a"), ("a", [None]), (None, ["a"]), ("a", None)])
def test_anything_else_is_an_error(claim, evidence):
    with pytest.raises(InputError, match="list of texts"):
        Fence().close(claim, evidence)
