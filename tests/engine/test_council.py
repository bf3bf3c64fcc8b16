from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.engine import AdaptiveGenerator, votes

TEMPERATURES = [0, 0.4375, 0.525, 0.6125, 0.7]


@pytest.fixture
def council(backend):
    def convene(*replies):
        model = backend(lambda request: replies[TEMPERATURES.index(request.temperature)])
        return AdaptiveGenerator(model, mode="council", council_size=5).generate("How many?")

    return convene


@pytest.mark.parametrize(
    ("spellings", "answer"),
    [
        (["1,000", "1000.0", "$1000", "**$1,000.00**", "1000 dollars.", r"\boxed{1000}", "1 thousand"], "1000"),
        (["1/2", "0.50", ".5", r"\frac{1}{2}", "The answer is: 0.5", "1 / 2 = 0.5"], "0.5"),
        (["-3", "−3", "-$3"], "-3"),
        (["Paris", " paris.", "**Paris**"], "paris"),
        (["Apollo 11"], "apollo 11"),
        (["12 pm"], "12 pm"),
        (["3 or 4"], "3 or 4"),
        (["", "**"], None),
    ],
)
def test_equal_answers_have_one_spelling(spellings, answer):
    assert {votes.answer_in(f"#### 7\nOr rather:\n#### {spelling}") for spelling in spellings} == {answer}


def test_a_heading_is_no_answer():
    assert votes.answer_in("#### Step 1\nAdd them.\nThat makes 4.") is None


@given(st.dictionaries(st.integers(0, 4), st.sampled_from(["a", "b", "c", None]), min_size=1))
def test_a_vote_is_settled_exactly_when_no_ending_changes_it(cast):
    writing = sorted(set(range(5)) - set(cast))
    endings = product(["a", "b", "c", "d", None], repeat=len(writing))
    winners = {next(iter(votes.tally(cast | dict(zip(writing, ending, strict=True)))), None) for ending in endings}
    assert votes.settled(cast, 5) == (len(winners) == 1)


def test_the_majority_wins_and_the_rest_are_stopped(council):
    result = council("#### 7", "So\n#### $1,000", "#### 1000.0", "Thus\n#### 1000", "Hmm. " * 50 + "#### 7")
    assert (result.text, result.tally) == ("So\n#### $1,000", {"1000": 3, "7": 1})
    assert len(result.votes) == 4 and len(result.council_responses[4]) < 30


def test_ties_go_to_the_coolest_agent_and_silence_counts_for_nothing(council):
    assert council("No idea", "Slowly, then:\n#### 2", "#### 1", "#### 1", "#### 2").text.endswith("2")
    result = council("First", "b", "c", "d", "e")
    assert (result.text, result.tally, len(result.votes)) == ("First", {}, 5)


def test_agents_share_one_prompt_and_each_pass_and_are_asked_for_a_missing_answer(scripted):
    model = scripted("It makes 12.\0", "It makes 12.\n#### The answer is: 12\nMore")
    result = AdaptiveGenerator(model, mode="council", council_size=5).generate("How many?")
    assert (result.text, result.tally) == ("It makes 12.", {"12": 5})
    [prompt], *steps = model.passes
    assert len(prompt) == result.prompt_tokens - 1 and {len(step) for step in steps} == {5}


def test_a_whole_reply_is_not_called_cut_short_because_its_vote_was(scripted):
    model = scripted("It is long.\0", "It is long.\n#### The answer is:" + " very" * 30)
    result = AdaptiveGenerator(model, mode="COUNCIL").generate("How long?")
    assert (result.text, result.tally, result.finish_reason) == ("It is long.", {}, "stop")


def test_only_a_model_behind_an_api_is_told_of_the_line(scripted, in_turn):
    local, remote = scripted("#### 1"), in_turn("#### 1")
    for model in local, remote:
        assert AdaptiveGenerator(model, mode="council").generate("How many?").tally == {"1": 3}
    assert local.seen.count("####") == 1 and "####" in remote.requests[0].messages[0]["content"]


def test_an_answer_that_was_cut_short_is_no_vote(scripted):
    result = AdaptiveGenerator(scripted("#### 12345"), mode="council").generate("How many?", max_tokens=4)
    assert (result.tally, result.finish_reason) == ({}, "length")
