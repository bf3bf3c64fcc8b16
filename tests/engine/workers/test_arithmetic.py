from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.engine.workers.arithmetic import calculate
from cortex.engine.workers.task import WorkerError


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        (" 17 * 23 ", "391"),
        ("0.1 + 0.2", "0.3"),
        ("0.12345678901234567890123 * 10", "1.2345678901234567890123"),
        ("99999999999999999999 + 2", "100000000000000000001"),
        ("1/3 + 1/3", "2/3 (about 0.666666666667)"),
        ("1/3 * 3", "1"),
        ("2^3^2 - -2**2", "516"),
        ("17 x 23 = 400", "391"),
        ("400 = 17 * 23", "391"),
        ("total = $1,250.50 × 2 − 1 = ?", "2500"),
        ("15% of 80 + 200 * 5%", "22"),
        ("17 % 5 + 17%5 + 7 // 2", "7"),
        ("5! + 007 + 3²", "136"),
        ("sqrt(144) + (-27) ** (1/3) + math.sqrt(0.25)", "9.5"),
        ("sqrt(10**60)", str(10**30)),
        ("sqrt(2)", "about 1.41421356237"),
        ("floor(sqrt(2) * 10**30)", "about 1.41421356237e+30"),
        ("1.0001 ** 10000", "about 2.71814592682"),
        ("round(2.5) + round(-0.125, 2)", "2.87"),
        ("gcd(12,180)", "12"),
        ("max(1, 2) + comb(5, 2)", "12"),
        ("1 ** 10**900", "1"),
        ("2024-03-15 - 2024-03-01", "14"),
        ("days = (2024-03-01-2023-03-01) / 2 = 182.5", "183"),
        ("2024-02-20 + 10 days", "2024-03-01"),
        ("2024-03-15 − 2 weeks", "2024-03-01"),
        ("2024 - 3 - 15 + 100-20-30 + 2024-1990 + 3/4 + 10-0.75", "2100"),
    ],
)
def test_arithmetic_as_people_write_it_is_exact(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        *[
            (huge, "too large")
            for huge in ("9**9**9", "2**-10**9", "pow(9, 9**9)", "1e999999999", "999999!", "10**999 * 10**999")
        ],
        ("round(1, 10**9)", "too large"),
        ("comb(10**9, 10**8)", "too large"),
        ("1+" * 600 + "1", "longer than"),
        ("-" * 999 + "1", "nested"),
        *[
            (dated, "looks like a date")
            for dated in (
                *("2024-03-15", "2024-03-15 + 30", "2 * 2024-03-15 - 2024-03-01", "2024-3-15 - 2024-3-1"),
                *("3/15/2024 - 3/1/2024", "15-03-2024 - 01-03-2024", "2024/11/15 - 2024/11/10", "3/15/24 - 3/1/24"),
                *("2024-03 - 2023-11", "2024-12 - 2023-11", "03/15 - 03/01"),
            )
        ],
        ("2023-02-29 - 2023-02-01", "no date"),
        ("9999-12-31 + 1 day", "too large"),
        ("1 / 0", "zero"),
        ("sqrt(-1)", "not a real number"),
        ("gcd(1.5, 2)", "whole numbers"),
        ("80 - 20%", "what the percentage is of"),
        ("max(1,000, 5)", "ambiguous"),
        ("3 + 4\n-2 * 5", "one expression"),
        ("3 + 4 = 7, 7 * 2 = 14", "one expression"),
        *[
            (other, "arithmetic")
            for other in ("__import__('os')", "(1).real", "'a' * 9", "1 << 99", "2 * y = 4", "1 == 1", "1,5", "True")
        ],
    ],
    ids=lambda value: value[:24],
)
def test_anything_else_is_refused_with_a_reason(expression, complaint):
    with pytest.raises(WorkerError, match=complaint):
        calculate(expression)


@given(st.integers(-(10**30), 10**30), st.decimals(-1000, 1000, places=4), st.integers(1, 10**6))
def test_results_agree_with_fractions(whole, decimal, divisor):
    written = calculate(f"({whole:,} + {decimal}) / {divisor}").split()[0]
    assert Fraction(written) == (whole + Fraction(decimal)) / divisor


@given(st.lists(st.sampled_from([*"0199.+-*/%()!e,= ", "**", "sqrt(", "round(", "pi"]), max_size=12).map("".join))
def test_any_text_gives_a_result_or_a_reason(text):
    with suppress(WorkerError):
        assert calculate(text)
