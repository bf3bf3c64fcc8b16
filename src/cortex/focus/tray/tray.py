"""Turns a session's status into the tray's look, and hands that to this system's tray when it changes."""

import sys
from collections.abc import Callable

from cortex.focus.act import Card, choices_unseen
from cortex.focus.appearance import STATES
from cortex.focus.control import Status
from cortex.focus.tray.look import Item, Look

if sys.platform == "linux":
    from cortex.focus.tray.status_notifier import Icon
else:
    from cortex.focus.tray.helper import Icon


class Tray:
    def __init__(self, chosen: Callable[[str, str], None]) -> None:
        """`chosen` gets a card's id, which may be empty, and a choice. It is called from other threads."""
        self._icon = Icon(lambda item: chosen(item.card, item.choice))
        self._look: Look | None = None

    def show(self, status: Status, card: Card | None, toolbar: Card) -> None:
        if (look := _look_of(status, card, toolbar)) != self._look:
            self._look = look
            self._icon.show(look)

    def close(self) -> None:
        self._icon.close()


def _look_of(status: Status, card: Card | None, toolbar: Card) -> Look:
    state, colour = ("Paused", STATES["unknown"].colour) if status["paused"] else STATES[status["state"]]
    title = f"{state}, camera {'on' if status['camera_on'] else 'off'}"
    menu = [Item(title)]
    standing = [button for button in toolbar.buttons + toolbar.links if status["browser"] or button.choice != "tidy"]
    if card:
        menu.append(Item(card.title))
        menu += [
            Item(button.label, button.choice, card.id) for button in choices_unseen(card) if button not in standing
        ]
    menu += [Item(button.label, button.choice) for button in standing]
    return Look(f"Cortex focus: {title}", colour, status["camera_on"], status["paused"], (*menu, Item("Quit", "stop")))
