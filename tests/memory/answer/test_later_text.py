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


def test_a_plain_journal_is_dated_by_the_lines_that_head_its_entries(memory):
    journal = "LAB LOG\n\nMon 9 Feb 2026\nThe door code is 5083.\n\n2026-03-24\nThe door code is 7746.\n"
    memory.add_bytes(journal.encode(), "log.txt")
    memory.add_bytes(b"The door code is 1111.", "2026-03-01.md")
    assert memory.ask("what is the door code", model=Scripted("7746", ["log.txt, 2026-03-24"])).text == "7746"
