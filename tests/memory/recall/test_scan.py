import json

import pytest

from cortex import verify


def add_rows(memory, texts, name="rows.jsonl"):
    memory.add_bytes("".join(json.dumps({"text": text}) + "\n" for text in texts).encode(), name)


def judge(prompt):
    return "Yes." if "arrived late" in prompt.rpartition("Statement:")[2] else "No"


@pytest.fixture
def reviews(memory):
    add_rows(memory, [f"Order {n} {'arrived late' if n % 4 == 0 else 'fits well'}." for n in range(400)])
    return memory


def test_a_count_of_words_is_exact_and_certified(memory):
    texts = ["We want a refund.", "Refunds take a week.", "Please refund me", "Please refund me", "All is well."]
    add_rows(memory, texts, "refund-tickets.jsonl")  # the index also knows every row by its file's name
    answer = memory.ask("How many tickets mention refunds?")
    assert answer.text == "4 records with “refunds”."
    estimate = answer.to_dict()["estimate"]
    assert [estimate[name] for name in ("value", "low", "high", "exact")] == [4, 4, 4, True]
    assert answer.certificate["plan"] == answer.plan and answer.plan["steps"][0]["primitive"] == "scan"
    verify.verify_claims(answer.certificate)


def test_files_are_counted_once_each_and_retired_ones_not_at_all(memory, write):
    long = "\n\n".join(f"Part {n} of the gasket manual. " + "It goes on at length. " * 30 for n in range(5))
    files = [write("a/manual.txt", long), *(write(f"a/copy{n}.txt", "Order a gasket.") for n in range(11))]
    memory.add(write("a/other.txt", "A basket.").parent)
    assert memory.ask("How many files mention gaskets?").estimate.value == 12
    memory.retire(files[0])
    assert memory.ask("How many files mention gaskets?").estimate.value == 11
    assert memory.ask("How many files mention gaskets?", files[1]).estimate.value == 1


def test_signs_in_the_words_count(memory):
    add_rows(memory, ["I write C++ daily.", "I write C daily.", "Vitamin C helps."])
    answer = memory.ask("Which notes mention C++?")
    assert [claim.text for claim in answer.claims] == ["I write C++ daily."]


def test_words_that_are_nowhere_are_a_plain_no(reviews):
    answer = reviews.ask("Is there any mention of asbestos?")
    assert (answer.refusal.kind, answer.estimate.high, answer.estimate.exact) == ("no_evidence", 0, True)


def test_a_judged_count_is_sampled_and_says_whose_judgement_it_is(reviews):
    answer = reviews.ask("How many reviews complain about delivery?", model=judge)
    estimate = answer.estimate
    assert estimate.low <= 100 <= estimate.high and estimate.low < estimate.value < estimate.high
    assert not estimate.exact and estimate.read < estimate.population == 400
    assert answer.text.startswith("About ") and "judge judged to match" in answer.text
    assert all("arrived late" in claim.text for claim in answer.claims)


def test_reading_all_closes_the_interval_but_is_still_not_exact(reviews):
    answer = reviews.ask("What share of reviews complain about delivery?", model=judge, budget="all")
    estimate = answer.estimate
    assert (estimate.value, estimate.low, estimate.high, estimate.exact) == (0.25, 0.25, 0.25, False)
    assert answer.report.coverage == 1 and answer.text.startswith("25% of passages")


def test_none_in_a_sample_is_never_no(reviews):
    answer = reviews.ask("Do any reviews complain about smell?", model=lambda prompt: "no")
    assert (answer.text, answer.refusal.kind) == (None, "absence_unproven")
    assert answer.estimate.low == 0 < answer.estimate.high < 20


def test_with_no_model_the_oracle_judges(memory):
    add_rows(memory, ["The parcel came two weeks late.", "My delivery was badly delayed.", "I love the colour."])
    answer = memory.ask("How many reviews say that the shipment was late?")
    assert (answer.estimate.value, answer.estimate.exact) == (2, False)
