"""Small invented files, one kind of question each. A reader must be shown what it needs, and its answer let through."""

import json
from pathlib import Path

import pytest

from cortex import verify

from .scripted import Scripted

FOLDER = Path(__file__).with_name("cases")
CASES = list(map(json.loads, (FOLDER / "cases.jsonl").read_text(encoding="utf-8").splitlines()))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["folder"])
def test_each_kind_of_question(memory, case):
    memory.add(FOLDER / case["folder"])
    answer = memory.ask(case["question"], model=Scripted(case["reply"], case["shown"], rewritten="is there a cliff"))
    text = (answer.text or "").casefold()
    assert any(words.casefold() in text for words in case["any"]), (answer.guess, answer.dropped)
    assert not any(words.casefold() in text for words in case["never"])
    verify.verify(answer.certificate)


@pytest.mark.parametrize(
    ("folder", "claim", "model"),
    [
        ("check-neighbour-row-1", "A bignum takes 4 bytes.", "none"),
        ("check-neighbour-row-1", "A bignum takes 4 bytes.", Scripted("True")),
        ("stale-answer-1", "The spare keys are in the red tin in the shed.", "none"),
        ("stale-answer-1", "The spare keys are in the red tin in the shed.", Scripted("False", ["hall drawer"])),
    ],
)
def test_a_neighbouring_row_or_an_outdated_value_bears_nothing_out(memory, folder, claim, model):
    memory.add(FOLDER / folder)
    assert memory.check(claim, model=model).text is None
