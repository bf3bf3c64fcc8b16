"""Sorts tabs by what they are for, and works out which can be grouped or closed with nothing lost."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from cortex.focus.plan.actions import Action, BookmarkTabs, CloseTabs, GroupTabs
from cortex.focus.plan.context import Context, Tab
from cortex.focus.plan.errors import latest_fault
from cortex.memory import matching_words

_STALE_SECONDS = 3 * 86_400
_LEAST_FOR_A_SITE, _MOST_SITES = 3, 3
_LATER, _FOLDER = "Later", "Set aside by Cortex"
# Words that any goal may hold, and that say nothing of its subject.
_EMPTY_WORDS = re.compile(
    r"\b(?:fix|finish|write|make|get|add|work|read|do|done|start|update|prepare|learn|review|build|ship|debug|"
    r"complete|check|find|new|my|our|up|out|today|tomorrow|before|after|about)(?:s|e?d|ing)?\b",
    re.IGNORECASE,
)
_SITES = {
    "Messages": """mail.google.com outlook.live.com outlook.office.com mail.yahoo.com mail.proton.me slack.com
        discord.com teams.microsoft.com web.whatsapp.com web.telegram.org messenger.com""",
    "Feeds and video": """youtube.com netflix.com twitch.tv tiktok.com reddit.com x.com twitter.com facebook.com
        instagram.com linkedin.com bsky.app pinterest.com news.ycombinator.com""",
}
_CATEGORY = {site: name for name, sites in _SITES.items() for site in sites.split()}


def off_goal(context: Context) -> bool | None:
    """Whether the tab in front has nothing to do with the goal. None if there is no telling."""
    if not _subject(context.goal) or context.front is None:
        return None
    return not relevance(context)(context.front)


def relevance(context: Context) -> Callable[[Tab], bool]:
    """A test of whether a tab bears on the goal or the latest error. With no goal, the tab in front stands for it."""
    fault, front = latest_fault(context), context.front
    subject = _subject(context.goal or (front.title if front else ""))
    return lambda tab: _mentions(f"{subject} {fault.name if fault else ''}", tab.title, tab.url[:300])


def _subject(goal: str) -> str:
    return _EMPTY_WORDS.sub("", goal).strip()


@lru_cache(maxsize=8192)
def _mentions(subject: str, title: str, url: str) -> bool:
    address = re.sub(r"^\w+://(?:www\.)?|\.(?:com|org|net|html?)\b|%[0-9A-F]{2}|[\W_]", " ", url)
    return bool(matching_words(subject, f"{title} {address}"))


def duplicates(context: Context) -> list[Tab]:
    """Copies that can go because another, at exactly the same address, stays."""
    spare: list[Tab] = []
    for copies in _by(lambda tab: tab.url, context.public_tabs).values():
        copies.sort(key=lambda tab: (tab.disposable, -(tab.last_used or 0)))
        spare += [tab for tab in copies[1:] if tab.disposable]
    return spare


def stale(context: Context, seconds: float = _STALE_SECONDS) -> list[Tab]:
    """Tabs that have lain unused for so long, and have nothing to do with the work."""
    relevant = relevance(context)
    unused = (tab for tab in context.public_tabs if tab.last_used and context.now - tab.last_used >= seconds)
    return [tab for tab in unused if tab.disposable and not relevant(tab)]


def closing(context: Context, wanted: Iterable[Tab], unused: Iterable[Tab]) -> list[Action]:
    """Close those of `wanted` that are copies and, after bookmarking them, those that are `unused`."""
    reasons = {tab.id: "bookmarked" for tab in unused} | {tab.id: "duplicate" for tab in duplicates(context)}
    ids = {why: tuple(tab.id for tab in tabs) for why, tabs in _by(lambda tab: reasons.get(tab.id, ""), wanted).items()}
    actions: list[Action] = []
    for why in ("duplicate", "bookmarked"):
        if why == "bookmarked" and why in ids:
            actions.append(BookmarkTabs(tabs=ids[why], name=_FOLDER))
        if why in ids:
            actions.append(CloseTabs(tabs=ids[why], why=why))
    return actions


def closed_by(actions: Iterable[Action]) -> set[str]:
    return {id for action in actions if isinstance(action, CloseTabs) for id in action.tabs}


def grouping(tabs: Iterable[Tab], name: str, collapsed: bool) -> list[Action]:
    """A group cannot span windows, and one that holds the tab in view is not folded."""
    return [
        GroupTabs(
            tabs=tuple(tab.id for tab in together),
            name=name,
            collapsed=collapsed and not any(tab.active for tab in together),
        )
        for together in _by(lambda tab: tab.window, (tab for tab in tabs if tab.movable)).values()
        if len(together) > 1
    ]


def tidy(context: Context) -> list[Action]:
    """Gather the work, fold away the rest by kind or site, and close what will not be missed."""
    closes = closing(context, context.public_tabs, stale(context))
    going = closed_by(closes)
    relevant = relevance(context)
    loose = [tab for tab in context.public_tabs if tab.movable and tab.id not in going]
    actions = grouping(filter(relevant, loose), context.goal or "Now", collapsed=False)
    others = [tab for tab in loose if not (relevant(tab) or tab.active or tab.audible)]
    for tabs in _by(lambda tab: tab.window, others).values():
        kinds = sorted(_by(_kind, tabs).items(), key=lambda kind: -len(kind[1]))
        named = [name for name, alike in kinds if name and len(alike) >= _LEAST_FOR_A_SITE][:_MOST_SITES]
        for name in named:
            actions += grouping((tab for tab in tabs if _kind(tab) == name), name, collapsed=True)
        actions += grouping((tab for tab in tabs if _kind(tab) not in named), _LATER, collapsed=True)
    return actions + closes


def shield(context: Context) -> list[Action]:
    """Fold away messages and feeds, unless they are the work."""
    relevant = relevance(context)
    tempting = (tab for tab in context.public_tabs if _kind(tab) in _SITES and not (relevant(tab) or tab.active))
    return grouping(tempting, "Not now", collapsed=True)


def _kind(tab: Tab) -> str:
    site = tab.site
    return _CATEGORY.get(site) or _CATEGORY.get(site.partition(".")[2]) or site


def _by(key: Callable[[Tab], str], tabs: Iterable[Tab]) -> dict[str, list[Tab]]:
    groups: dict[str, list[Tab]] = {}
    for tab in tabs:
        groups.setdefault(key(tab), []).append(tab)
    return groups
