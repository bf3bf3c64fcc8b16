import pytest

from cortex.memory.answer.evidence.sources import agree


@pytest.mark.parametrize(
    ("one", "other"),
    [("3 March", "March 3, 2026"), ("$1,500", "1500.00 dollars"), ("30", "30 days"), ("Lisbon", "in Lisbon, Portugal")],
)
def test_more_detail_is_no_disagreement(one, other):
    assert agree(one, other)
    assert agree(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("3 March", "3 April"),
        ("Dogs are allowed.", "Dogs are not allowed."),
        ("$5", "€5"),
        ("$5", "$5 million"),
        ("18 degrees", "-18 degrees"),
        ("03/04/2025", "04/03/2025"),
        ("1,5 percent", "15 percent"),
        ("10 am", "10 pm"),
        ("30 days", "30 months"),
        ("12", "Lisbon"),
    ],
)
def test_disagreements(one, other):
    assert not agree(one, other)
    assert not agree(other, one)
