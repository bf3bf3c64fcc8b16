"""A later text changes an answer, though a model that is shown both gives the old one."""

import pytest

from cortex import verify

from .scripted import Scripted

POLICY = b"---\ndate: 2025-11-04\n---\nApplication logs are kept for 90 days.\n"


def stubborn(prompt):
    """It gives the first figure that it knows, as long as that is shown."""
    shown = prompt.rpartition("Ben has the key")[2]
    return next((words for words in ("90 days", "30 days") if words in shown), "Unknown")


def test_the_later_text_is_read_alone_and_the_old_answer_is_shown_as_replaced(memory):
    memory.add_bytes(POLICY, "logs.md")
    memory.add_bytes(b"To save money, application logs are now kept for 30 days.", "2026-03-03 weekly.md")
    answer = memory.ask("how long do we keep application logs", model=stubborn)
    assert (answer.text, [claim.text for claim in answer.replaced]) == ("30 days", ["90 days"])
    verify.verify(answer.certificate)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("2024-03-03 weekly.md", "Logs are kept for 30 days."),
        ("2026-03-03 weekly.md", "Refunds take 30 days."),
    ],
)
def test_an_earlier_text_or_one_on_another_matter_changes_nothing(memory, name, text):
    memory.add_bytes(POLICY, "logs.md")
    memory.add_bytes(text.encode(), name)
    assert memory.ask("how long do we keep application logs", model=stubborn).text == "90 days"


def test_a_dated_row_does_not_overrule_undated_text(memory):
    memory.add_bytes(b"Application logs are kept for 90 days.", "logs.md")
    memory.add_bytes(b"date,job,took\n2026-03-03,export of application logs,30 days\n", "jobs.csv")
    assert memory.ask("how long do we keep application logs", model=stubborn).text == "90 days"


def test_a_plain_journal_is_dated_by_the_lines_that_head_its_entries(memory):
    journal = "LAB LOG\n\nMon 9 Feb 2026\nThe door code is 5083.\n\n2026-03-24\nThe door code is 7746.\n"
    memory.add_bytes(journal.encode(), "log.txt")
    memory.add_bytes(b"The door code is 1111.", "2026-03-01.md")
    assert memory.ask("what is the door code", model=Scripted("7746", ["log.txt, 2026-03-24"])).text == "7746"


SHIPS = b"- The Heron release ships on 14 October.\n"
SLIPS = b"- QA found a data-loss bug, so the Heron release slips to 4 November.\n"
EXPENSES = "# Expenses policy\n\n## 1. Meals\nThe meal allowance is £30 a day.\n".encode()
AMENDMENT = "# Amendment to the Expenses policy\n\nIn section 1, £30 is raised by a quarter.\n".encode()


def believing(old, answer):
    """A model that goes by the old words whenever it is shown them."""

    def model(prompt):
        if "True or False" in prompt:
            return str(old in prompt.rpartition("Statement:")[0])
        return answer if old in prompt else "Unknown"

    return model


@pytest.fixture
def heron(memory):
    memory.add_bytes(SHIPS, "2026-09-02.md")
    memory.add_bytes(SLIPS, "2026-10-06.md")
    return memory


def test_a_yes_that_later_text_contradicts_becomes_a_no(heron):
    model = believing("release ships", "Yes, the Heron release ships on 14 October.")
    answer = heron.ask("Does Heron ship on 14 October?", model=model)
    assert answer.text.startswith("No. QA found") and "14 October" in answer.replaced[0].text
    verify.verify(answer.certificate)


def test_with_no_model_an_answer_that_later_text_contradicts_is_not_given(heron):
    assert heron.ask("When does Heron ship?", model="none").text in (None, "4 November")


@pytest.mark.parametrize("model", ["none", believing("release ships", "")])
def test_an_outdated_statement_is_not_borne_out(heron, model):
    assert heron.check("The Heron release ships on 14 October.", model=model).refusal
    assert not heron.check("The Heron release slips to 4 November.", model="none").refusal


def test_an_undated_amendment_is_known_by_the_title_that_it_names(memory):
    memory.add_bytes(EXPENSES, "expenses.md")
    model = believing("allowance is £30", "£30 a day")
    assert memory.ask("what is the meal allowance", model=model).text == "£30 a day"
    memory.add_bytes(AMENDMENT, "a1.md")
    answer = memory.ask("what is the meal allowance", model=model)
    assert (answer.text, answer.guess.text) == (None, "£30 a day") and "a1.md" in answer.refusal.message
    assert memory.check("The meal allowance is £30 a day.", model=model).refusal


def test_a_question_in_later_text_is_no_answer(memory):
    memory.add_bytes("The offsite budget is £4,200.".encode(), "2026-09-07 plan.md")
    memory.add_bytes("Could we raise the offsite budget to £5,000?".encode(), "2026-09-11 reply.md")

    def credulous(prompt):
        return next((figure for figure in ("£5,000", "£4,200") if figure in prompt), "Unknown")

    assert memory.ask("what is the offsite budget", model=credulous).text == "£4,200"


def test_a_summary_leaves_out_what_later_text_has_changed(heron):
    model = believing("release ships", "The Heron release ships on 14 October.")
    text = heron.ask("Summarise Heron", model=model).text
    assert "4 November" in text and "14 October" not in text
