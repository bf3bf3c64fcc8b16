import json
import queue
import threading

import pytest

from cortex.errors import InputError, StorageError
from cortex.focus import erase
from cortex.focus.act import Level, Records
from cortex.focus.act.browser import Typing
from cortex.focus.files import focus_folder
from cortex.focus.plan import Breathing, Planner, Timer, rule_plan
from cortex.focus.state import Baseline, Browsing, State, StateEngine

from .. import rig


def test_a_card_is_recorded_with_its_decision(desk, browser):
    desk.press("helpful", desk.press("accept", desk.overload()))
    [decision], [record] = desk.coach.policy.decisions.values(), desk.records.journal.cards()
    assert (record["decision_id"], record["policy_arm"], record["propensity"]) == (
        decision.decision_id,
        decision.arm,
        1,
    )
    assert (record["outcome"], record["rating"]) == ("accepted", "helpful")
    assert desk.coach.policy.history.reactions[decision.decision_id] == ["accepted", "helpful"]


@pytest.mark.parametrize("sign", ["in_call", "fullscreen", "typing"])
def test_no_card_appears_at_a_bad_time(desk, browser, sign):
    status = desk.step(State.HYPER, **{sign: True})
    assert (status["card"], bool(status["held"])) == (None, True)
    assert desk.overload()


def test_the_browser_reports_typing_where_the_desktop_cannot(desk, browser):
    desk.coach.hear(browser, Typing(type="typing"))
    assert desk.step(State.HYPER)["held"] == "You are typing."
    assert desk.step(State.HYPER, seconds=3)["card"]


def test_a_card_hides_when_a_call_begins_and_goes_when_ignored(desk, browser):
    card = desk.overload()
    assert desk.step(in_call=True)["card"] is None
    assert desk.step()["card"] == card
    assert desk.step(seconds=120)["card"] is None
    with pytest.raises(InputError, match="no longer showing"):
        desk.press("accept", card)


@pytest.mark.parametrize(("choice", "held"), [("snooze", "Cards are snoozed."), ("pause", "Focus is paused.")])
def test_snooze_and_pause_take_one_click(desk, browser, choice, held):
    assert desk.press(choice, desk.overload()) is None
    desk.step(seconds=600)
    assert desk.step(State.HYPER, seconds=600)["held"] == held


def test_an_action_without_consent_is_not_drawn(desk, browser):
    desk.records.consent.set("all", Level.OBSERVE)
    assert (desk.overload(), desk.coach.policy.decisions) == (None, {})


def test_a_card_uses_a_posted_error():
    desk = rig.Desk(focus_folder(), {"eval.arms": "decompose_task"})
    desk.coach.note_error('File "app/login.py", line 42\nKeyError: next_url', "pytest")
    assert "login.py at line 42" in desk.overload()["steps"][0]


def test_a_timer_that_is_put_away_keeps_other_cards_off_and_speaks_at_its_end(desk, browser):
    running = desk.press("accept", desk.propose(Timer(minutes=10, text="Only that.")))
    assert (running["seconds"], desk.press("dismiss", running), desk.overload()) == (600, None, None)
    assert desk.step(seconds=600)["card"]["title"] == "How was that?"


def test_only_a_rest_that_is_seen_through_earns_credit(desk):
    desk.press("finish", desk.press("accept", desk.propose(Breathing())))
    assert desk.coach.dialogue.rests == []
    desk.press("accept", desk.propose(Breathing()))
    desk.step(seconds=64)
    assert desk.coach.dialogue.rests == [Breathing()]


def test_a_slow_model_does_not_hold_up_the_loop(desk, browser, monkeypatch):
    thinking = threading.Event()
    monkeypatch.setattr(Planner, "uses_model", True)
    monkeypatch.setattr(Planner, "plan", lambda _, *given: thinking.wait(30) and rule_plan(*given))
    assert (desk.overload(), desk.step()["card"]) == (None, None)
    thinking.set()
    assert rig.eventually(lambda: desk.step()["card"])["title"] == "Tidy your tabs"


def test_a_plan_that_comes_after_a_deletion_stores_nothing(desk, browser, monkeypatch):
    deleted, planning = threading.Event(), queue.Queue()

    def slow(_, *given):
        planning.put(threading.current_thread())
        return deleted.wait(30) and rule_plan(*given)

    monkeypatch.setattr(Planner, "uses_model", True)
    monkeypatch.setattr(Planner, "plan", slow)
    with desk.coach.running():
        desk.overload()
    erase()
    deleted.set()
    planning.get(timeout=30).join(30)
    assert erase() == []


def test_the_days_states_are_kept_as_stretches(desk):
    desk.now -= desk.now % 3600 - 60  # well clear of midnight
    start = desk.now + 1
    for state, seconds in [(State.FLOW, 1)] * 3 + [(State.HYPO, 1)] * 2 + [(State.HYPO, 60), (State.HYPO, 1)]:
        desk.step(state, seconds)
    desk.records.journal.flush()
    day = [(each["state"], each["start"] - start, each["end"] - start) for each in desk.records.journal.day(desk.now)]
    assert day == [("FLOW", 0, 2), ("HYPO", 3, 4), ("HYPO", 64, 65)]


def test_a_goal_lapses_overnight(desk):
    desk.records.choices.set_goal(" Fix\nit ", desk.now)
    assert [desk.step()["goal"], desk.step(seconds=17 * 3600)["goal"]] == ["Fix it", None]


def test_a_damaged_database_is_named(desk):
    (desk.records.folder / "actions.db").write_text(json.dumps(["not a database"] * 99))
    with pytest.raises(StorageError, match=r"actions\.db cannot be used"):
        Records().consent.levels(0)


DROWSY = {"heart_rate": 48, "blink_rate": 30, "perclos_60s": 0.4, "active_share": 0}
CALM = {"heart_rate": 72, "blink_rate": 14, "active_share": 0.9}


@pytest.mark.parametrize(
    ("signals", "browsing", "seconds", "alerts"),
    [
        (CALM, Browsing(off_goal=True), 610, ["rabbit_hole"]),
        (CALM, Browsing(off_goal=True), 590, []),
        (CALM, Browsing(off_goal=False), 610, []),
        ({"complexity": 0.3}, Browsing(off_goal=True), 610, []),  # nobody is there
        (DROWSY, Browsing(), 160, ["zombie_reading"]),
        (DROWSY, None, 160, []),
    ],
)
def test_the_browser_lets_two_more_patterns_be_noticed(signals, browsing, seconds, alerts):
    engine = StateEngine(Baseline())
    *_, last = (engine.update(signals, 1.8e9 + second, browsing) for second in range(0, seconds, 2))
    assert last.alerts == alerts
