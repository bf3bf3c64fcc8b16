import json
from datetime import timedelta

import pytest

from cortex import verify
from cortex.errors import InputError
from cortex.memory import Budget

FILLER = [f"Shelf {n} of the store room holds {n + 3} boxes of grey envelopes and some string." for n in range(60)]


@pytest.fixture
def store(memory):
    rows = [*FILLER, "The landlord is Alder Estates.", "Our feline answers to Pepper."]
    memory.add_bytes("".join(json.dumps({"text": row}) + "\n" for row in rows).encode(), "rows.jsonl")
    return memory


@pytest.mark.parametrize(
    ("amount", "tokens", "seconds"),
    [
        (5000, 5000, None),
        ("50,000 tokens", 50_000, None),
        ("1.5k", 1500, None),
        ("2M", 2_000_000, None),
        ("2m", None, 120),
        ("1h 30min", None, 5400),
        ("250ms", None, 0.25),
        ("30 seconds", None, 30),
        (timedelta(minutes=1), None, 60),
        ("ALL", None, None),
    ],
)
def test_budgets_as_people_write_them(amount, tokens, seconds):
    budget = Budget(amount)
    assert (budget.tokens, budget.seconds) == (tokens or float("inf"), seconds or float("inf"))


@pytest.mark.parametrize("amount", [0, -5, "", "lots", "1.5", "5 parsecs", True, 2.5, "0s", "nan"])
def test_a_bad_budget_is_named(amount):
    with pytest.raises(InputError, match="budget"):
        Budget(amount)


def test_a_larger_budget_never_reads_less_nor_more_than_it_may(store):
    budgets = [1, 25, 60, 200, 500, 900, 5000]
    reports = [store.ask("What does shelf 7 hold?", budget=budget).report for budget in budgets]
    assert [each.coverage for each in reports] == sorted(each.coverage for each in reports)
    total = sum(map(len, FILLER)) + 59
    assert all(report.coverage * total <= 4.02 * budget for report, budget in zip(reports, budgets, strict=True))
    assert (reports[0].coverage, reports[-1].coverage, reports[-1].next_step) == (0, 1, {})


def test_too_small_a_budget_says_so_and_prices_the_next(store):
    answer = store.ask("Who is the landlord?", budget=1)
    assert answer.refusal.kind == "budget_exhausted"
    again = store.ask("Who is the landlord?", budget=answer.report.next_step["tokens"])
    assert again.text == "Alder Estates" and again.report.next_step["seconds"] > 0


def test_all_reads_even_what_search_cannot_reach(store):
    answer = store.ask("What is the name of the cat?", budget="all")
    assert answer.report.coverage == 1
    assert "Pepper" in (answer.text or answer.nearest[0].text)


def test_a_stop_gives_the_best_answer_so_far(store, monkeypatch):
    budget, reranker = Budget("all"), store._models.reranker
    score = reranker.score
    monkeypatch.setattr(reranker, "score", lambda pairs: (budget.stop(), score(pairs))[1])
    answer = store.ask("Who is the landlord?", budget=budget)
    assert answer.text == "Alder Estates" and answer.report.coverage < 0.5
    verify.verify_claims(answer.certificate)
