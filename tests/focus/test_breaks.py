"""Breaks through a whole session, on a scripted desktop and with no camera."""

import time
from types import SimpleNamespace

import pytest

from cortex.focus import FocusLoop, focus_folder
from cortex.focus.act import Answer
from cortex.focus.feeds import Clock, Feed
from cortex.focus.sense import InputEvent
from cortex.focus.session import Session
from cortex.settings import FocusSettings

from . import rig

STEP = 5


class Day:
    def __init__(self, full_screen=False):
        self._full_screen, self._kind = full_screen, None
        self._start(time.time())

    def restart(self, after):
        """Only what is on the disk comes through."""
        self.desk.records.journal.flush()
        self._start(self.desk.now + after)

    def _start(self, now):
        self.desk = rig.Desk(focus_folder(), {"eval.arms": "nature_break"})
        self.desk.now = now
        clock = Clock(lambda: self.desk.now, lambda seconds: setattr(self.desk, "now", self.desk.now + STEP))
        signs = {"locked": False, "in_call": False, "full_screen": self._full_screen, "sees_windows": True}
        desktop = SimpleNamespace(events=self._events, input_problem=None, application="", **signs)
        settings = FocusSettings()
        self._session = Session(settings, FocusLoop(settings), Feed(clock), desktop, clock, self.desk.coach)

    def spend(self, minutes, kind):
        """On input of one kind, or on none. Returns the statuses."""
        self._kind = kind
        return [self._session._step(paused=False) for _ in range(round(60 * minutes / STEP))]

    def _events(self):
        return [InputEvent(self.desk.now - ago / 2, self._kind) for ago in range(2 * STEP, 0, -1) if self._kind]


@pytest.mark.parametrize(("kind", "minutes"), [("key", 13), (None, 0)])
def test_a_break_that_is_worked_through_earns_nothing(kind, minutes):
    day = Day()
    day.spend(10, "key")
    day.desk.coach.answer(Answer(choice="break", minutes=3))
    last = day.spend(3.2, kind)[-1]
    assert last["card"]["text"] == "Your break is over."
    assert last["work_seconds"] / 60 == pytest.approx(minutes, abs=0.5)
    states = [state for each in day.desk.coach.days()["days"] for state in each["states"]]
    assert sum(end - start for start, end, _ in states) / 60 == pytest.approx(max(minutes, 10), abs=1)


@pytest.mark.parametrize(("kind", "offered"), [("key", True), ("click", False)])
def test_a_full_screen_holds_back_a_break_from_a_presenter_and_not_from_a_writer(kind, offered):
    day = Day(full_screen=True)
    assert not any(status["card"] for status in day.spend(49, kind))
    assert any(status["card"] for status in day.spend(3, kind)) == offered


def test_a_restart_does_not_put_off_the_break():
    day = Day()
    day.spend(40, "click")
    day.restart(after=20)
    assert not any(status["card"] for status in day.spend(4, "click"))
    assert any(status["card"] for status in day.spend(2, "click"))


@pytest.mark.parametrize(("seconds_off", "minutes"), [(90, 11), (165, 6), (600, 1), (-3600, 1)])
def test_the_time_for_which_focus_was_off_counts_as_a_pause(seconds_off, minutes):
    day = Day()
    day.spend(10, "key")
    day.restart(after=seconds_off)
    assert day.spend(1, "key")[-1]["work_seconds"] / 60 == pytest.approx(minutes, abs=0.6)


@pytest.mark.parametrize(
    ("asks", "minutes", "kind"),
    [(False, 2.5, None), (False, 4, None), (False, 6, None), (True, 1, None), (True, 3, "key")],
)
def test_rests_before_a_restart_earn_what_they_did(asks, minutes, kind):
    day = Day()
    day.spend(15, "key")
    if asks:
        day.desk.coach.answer(Answer(choice="break", minutes=minutes))
    day.spend(minutes + 0.2, kind)
    before = day.spend(5, "key")[-1]["work_seconds"]
    day.restart(after=5)
    assert day.spend(1, "key")[-1]["work_seconds"] == pytest.approx(before + 60, abs=90)
