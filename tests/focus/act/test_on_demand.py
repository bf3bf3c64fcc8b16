import pytest

from cortex.errors import InputError
from cortex.focus.act import Answer, Level
from cortex.focus.plan import Break
from cortex.focus.state import State


def test_a_work_block_keeps_cards_off_then_offers_a_break_and_the_policy_hears_of_neither(desk):
    running = desk.coach.answer(Answer(choice="block", minutes=40))["card"]
    assert (running["seconds"], desk.overload()["id"]) == (2400, running["id"])
    ended = desk.step(seconds=2400)["card"]
    assert desk.press("break", ended)["seconds"] == 300
    assert desk.step(seconds=300)["card"]["title"] == "Time is up"
    assert [type(rest) for rest in desk.coach.dialogue.rests] == [Break]
    assert [(card["policy_arm"], card["decision_id"]) for card in desk.records.journal.cards()] == [
        ("on_demand", None)
    ] * 2
    assert not desk.coach.policy.decisions


def test_tidying_on_demand_is_previewed_and_can_be_undone(desk, browser):
    before = [tab.url for tab in browser.tabs]
    offer = desk.press("tidy")
    assert [tab.url for tab in browser.tabs] == before and all(row["previewed"] for row in offer["offers"])
    desk.press("accept", offer)
    assert len(browser.tabs) == len(before) - 1
    desk.press("undo")
    assert [tab.url for tab in browser.tabs] == before


def test_what_was_asked_for_shows_over_a_full_screen_but_not_for_long(desk):
    desk.step(fullscreen=True)
    assert desk.press("block")
    assert desk.step(seconds=61, fullscreen=True)["card"] is None


def test_a_request_that_cannot_be_met_says_why(desk):
    with pytest.raises(InputError, match="No browser is connected"):
        desk.press("tidy")
    desk.records.consent.set("all", Level.OBSERVE)
    with pytest.raises(InputError, match="consent breathing preview"):
        desk.press("breathe")
    desk.press("pause"), desk.step(State.FLOW)
    with pytest.raises(InputError, match="paused"):
        desk.press("break")


def test_a_change_of_tab_counts_as_a_switch_and_a_closed_tab_does_not(desk, browser):
    for front in (2, 2, 3):
        browser.tabs = [tab.model_copy(update={"active": tab.id == front}) for tab in browser.tabs]
        browser.report()
    browser.tabs = [tab.model_copy(update={"active": tab.id == 1}) for tab in browser.tabs if tab.id != 3]
    browser.report()
    assert [desk.coach.tab_switches(), desk.coach.tab_switches()] == [2, 0]
