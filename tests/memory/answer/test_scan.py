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
    assert answer.text == "4 records with “refunds” among the tickets."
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
    assert answer.text.startswith("About ") and "a model judged" in answer.text and "judge judged" in answer.estimate.of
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


@pytest.fixture
def papers(memory, write):
    padding = "It goes on at length. " * 30
    write("papers/a.txt", f"Alder pays $5 to Alder. {padding}\n\nBirch signed. {padding}")
    write("papers/b.txt", "Alder pays $50.\nAlder left.\nNobody came.")
    write("papers/c.txt", "Birch has terms and conditions.")
    memory.add(write("papers/d.txt", "Cedar has conditions and terms.").parent)
    return memory


def test_words_are_counted_however_the_question_puts_it(papers):
    for question, text in {
        "How many files mention Alder or Birch?": "3 files with “Alder” or “Birch”.",
        "How many files mention both Alder and Birch?": "1 file with “Alder” and “Birch”.",
        "How many files don't mention Birch?": "2 files without “Birch”.",
        'How many files mention "terms and conditions"?': "1 file with “terms and conditions”.",
        "Please count how many of my files mention Alder in total": "2 files with “Alder”.",
        "In how many documents does Alder appear?": "2 files with “Alder”.",
        "How many times is Alder mentioned?": "4 mentions of “Alder”.",
        "How many lines contain Alder?": "3 lines with “Alder”.",
        "How many files contain $5?": "1 file with “$5”.",
        "What share of the files mention Alder?": "50% of files with “Alder”.",
        "How many files are there?": "4 files.",
    }.items():
        answer = papers.ask(question)
        assert (answer.text, answer.estimate.exact) == (text, True), question
        verify.verify_claims(answer.certificate)


def test_rows_are_counted_by_a_field_and_an_unknown_field_is_not_zero(memory):
    memory.add_bytes(b"id,status,rating\n1,open,5\n2,closed,50\n3,open,4\n", "tickets.csv")
    assert memory.ask("How many tickets have status open?").estimate.value == 2
    assert memory.ask("How many rows have a rating of 5?").estimate.value == 1
    assert memory.ask("How many tickets have gone missing?").estimate is None


def test_a_description_is_judged_and_not_searched_for_word_by_word(reviews):
    answer = reviews.ask("How many reviews mention a problem with the delivery?", model=judge, budget="all")
    assert (answer.estimate.value, answer.estimate.exact) == (100, False)


@pytest.mark.parametrize("reply", ["<think>No... or is it?</think>\nYes", "The statement is true.", '{"match": true}'])
def test_a_judges_yes_is_read_however_it_is_put(memory, reply):
    add_rows(memory, ["I love the colour."])
    assert memory.ask("How many reviews complain about delays?", model=lambda prompt: reply).estimate.value == 1


def test_a_judge_that_gives_no_verdict_has_not_said_no(memory):
    add_rows(memory, ["The parcel came two weeks late.", "I love the colour."])
    answer = memory.ask("How many reviews say that the shipment was late?", model=lambda prompt: "I cannot help.")
    assert answer.estimate.value == 1 and "DeBERTa" in answer.estimate.of


def test_an_empty_memory_gives_no_count_and_calls_no_model(memory):
    for question in ("What share of files mention rent?", "Who owns the boat?"):
        answer = memory.ask(question, model=lambda prompt: pytest.fail(prompt), budget="all")
        assert (answer.refusal.kind, answer.estimate) == ("no_evidence", None)


def test_a_things_number_is_no_count_of_such_things(memory):
    add_rows(memory, ["Order 12 arrived late.", "Order 13 fits well."])
    assert memory.ask("How many orders arrived late?").refusal.kind == "no_evidence"
    assert memory.ask("How many orders arrived late?", model=lambda prompt: "12").text != "12"
