import json

import pytest
from typer.testing import CliRunner

from cortex import verify
from cortex.cli.app import app
from cortex.errors import InputError
from cortex.memory.text.questions import clauses_of

from .scripted import Scripted

HISTORY = [{"role": "user", "content": "Who built the Skerry?"}, {"role": "assistant", "content": "Alder Boats"}]


@pytest.fixture
def boats(memory):
    memory.remember("The Skerry was built by Alder Boats. The Skerry was launched in 1994.")
    memory.remember("The Petrel was launched in 2003. Her maximum speed is 9 knots.")
    return memory


def test_a_follow_up_is_signed_as_typed_and_as_understood(boats):
    model = Scripted("1994", rewritten="When was the Skerry launched?")
    answer = boats.ask("When was it launched?", history=HISTORY, model=model)
    assert (answer.text, answer.understood) == ("1994", "When was the Skerry launched?")
    assert answer.certificate["question"] == "When was it launched?"
    assert answer.certificate["plan"]["understood"] == answer.understood
    verify.verify(answer.certificate)


@pytest.mark.parametrize("rewritten", ["What is the password of the vault?", "Who built the Skerry?", ""])
def test_a_rewriting_loses_no_word_and_invents_few(boats, rewritten):
    understood = boats.ask("When was it launched?", history=HISTORY, model=Scripted(rewritten=rewritten)).understood
    assert "launched" in understood and "Skerry" in understood and "vault" not in understood


def test_a_question_that_the_rewriting_spoils_is_asked_again_as_typed(boats):
    boats.remember("The wifi password is bluefinch42.")

    def model(prompt):
        if "Last message:" in prompt:
            return "What is the wifi password of the Skerry?"
        return "Unknown" if "password of the Skerry" in prompt else "bluefinch42"

    answer = boats.ask("What is the wifi password?", history=HISTORY, model=model)
    assert (answer.text, answer.understood) == ("bluefinch42", None)


def test_a_new_subject_is_left_alone(boats):
    assert boats.ask("When was the Petrel launched?", history=HISTORY).understood is None


@pytest.mark.parametrize(
    "history", ["hello", [{"role": "user"}], [["user", "hello"]], [{"role": "user", "content": 1}]]
)
def test_a_malformed_history_is_an_error(boats, history):
    with pytest.raises(InputError, match="history"):
        boats.ask("When was it launched?", history=history)


def test_a_misspelling_is_corrected_by_the_text_and_a_real_word_is_not(boats):
    assert boats.ask("what is the maxium speed of the petrle").understood == "what is the maximum speed of the petrel"
    assert boats.ask("what is the spend of the petrel").understood is None


@pytest.mark.parametrize(
    ("question", "parts"),
    [
        ("how long is the lease and is there a break clause", 2),
        ("Who built it? When was it launched?", 2),
        ("Who bought the mill and was later jailed?", 1),
        ("what do salt and pepper cost", 1),
        ("When and where was it built?", 1),
    ],
)
def test_a_question_is_split_only_where_it_asks_twice(question, parts):
    assert len(clauses_of(question)) == parts


def test_a_part_that_was_not_met_is_named(boats):
    answer = boats.ask("Who built the Skerry and what colour is the dinghy?")
    assert (answer.text, answer.guess.text) == (None, "Alder Boats") and "dinghy" in answer.refusal.message


def test_the_command_holds_a_conversation(boats):
    def run(*flags):
        lines = "Who built the Skerry?\n\nWhen was it launched?\n/clear\nWho sank it?\n/exit\nWho else?\n"
        return CliRunner().invoke(app, ["ask", "--memory", str(boats.folder), *flags], input=lines)

    first, second, third = json.loads(run("--json").stdout)["answers"]
    assert (first["text"], "Skerry" in second["understood"], third["understood"]) == ("Alder Boats", True, None)
    shown = run().stdout
    assert "% sure" in shown and "quotes verified" in shown and "No language model read this" in shown


def test_the_earlier_answer_is_not_given_again_for_a_later_question(memory):
    memory.remember("The rent is £900 a month. The deposit is £1,400.")
    history = [{"role": "user", "content": "What is the rent?"}, {"role": "assistant", "content": "£900 a month"}]
    assert memory.ask("and the deposit?", history=history).text in (None, "£1,400")
    assert memory.ask("What is the rent and who insures it?").text is None
    with pytest.raises(InputError, match="at most 4"):
        memory.ask("Who built it? " * 5)
