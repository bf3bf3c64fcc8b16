import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.focus.act import Level
from cortex.focus.act.consent import climb
from cortex.focus.plan import CloseTabs, GroupTabs

from .. import misuse

DAY = 86_400
FOLD = GroupTabs(tabs=["2", "3"], name="Later")


def after(answers, days_apart=0.01, first=Level.PREVIEW, days_later=0):
    times = [number * days_apart * DAY for number in range(len(answers))]
    history = zip(times, [answer == "y" for answer in answers], strict=True)
    return str(climb(first, Level.AUTONOMOUS, history, times[-1] + days_later * DAY))


@pytest.mark.parametrize(
    ("level", "answers", "options"),
    [
        ("preview", "yyyy", {}),
        ("reversible", "yyyyy", {}),
        ("preview", "yyyyy", {"days_apart": 5}),  # they have faded
        ("preview", "yyyyy", {"days_later": 31}),  # what was earned has lapsed
        ("preview", "n" + "y" * 20, {}),  # a rejection blocks promotion
        ("reversible", "n" + "y" * 70, {"days_apart": 0.5}),  # but not for ever
        ("reversible", "y" * 100, {}),
        ("preview", "nnyn", {}),
        ("suggest", "nnn", {}),
        ("suggest", "n" * 20, {}),
        ("reversible", "n", {"first": Level.AUTONOMOUS}),
    ],
)
def test_levels_are_earned_and_lost(level, answers, options):
    assert after(answers, **options) == level


@given(st.sampled_from(Level), st.lists(st.tuples(st.floats(0, 100 * DAY), st.booleans())))
def test_no_history_lifts_a_level_above_what_the_user_set(chosen, answers):
    assert climb(chosen, chosen, answers, 50 * DAY) <= chosen


@pytest.mark.parametrize("seed", range(3))
def test_random_use_breaks_no_consent_and_loses_no_tab(tmp_path, seed):
    found = misuse.at_random(tmp_path, seed)
    assert (found.violations, found.changes > 0) == ([], True)


def test_that_check_notices_an_executor_that_ignores_consent(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("cortex.focus.act.executor.required_consent_level", lambda *_: Level.OBSERVE)
    assert any(misuse.at_random(tmp_path_factory.mktemp("focus"), seed).violations for seed in range(3))


def test_each_level_changes_what_the_card_does(desk, browser):
    seen = {}
    for level in Level:
        desk.records.consent.set("group_tabs", level)
        card = desk.propose(FOLD)
        offers = [(offer["required_consent_level"], offer["previewed"]) for offer in card["offers"]] if card else None
        unasked = bool(browser.tabs[1].group)
        if card and not unasked:
            desk.press("accept", card)
        seen[str(level)] = offers, unasked, bool(browser.tabs[1].group)
        while desk.records.undo:
            desk.press("undo")
    assert seen == {
        "observe": (None, False, False),
        "suggest": ([], False, False),
        "preview": ([(2, True)], False, True),
        "reversible": ([(3, False)], False, True),
        "autonomous": ([], True, True),
    }


def test_consent_that_is_withdrawn_while_the_card_shows_holds(desk, browser):
    card = desk.propose(FOLD, CloseTabs(tabs=["6"], why="duplicate"))
    desk.records.consent.set("close_tabs", Level.SUGGEST)
    assert desk.press("accept", card)["text"] == "Grouped 2 tabs in “Later”."
    assert len(browser.tabs) == 6


def test_what_was_only_suggested_is_not_done_because_consent_has_since_grown(desk, browser):
    desk.records.consent.set("group_tabs", Level.SUGGEST)
    card = desk.propose(FOLD)
    desk.records.consent.set("group_tabs", Level.AUTONOMOUS)
    desk.records.consent.set("close_tabs", Level.OBSERVE)
    assert desk.propose(CloseTabs(tabs=["6"], why="duplicate")) == card  # a plan that comes to nothing leaves it up
    assert (desk.press("accept", card), browser.tabs[1].group) == (None, None)


def test_undoing_the_fifth_approval_takes_back_its_promotion(desk, browser):
    for number in range(5):
        browser.tabs = [tab.model_copy(update={"group": None}) for tab in browser.tabs]
        card = desk.press("accept", desk.propose(FOLD))
        assert desk.records.consent.levels(desk.now)["group_tabs"] == Level.PREVIEW + (number == 4)
    desk.press("undo", card)
    assert desk.records.consent.levels(desk.now)["group_tabs"] == Level.PREVIEW
