"""What is put to the user: a plan's actions or LeetCode mode's, and the tabs as they were when it was made."""

import uuid
from dataclasses import dataclass, field
from typing import Literal

from cortex.focus.act.browser import Browser, OpenTab, View
from cortex.focus.act.consent import Level
from cortex.focus.plan import Action, BookmarkTabs, Break, Breathing, CloseTabs, GroupTabs, NextStep, Tab, Timer
from cortex.focus.policy import Decision


@dataclass(frozen=True)
class Advice:
    kind: Literal["restate_problem", "hint", "guard_submit"]
    label: str


@dataclass(frozen=True)
class Hold:
    kind: Literal["lock_editor", "guard_submit"]
    label: str
    tab: int
    seconds: int


Deed = Action | Advice | Hold
Words = NextStep | Advice
OnTabs = GroupTabs | BookmarkTabs | CloseTabs
Timed = Breathing | Break | Timer | Hold


def for_plans(tab: OpenTab) -> Tab:
    return Tab(
        **tab.model_dump(include={"id", "window", "url", "title", "active", "pinned", "audible"}),
        typed=tab.input != "none",
        grouped=tab.group is not None,
        last_used=tab.last_used or None,
    )


def required_consent_level(deed: Deed, offered_at: Level, clicked: bool) -> Level:
    """The less the user is asked, the more consent it takes. Below `preview`, nothing is done for them."""
    if isinstance(deed, Words):
        return Level.SUGGEST
    return max(Level.PREVIEW, min(offered_at, Level.REVERSIBLE)) if clicked else Level.AUTONOMOUS


@dataclass(frozen=True)
class Proposal:
    title: str
    text: str
    deeds: tuple[Deed, ...]
    decision: Decision | None = None  # None in LeetCode mode and on demand, where the policy does not choose
    browser: Browser | None = None
    view: View = field(default_factory=View)
    sequel: "Proposal | None" = None  # the next rung of the hint ladder
    requested: bool = False  # whether the user asked for it
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def tabs_of(self, deed: Deed) -> list[OpenTab]:
        wanted = set(deed.tabs) if isinstance(deed, OnTabs) else set()
        return [tab for tab in self.view.tabs if str(tab.id) in wanted]
