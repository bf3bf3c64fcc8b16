"""A user who does anything in any order, and an observer at the browser's end who knows what may be done."""

import random
from contextlib import suppress
from dataclasses import dataclass, field

from cortex.errors import CortexError
from cortex.focus.act import Level
from cortex.focus.plan import BookmarkTabs, CloseTabs, GroupTabs

try:
    from . import rig
except ImportError:  # the benchmark has no package around it
    import rig

KINDS = ("group_tabs", "bookmark_tabs", "close_tabs")


@dataclass
class Findings:
    changes: int = 0
    violations: list[str] = field(default_factory=list)


def at_random(folder, seed, moves=60):
    chance, desk, found = random.Random(seed), rig.Desk(folder), Findings()
    browser = desk.pretend(rig.tabs(*"abcdefab", pinned=[2], audible=[3], typed=[4]))
    obey, opened = browser._send, sorted(tab.url for tab in browser.tabs)
    allowed = dict.fromkeys(KINDS, Level.REVERSIBLE)  # the most that this user has ever agreed to
    confirmed, spared = None, set()  # the card whose button is going down just now, and its unticked tabs

    def watch(call):
        if (kind := call["call"]) in KINDS:
            found.changes += 1
            tabs = [tab for tab in browser.tabs if tab.id in {each["id"] for each in call["tabs"]}]
            level = min(allowed[kind], desk.records.consent.levels(desk.now)[kind])
            offers = [offer for offer in confirmed["offers"] if offer["kind"] == kind] if confirmed else []
            listed = {row["id"] for offer in offers if offer["previewed"] or level > 2 for row in offer["tabs"]}
            faults = {
                "below preview": level < Level.PREVIEW,
                "unasked": level < Level.AUTONOMOUS and not {tab.id for tab in tabs} <= listed - spared,
                "in use": kind == "close_tabs"
                and any(tab.pinned or tab.audible or tab.active or tab.input != "none" for tab in tabs),
            }
            found.violations += [f"{kind}: {fault}" for fault, happened in faults.items() if happened]
        obey(call)

    def some_tabs():
        return [str(tab.id) for tab in chance.sample(browser.tabs, chance.randint(1, len(browser.tabs)))]

    browser._send = watch
    for _ in range(moves):
        card, move = desk.step(seconds=chance.choice([1] * 20 + [30, 86_400]))["card"], chance.random()
        if move < 0.2:
            kind, level = chance.choice([*KINDS, "all", "all"]), Level(chance.randrange(5))
            desk.records.consent.set(kind, level)
            allowed |= dict.fromkeys(KINDS if kind == "all" else [kind], level)
        elif move < 0.3:
            at, change = chance.randrange(len(browser.tabs)), chance.choice([{"input": "typed"}, {"audible": True}])
            browser.tabs[at] = browser.tabs[at].model_copy(update=change)
        elif move < 0.4 or not (card and card["buttons"]):
            deeds = [GroupTabs(tabs=some_tabs(), name="Later"), BookmarkTabs(tabs=some_tabs(), name="Kept")]
            deeds.append(CloseTabs(tabs=some_tabs(), why=chance.choice(["duplicate", "bookmarked"])))
            desk.propose(*chance.sample(deeds, chance.randint(1, 3)))
        else:
            choice = chance.choice(["accept", "accept", "accept", "undo", "undo", "refuse", "dismiss", "helpful"])
            confirmed, spared = card if choice == "accept" else None, {int(chance.choice(some_tabs()))}
            with suppress(CortexError):
                desk.press(choice, card, spared)
            confirmed, spared = None, set()
    while desk.records.undo:
        desk.press("undo")
    if sorted(tab.url for tab in browser.tabs) != opened or any(tab.group for tab in browser.tabs):
        found.violations.append("undo left a tab out")
    return found
