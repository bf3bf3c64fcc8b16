"""Where actions run, and so where consent is checked. Nothing else in Cortex asks the browser to change anything."""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime

from cortex.errors import InputError
from cortex.focus.act.browser import Browser, BrowserError, Browsers, OpenTab
from cortex.focus.act.consent import Consent, Level
from cortex.focus.act.proposal import Deed, Hold, OnTabs, Proposal, for_plans, required_consent_level
from cortex.focus.act.undo import Change, Snapshot, UndoStack
from cortex.focus.plan import BookmarkTabs, CloseTabs, GroupTabs

_PAST = {"group_tabs": "Grouped", "bookmark_tabs": "Bookmarked", "close_tabs": "Closed"}


@dataclass
class Outcome:
    done: list[Deed] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    left_alone: int = 0  # tabs that were in use, or had changed since the preview
    problem: str | None = None


class Executor:
    def __init__(self, consent: Consent, stack: UndoStack, browsers: Browsers) -> None:
        self._consent, self._stack, self._browsers = consent, stack, browsers

    def run(
        self,
        now: float,
        proposal: Proposal,
        offered_at: Mapping[str, Level],
        clicked: bool,
        spared: Set[int] = frozenset(),
    ) -> Outcome:
        """`offered_at` has the levels by which the card was drawn. They are read afresh here, and the lower counts."""
        levels, outcome, tidy = self._consent.levels(now), Outcome(), None
        try:
            for deed in proposal.deeds:
                required = required_consent_level(deed, offered_at[deed.kind], clicked)
                level = min(levels[deed.kind], offered_at[deed.kind])
                if level < required:
                    continue
                consent = {"required_consent_level": int(required), "consent_level": int(level)}
                if isinstance(deed, OnTabs):
                    tidy = tidy or _Tidy(now, proposal, self._browser_of(proposal), self._stack)
                    outcome.changes = tidy.snapshot.changes
                    wanted = [tab for tab in proposal.tabs_of(deed) if tab.id not in spared]
                    changed = tidy.change(deed, wanted, consent)
                    outcome.left_alone += len(wanted) - changed
                    if not changed:
                        continue
                elif isinstance(deed, Hold):
                    self._browser_of(proposal).ask(deed.kind, tab=deed.tab, seconds=deed.seconds, **consent)
                outcome.done.append(deed)
        except BrowserError as error:
            outcome.problem = str(error)
        return outcome

    def release(self, proposal: Proposal) -> None:
        """End its holds early. To give something back takes no consent."""
        for deed in proposal.deeds:
            if isinstance(deed, Hold) and (browser := proposal.browser) and browser in self._browsers.all:
                browser.tell(deed.kind, tab=deed.tab, seconds=0)

    def undo(self, card: str | None = None) -> Snapshot:
        """Take back the latest change, which must be this card's if one is named."""
        latest = self._stack.latest()
        if not latest or card not in (None, latest.card):
            raise InputError("There is nothing to undo.")
        if (browser := self._browsers.current(latest.profile)) is None:
            raise BrowserError("No browser is connected. Open the one with the Cortex extension, then undo again.")
        browser.ask("restore_tabs", **latest.way_back(browser.look(), browser.run))
        self._stack.drop(latest)
        return latest

    def _browser_of(self, proposal: Proposal) -> Browser:
        for browser in self._browsers.all:
            if proposal.browser and browser.run == proposal.browser.run:
                return browser
        raise BrowserError("The browser has closed since this was offered.")


class _Tidy:
    """One card's changes to tabs, which are undone together."""

    def __init__(self, now: float, proposal: Proposal, browser: Browser, stack: UndoStack) -> None:
        self._browser, self._stack, self._previewed = browser, stack, proposal.view.tabs
        self._tabs = {tab.id: tab for tab in browser.look().tabs}
        named = {tab.url for deed in proposal.deeds for tab in proposal.tabs_of(deed)}
        self.snapshot = Snapshot(
            card=proposal.id,
            t=now,
            decision_id=proposal.decision.decision_id if proposal.decision else None,
            profile=browser.profile,
            run=browser.run,
            copies=Counter(tab.url for tab in self._tabs.values() if tab.url in named),
        )

    def change(self, deed: OnTabs, previewed: list[OpenTab], consent: dict[str, int]) -> int:
        """Touch those of the tabs that still may be, and say how many that was."""
        snapshot = self.snapshot
        current = [tab for seen in previewed if (tab := self._tabs.get(seen.id)) and tab.url == seen.url != ""]
        bookmarked = {tab.id for change in snapshot.changes if change.kind == "bookmark_tabs" for tab in change.tabs}
        last_copies = self._last_copies(deed) if isinstance(deed, CloseTabs) and deed.why == "duplicate" else set()
        if not (tabs := [tab for tab in current if _may_touch(deed, tab, bookmarked) and tab.url not in last_copies]):
            return 0
        title = "" if isinstance(deed, CloseTabs) else deed.name
        if isinstance(deed, BookmarkTabs):  # undo finds the folder by its title, which none of the user's may have
            title += f" ({datetime.fromtimestamp(snapshot.t):%Y-%m-%d %H:%M:%S})"
        snapshot.changes.append(_described(deed, title, tabs))
        self._stack.save(snapshot)
        touched = self._browser.ask(
            deed.kind,
            tabs=[tab.model_dump(include={"id", "url", "title"}) for tab in tabs],
            title=title,
            collapsed=isinstance(deed, GroupTabs) and deed.collapsed,
            **consent,
        )
        if len(really := [tab for tab in tabs if tab.id in touched]) < len(tabs):
            snapshot.changes[-1:] = [_described(deed, title, really)] if really else []
            self._stack.save(snapshot)
        return len(really)

    def _last_copies(self, deed: CloseTabs) -> set[str]:
        """The addresses of the tabs that were to stay, and that the user has since closed or left."""
        going = set(deed.tabs)
        were = {tab.url for tab in self._previewed if str(tab.id) not in going}
        return were - {tab.url for tab in self._tabs.values() if str(tab.id) not in going}


def _may_touch(deed: OnTabs, tab: OpenTab, bookmarked: Set[int]) -> bool:
    if not isinstance(deed, CloseTabs):
        return isinstance(deed, BookmarkTabs) or for_plans(tab).movable
    return for_plans(tab).closable and (tab.id in bookmarked or deed.why != "bookmarked")


def _described(deed: OnTabs, title: str, tabs: list[OpenTab]) -> Change:
    label = f"{_PAST[deed.kind]} {len(tabs)} tab{'s' * (len(tabs) != 1)}"
    return Change(kind=deed.kind, label=f"{label} in “{title}”" if title else label, title=title, tabs=tabs)
