"""`as_of` after a write under a wrong clock."""

from datetime import UTC, datetime, timedelta

import pytest

from cortex.errors import InputError
from cortex.memory.tape import clock, writer

START = datetime(2026, 3, 1, tzinfo=UTC)


def day(number):
    return START + timedelta(days=number)


@pytest.fixture
def set_clock(monkeypatch):
    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            return cls.shown

    monkeypatch.setattr(clock, "datetime", Clock)
    return lambda number: setattr(Clock, "shown", day(number))


@pytest.fixture
def add(memory, set_clock):
    def add(number, text, name="rent.txt"):
        set_clock(number)
        memory.add_bytes(text.encode(), name)

    return add


def rent(memory, number):
    return [hit.text for hit in memory.search("rent", as_of=day(number))]


@pytest.mark.parametrize("wrong", [400, 8, -20_000, 0.5], ids=["still ahead", "was ahead", "in 1971", "behind"])
def test_one_write_under_a_wrong_clock_misdates_no_other(memory, add, set_clock, wrong):
    add(0, "The rent is 700.")
    add(1, "The rent is 750.")
    add(2, "The boat is red.", "boat.txt")
    add(wrong, "The bins go out on Friday.", "bins.txt")
    add(4, "The rent is 800.")
    add(6, "The rent is 900.")
    set_clock(10)
    found = [rent(memory, number) for number in (0.7, 1.5, 3, 5, 7)]
    assert found == [[f"The rent is {amount}."] for amount in (700, 750, 750, 800, 900)]
    assert memory.search("bins", as_of=day(5)) and not memory.search("bins", as_of=day(1.5))


def test_an_edit_of_unknown_time_is_not_passed_over(memory, add, set_clock):
    add(0, "The rent is 700.")
    add(400, "The rent is 800.")
    add(4, "The boat is red.", "boat.txt")
    set_clock(10)
    assert rent(memory, 5) == ["The rent is 800."]
    with pytest.raises(InputError, match=r"rent\.txt was changed under a wrong clock.*after 2026-03-05"):
        rent(memory, 2)


def test_writes_that_an_earlier_release_stamped_ahead_are_served_as_of_today(memory, add, set_clock, monkeypatch):
    add(0, "The rent is 700.")
    add(400, "The boat is red.", "boat.txt")
    monkeypatch.setattr(writer, "next_stamp", lambda last: last)
    add(4, "The rent is 800.")
    set_clock(10)
    assert rent(memory, 10.9) == ["The rent is 800."]
    with pytest.raises(InputError, match="wrong clock"):
        rent(memory, 5)


def test_a_clock_that_is_set_back_by_seconds_leaves_every_write_dated(memory, add, set_clock):
    add(0, "The rent is 700.")
    add(1, "The rent is 750.")
    add(1 - 5 / 86_400, "The rent is 800.")
    set_clock(10)
    assert rent(memory, 0.5) + rent(memory, 2) == ["The rent is 700.", "The rent is 800."]
