from contextlib import suppress

import pytest

from cortex.errors import CortexError
from cortex.focus.act import OpenTab
from cortex.focus.plan import BookmarkTabs, CloseTabs, GroupTabs

from .. import rig

TIDY = GroupTabs(tabs=["3", "4"], name="Later"), CloseTabs(tabs=["5", "6"], why="duplicate")


def layout(browser):
    return [(tab.url, tab.group) for tab in browser.tabs]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("took_effect", [False, True])
@pytest.mark.parametrize("call", ["group", "close", "restore"])
def test_undo_works_wherever_the_daemon_died(desk, browser, call, took_effect):
    before, obey = layout(browser), browser._send

    def dying(message):
        if message["call"] != f"{call}_tabs" or took_effect:
            obey(message)
        if message["call"] == f"{call}_tabs":
            raise Killed

    browser._send = dying
    with pytest.raises(Killed):
        desk.press("undo", desk.press("accept", desk.propose(*TIDY)))
    successor = rig.Desk(desk.records.folder)
    browser = successor.pretend(browser.tabs)
    successor.press("undo")
    assert (layout(browser), len(successor.records.undo)) == (before, 0)


@pytest.mark.parametrize("session_restored", [True, False])
def test_undo_goes_by_address_once_the_browser_has_restarted(desk, browser, session_restored):
    before = layout(browser)
    desk.press("accept", desk.propose(*TIDY))
    kept = browser.tabs if session_restored else browser.tabs[:2]
    # The old ids now belong to other tabs.
    browser = desk.pretend([tab.model_copy(update={"id": 7 - tab.id}) for tab in kept], run="second")
    desk.press("undo")
    assert layout(browser) == before


def test_undo_leaves_what_the_user_has_done_since(desk, browser):
    desk.press("accept", desk.propose(*TIDY))
    login, news, soup, _ = browser.tabs
    browser.tabs = [login, news, soup.model_copy(update={"group": "Mine"}), OpenTab(id=9, url="https://new.example/")]
    desk.press("undo")
    sites = [(url[8:-9], group) for url, group in layout(browser)]
    assert sites == [("login", None), ("news", None), ("soup", "Mine"), ("new", None), ("trains", None), ("news", None)]


def test_without_a_browser_the_change_stays_on_the_stack(desk, browser):
    desk.press("accept", desk.propose(*TIDY))
    desk.coach.browsers.all = []
    with pytest.raises(CortexError, match="No browser is connected"):
        desk.press("undo")
    assert len(desk.records.undo) == 1


def test_a_card_from_before_a_restart_touches_nothing(desk, browser):
    card = desk.propose(*TIDY)
    browser = desk.pretend(before := browser.tabs, run="second")
    assert desk.press("accept", card)["title"] == "Nothing was changed"
    assert browser.tabs == before


def test_a_tab_that_has_moved_on_or_was_unticked_is_not_closed(desk, browser):
    card = desk.propose(CloseTabs(tabs=["4", "5", "6"], why="duplicate"))
    browser.tabs[4] = browser.tabs[4].model_copy(update={"url": "https://tickets.example/"})
    assert desk.press("accept", card, spared=[4])["text"].startswith("Closed 1 tab. Left 1 alone")
    assert [tab.id for tab in browser.tabs] == [1, 2, 3, 4, 5]


def test_a_duplicate_that_has_become_the_last_copy_is_not_closed(desk, browser):
    card = desk.propose(CloseTabs(tabs=["6"], why="duplicate"))
    del browser.tabs[1]
    assert desk.press("accept", card)["title"] == "Nothing was changed"
    assert [tab.id for tab in browser.tabs] == [1, 3, 4, 5, 6]


def test_a_tab_is_closed_as_bookmarked_only_if_it_was(desk, browser):
    card = desk.propose(BookmarkTabs(tabs=["4"], name="Kept"), CloseTabs(tabs=["4", "5"], why="bookmarked"))
    desk.press("accept", card)
    assert [tab.id for tab in browser.tabs] == [1, 2, 3, 5, 6]


def test_a_second_click_does_nothing(desk, browser):
    first = desk.press("accept", desk.propose(TIDY[0]))
    second = desk.press("accept", desk.propose(TIDY[1]))
    for card in (second, second, first):
        with suppress(CortexError):
            desk.press("undo", card)
    assert len(desk.records.undo) == 1
