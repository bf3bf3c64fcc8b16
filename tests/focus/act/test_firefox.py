"""The real extension in real Firefox. It is slow to start, so one test goes through all that differs from Chromium."""

from cortex.focus.plan import BookmarkTabs, CloseTabs, GroupTabs

from .. import rig
from ..firefox import firefox

BODIES = {"draft": "<p contenteditable>Half a letter</p>", "front": "<div class='monaco-editor'></div>"}


def test_tabs_are_tidied_from_a_card_and_brought_back(desk, tmp_path):
    with desk.coach.running(), rig.serving(BODIES) as at, firefox(desk.records.folder, tmp_path / "profile") as fox:
        rig.eventually(lambda: desk.step()["browser"])
        fox.open(*map(at, ["front", "one", "two", "idle", "draft"]))
        browser = desk.coach.browsers.current()

        def layout():
            return [(tab.url, tab.group) for tab in browser.look().tabs]

        before, (front, *others) = layout(), (str(tab.id) for tab in browser.view.tabs)
        desk.propose(
            GroupTabs(tabs=others[:2], name="Later"),
            BookmarkTabs(tabs=others[2:], name="Kept"),
            CloseTabs(tabs=others[2:], why="bookmarked"),
        )
        fox.click(fox.card(), "button.main:enabled")
        rig.eventually(lambda: desk.step(seconds=0)["card"]["title"] == "Tidied")
        assert layout() == [(at("front"), None), (at("one"), "Later"), (at("two"), "Later"), (at("draft"), None)]
        desk.press("undo")
        rig.eventually(lambda: layout() == before)

        browser.ask("lock_editor", tab=int(front), seconds=60)
        assert fox.run(fox.pages()[at("front")], "document.querySelector('.monaco-editor').inert") is True
