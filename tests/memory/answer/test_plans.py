import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from cortex.memory.answer.plans.plan import Fold, Locate, Plan, Relate, Scan, in_hops
from cortex.memory.answer.plans.rules import compile_plans


@pytest.mark.parametrize(
    ("question", "shapes"),
    [
        ("Who owns the boat?", ["look-up"]),
        ("How many tickets were sold?", ["look-up"]),
        ("How many people died in the flood?", ["look-up"]),
        ("How many tickets mention refunds?", ["count"]),
        ("how many times is the word gasket mentioned", ["count"]),
        ("What share of the reviews complain about shipping?", ["count"]),
        ("How many support tickets complained about delays?", ["count"]),
        ("How many customers complained about delays?", ["look-up", "count"]),
        ("How many urgent tickets mention refunds?", ["look-up"]),
        ("How often does the bus appear?", ["look-up"]),
        ("Which articles state that powers remain?", ["look-up"]),
        ("What report described the flood?", ["look-up"]),
        ("Which files mention Alder Bakery?", ["list-all"]),
        ("List all the cities that we visited", ["look-up"]),
        ("Is there any mention of asbestos?", ["is-there-any"]),
        ("Are there any fees for late payment?", ["look-up", "is-there-any"]),
        ("What is the rent now?", ["look-up"]),
        ("When did the boiler break?", ["look-up"]),
        ("Which came first, the audit or the launch?", ["before-and-after", "look-up"]),
        ("How did the budget change?", ["history", "look-up"]),
        ("What is in here?", ["overview", "look-up"]),
        ("How are Alder and Birch related?", ["look-up", "connection"]),
        ("which doc talks about parking", ["look-up"]),
    ],
)
def test_rules_know_the_common_shapes(question, shapes):
    assert [plan.shape for plan in compile_plans(question)] == shapes


def test_a_count_is_literal_only_where_the_question_is_about_words():
    [literal], [judged] = (
        compile_plans(each)[0].steps for each in ('How many emails contain "C++"?', "How many emails discuss pay?")
    )
    assert literal == Scan(want="count", test="C++", literal=True, unit="record")
    assert judged == Scan(want="count", test="This text discusses pay.")


@pytest.mark.parametrize(
    "steps",
    [
        list,
        lambda: [Relate(question="Who founded #1?")],
        lambda: [Locate(question="Who?"), Relate(question="Who founded #2?")],
        lambda: [Locate(question="Who?"), Locate(question="Where?")],
        lambda: [Scan(want="count", test="x"), Relate(question="Who is #1?")],
        lambda: [Locate(question="Who?"), *(Relate(question=f"Who is #{n}?") for n in range(1, 5))],
        lambda: [Fold(want="order", about=("the launch",))],
        lambda: [Locate()],
    ],
)
def test_an_unsound_plan_cannot_be_built(steps):
    with pytest.raises(ValidationError):
        Plan(shape="proposed", steps=steps())


def test_a_models_questions_are_a_plan_only_if_they_lead_on():
    assert in_hops(["Who makes it?", "Who founded #1?"]).steps[1] == Relate(question="Who founded #1?")
    assert in_hops(["Who makes it?"]) is in_hops(["Who makes it?", "Who sells it?"]) is None


WORDS = (
    "and|or|,|\"|''|have|don't|"
    "the|The|of|where|that|Ada|Ada's|city|#1|#9|how many|files|mention|is there any|locate:|relate:|scan:|\n|?|'|{x}"
)


@given(st.lists(st.sampled_from(WORDS.split("|")) | st.text(max_size=3), min_size=1, max_size=30).map(" ".join))
def test_any_text_compiles_to_plans_that_survive_json(text):
    plans = [*(compile_plans(text) if text.strip() else []), *filter(None, [in_hops(text.splitlines())])]
    assert all(Plan.model_validate(plan.to_dict()) == plan for plan in plans)
    assert plans or not text.strip()
