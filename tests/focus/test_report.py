import json
import socket
import time
from datetime import UTC, datetime

import cv2
import pytest

from cortex.focus import Timesheet, focus_folder, write_overview
from cortex.focus.policy import Policy
from cortex.focus.state import State
from cortex.settings import EvalSettings, FocusSettings

from . import rig
from .policy import people

NINE = time.mktime((2027, 3, 2, 9, 0, 0, 0, 0, -1))
ALONE = FocusSettings(activitywatch_port=0)


def work(start, application="Quillpad", **overrides):
    """Ten minutes in flow, a pause of five, and five of overload. Returns the time at the end."""
    desk = rig.Desk(focus_folder(), {"focus.trigger.cards_an_hour": 0} | overrides)
    desk.now = start
    desk.pretend(rig.tabs("docs"))
    with desk.coach.running():
        for state, minutes, rate in ((State.FLOW, 10, 60), (None, 5, None), (State.HYPER, 5, 90)):
            desk.paused = state is None
            for _ in range(6 * minutes):
                desk.step(state or State.UNKNOWN, 10, rate, application=application)
    return desk.now


def stored():
    return b"".join(file.read_bytes() for file in focus_folder().glob("**/*") if file.is_file())


def test_without_consent_only_a_day_of_states_is_stored_and_the_report_opens_with_it():
    work(NINE - 2 * 86_400)
    report = write_overview(ALONE, work(NINE))
    assert report.markdown.startswith("# Today, Tuesday 2 March\n\nYou worked for 15 min, with 1 break (5 min in all).")
    assert "in flow 10 min, overloaded 5 min" in report.markdown and "history on" in report.markdown
    assert report.week == report.today and "IPS" not in report.markdown
    assert b"Quillpad" not in stored() and b"docs.example" not in stored()


def test_the_night_after_late_work_is_no_break():
    work(NINE - 8.5 * 3600)
    today = write_overview(ALONE, work(NINE)).today
    assert (today.breaks, today.break_seconds) == (2, pytest.approx(600, abs=30))


def test_with_consent_a_week_is_kept_and_turning_that_off_deletes_it():
    Timesheet(focus_folder()).keep(True)
    work(NINE - 7 * 86_400), work(NINE - 86_400)
    report = write_overview(ALONE, work(NINE, application="![x](y) $\\frac$"))
    week = json.loads(json.dumps(report.to_dict()))["week"]
    assert (week["days"], week["breaks"], round(week["pulse"]["mean"])) == (2, 2, 70)
    assert week["sites"] == {"docs.example": pytest.approx(1800, abs=30)}
    assert r"- Applications: \!\[x\](y) $\\frac$ 15 min." in report.markdown
    assert len(list(focus_folder().glob("history/*"))) == 2 and cv2.imread(str(report.plot)).std() > 0
    Timesheet(focus_folder()).keep(False)
    assert b"Quillpad" not in stored()


def test_a_running_session_does_not_bring_back_a_history_that_was_turned_off_and_on():
    Timesheet(focus_folder()).keep(True)
    work(NINE - 86_400)
    running = Timesheet(focus_folder())
    assert len(running.days(NINE)) == 1
    for wanted in (False, True):
        Timesheet(focus_folder()).keep(wanted)
    running.save(NINE)
    assert running.days(NINE) == [] and b"Quillpad" not in stored()


def test_the_estimators_come_last_and_only_once_they_have_data():
    lived = people.live(people.BREATHER, Policy(focus_folder(), None, EvalSettings(seed=0)), 80, seed=0)
    early = write_overview(ALONE, next(lived)[0].ends).markdown
    assert "too early to say" in early and "|" not in early
    *_, (last, _) = lived
    later = write_overview(ALONE, last.ends).markdown
    assert later.index("# Today") < later.index("# The last seven days") < later.index("Doubly robust")


def event(minute, minutes, **data):
    return {
        "timestamp": datetime.fromtimestamp(NINE + 60 * minute, UTC).isoformat(),
        "duration": 60 * minutes,
        "data": data,
    }


def test_activitywatch_is_read_and_windows_are_not_tracked_twice(httpserver):
    here = socket.gethostname()
    buckets = {
        "windows": ("currentwindow", here, [event(0, 10, app="Code"), event(10, 30, app="firefox")]),
        "laptop": ("currentwindow", f"not {here}", [event(0, 20, app="Elsewhere")]),
        "afk": ("afkstatus", here, [event(0, 15, status="not-afk"), event(15, 25, status="afk")]),
        "web": (
            "web.tab.current",
            "unknown",
            [event(0, 13, url="https://www.a.example/x"), event(13, 9, url="https://b.example", incognito=True)],
        ),
    }
    listing = {name: {"type": kind, "hostname": host} for name, (kind, host, _) in buckets.items()}
    httpserver.expect_request("/api/0/buckets/").respond_with_json(listing)
    for name, (*_, events) in buckets.items():
        httpserver.expect_request(f"/api/0/buckets/{name}/events").respond_with_json(events)
    Timesheet(focus_folder()).keep(True)
    desk = rig.Desk(focus_folder(), {"focus.activitywatch_port": httpserver.port})
    desk.now = NINE
    desk.step(application="Quillpad")
    rig.eventually(lambda: desk.coach._books._tracked_elsewhere)
    desk.step(application="Quillpad")
    assert desk.coach.days()["days"][0]["applications"] == {}
    today = write_overview(FocusSettings(activitywatch_port=httpserver.port), NINE + 3600).today
    assert (today.applications, today.sites) == ({"Code": 600, "firefox": 300}, {"a.example": 180})


@pytest.mark.parametrize("reply", ["<html>", "[]", '{"x": 1}'])
def test_another_program_on_activitywatchs_port_is_ignored(httpserver, reply):
    httpserver.expect_request("/api/0/buckets/").respond_with_data(reply)
    report = write_overview(FocusSettings(activitywatch_port=httpserver.port), NINE)
    assert "No work has been seen" in report.markdown and "ActivityWatch" not in report.markdown
