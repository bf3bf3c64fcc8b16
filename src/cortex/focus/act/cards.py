"""The cards' words and buttons. The extension, the terminal and the web page each draw them, as plain text."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from cortex.focus.act.choices import SNOOZE_MINUTES
from cortex.focus.act.consent import Level
from cortex.focus.act.executor import Outcome
from cortex.focus.act.proposal import Deed, Hold, OnTabs, Proposal, Timed, Words, for_plans, required_consent_level
from cortex.focus.act.undo import Snapshot
from cortex.focus.plan import Break, Breathing, Timer, one_line


@dataclass(frozen=True)
class Button:
    choice: str
    label: str


@dataclass(frozen=True)
class Row:
    id: int
    title: str
    site: str


@dataclass(frozen=True)
class Offer:
    kind: str
    label: str
    required_consent_level: int
    previewed: bool  # whether the tabs are listed without the user's asking
    tabs: tuple[Row, ...]


@dataclass(frozen=True)
class Card:
    id: str
    title: str
    text: str = ""
    steps: tuple[str, ...] = ()
    offers: tuple[Offer, ...] = ()
    seconds: float | None = None  # left on its countdown
    breathing: tuple[int, ...] | None = None
    buttons: tuple[Button, ...] = ()  # the first is the main one
    links: tuple[Button, ...] = ()
    simulated: bool = False


_SNOOZE, _PAUSE = Button("snooze", f"Snooze {SNOOZE_MINUTES} minutes"), Button("pause", "Pause focus")
REQUESTS = (
    Button("tidy", "Tidy tabs"),
    Button("breathe", "Breathe"),
    Button("break", "Take a break"),
    Button("block", "Start a work block"),
)
_UNDO = Button("undo", "Undo")
_RATINGS = Button("helpful", "That helped"), Button("unhelpful", "That did not help")


def offer(proposal: Proposal, levels: Mapping[str, Level]) -> Card:
    """What focus may do is offered. What it may only suggest is listed for the user to do."""
    offered = [deed for deed in proposal.deeds if not isinstance(deed, Words) and levels[deed.kind] >= Level.PREVIEW]
    accept = "Got it" if not offered else "Tidy up" if isinstance(offered[0], OnTabs) else "Start"
    second = Button("more", "Another hint") if proposal.sequel else Button("refuse", "No thanks")
    return Card(
        f"{proposal.id} offer",
        proposal.title,
        proposal.text,
        steps=tuple(deed.label for deed in proposal.deeds if deed not in offered),
        offers=tuple(_offer(proposal, deed, levels[deed.kind]) for deed in offered),
        buttons=(Button("accept", accept), second),
        links=(_SNOOZE, _PAUSE),
    )


def _offer(proposal: Proposal, deed: Deed, level: Level) -> Offer:
    rows = (Row(tab.id, one_line(tab.title or tab.url, 120), for_plans(tab).site) for tab in proposal.tabs_of(deed))
    required = required_consent_level(deed, level, clicked=True)
    return Offer(deed.kind, deed.label, int(required), required == Level.PREVIEW, tuple(rows))


def countdown(proposal: Proposal, deed: Timed, outcome: Outcome) -> Card:
    if isinstance(deed, Breathing):
        seconds = sum(deed.pattern) * deed.cycles
        text = "Breathe in for {} seconds, hold for {}, out for {}, and hold for {}.".format(*deed.pattern)
    elif isinstance(deed, Hold):
        seconds, text = deed.seconds, "The editor rests for a moment. Your code is as you left it."
    else:
        seconds, text = 60 * deed.minutes, deed.text
    end = "Unlock now" if isinstance(deed, Hold) else "I'm back" if isinstance(deed, Break) else "Finish"
    return Card(
        f"{proposal.id} countdown",
        proposal.title,
        " ".join([text, *(f"{change.label}." for change in outcome.changes)]),
        steps=tuple(each.label for each in proposal.deeds if isinstance(each, Words)),
        seconds=seconds,
        breathing=deed.pattern if isinstance(deed, Breathing) else None,
        buttons=(Button("finish", end), *[_UNDO] * bool(outcome.changes)),
    )


def result(proposal: Proposal, outcome: Outcome) -> Card:
    sentences = [f"{change.label}." for change in outcome.changes]
    if outcome.left_alone:
        sentences.append(f"Left {outcome.left_alone} alone: in use, or changed since you saw the list.")
    if outcome.problem:
        sentences.append(outcome.problem)
    if not outcome.changes:
        return notice("Nothing was changed", " ".join(sentences))
    return Card(f"{proposal.id} result", "Tidied", " ".join(sentences), buttons=(_UNDO,), links=_RATINGS)


def finished(proposal: Proposal) -> Card:
    if proposal.requested:  # a rating would teach the policy nothing
        is_work = isinstance(proposal.deeds[0], Timer)
        buttons = (REQUESTS[2], Button("finish", "Not now")) if is_work else (Button("finish", "Back to work"),)
        what = "work block" if is_work else "break" if isinstance(proposal.deeds[0], Break) else "breathing exercise"
        return Card(f"{proposal.id} end", "Time is up", f"Your {what} is over.", buttons=buttons)
    return Card(f"{proposal.id} rating", "How was that?", "Your answer shapes what is offered next.", buttons=_RATINGS)


def choices_unseen(card: Card) -> tuple[Button, ...]:
    """Its buttons for a place that cannot list tabs. What needs a preview cannot be accepted from there."""
    needs_preview = any(offer.previewed and offer.tabs for offer in card.offers)
    return tuple(button for button in card.buttons + card.links if not (needs_preview and button.choice == "accept"))


def notice(title: str, text: str) -> Card:
    return Card(f"notice {time.monotonic_ns()}", title, text)


def toolbar(paused: bool, snoozed_until: float | None, goal: str, undoable: Snapshot | None) -> Card:
    """What the extension's button shows between cards."""
    title, buttons = "Focus is on", [_SNOOZE, _PAUSE]
    if paused:
        title, buttons = "Focus is paused", [Button("resume", "Resume")]
    elif snoozed_until:
        title = f"No cards until {time.strftime('%H:%M', time.localtime(snoozed_until))}"
        buttons = [Button("wake", "End the snooze"), _PAUSE]
    links: tuple[Button, ...] = (Button("undo", f"Undo: {undoable.changes[0].label}"),) if undoable else ()
    links += () if paused else REQUESTS
    return Card("", title, goal and f"Your goal: {goal}", buttons=tuple(buttons), links=links)
