"""Keeps each browser showing the right card, and falls back on the desktop's notifications."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict, replace
from typing import Any

from cortex.focus.act.browser import Answer, Browser, Browsers
from cortex.focus.act.cards import Card, choices_unseen
from cortex.focus.act.notify import Notifier
from cortex.focus.appearance import duration


class Screen:
    def __init__(self, browsers: Browsers, simulated: bool, answered: Callable[[Answer], None]) -> None:
        self._browsers, self.simulated, self._answered = browsers, simulated, answered
        self.notifier = Notifier()
        self._host: Browser | None = None
        self._toolbars: dict[Browser, Card] = {}
        self._considered: str | None = None  # the last card to have had its chance of a notification
        self._notifying = False
        self.card: Card | None = None
        self.showing: str | None = None  # the card's id
        self.drawn: Future[Any] | None = None  # settles when the browser has drawn it

    def show(self, card: Card | None, preferred: Browser | None) -> dict[str, Any] | None:
        """Send what has changed, and return the card as JSON."""
        self.card = card
        document = asdict(replace(card, simulated=self.simulated)) if card else None
        host = self._browsers.current(preferred.profile if preferred else None) if card else None
        if (card.id if card else None, host) != (self.showing, self._host):
            if self._host and self._host is not host:
                self._host.tell("show", card=None)
            self.showing, self._host = card.id if card else None, host
            self.drawn = host.tell("show", card=document) if host else None
        if self._notifying and self.showing != self._considered:
            self.notifier.clear()
            self._notifying, self._considered = False, None  # a card that only hid is notified again
        if card and card.id != self._considered:
            self._considered = card.id
            if not (self.simulated or (host and host.view.focused)):
                self._notify(card)
        return document

    def _notify(self, card: Card) -> None:
        buttons = choices_unseen(card)
        lines = [card.text, *card.steps, *(offer.label for offer in card.offers)]
        if card.seconds:  # a notification cannot count down
            lines.append(f"This takes {duration(card.seconds)}.")
        if card.buttons and card.buttons[0] not in buttons:
            lines.append("See the tabs and confirm in your browser.")
        self._notifying = True
        self.notifier.show(
            card.title,
            "\n".join(filter(None, lines)),
            buttons,
            lambda choice: self._answered(Answer(card=card.id, choice=choice)),
        )

    def set_toolbar(self, card: Card) -> None:
        browsers = self._browsers.all
        for browser in browsers:
            if self._toolbars.get(browser) != card:
                browser.tell("set_toolbar", card=asdict(replace(card, simulated=self.simulated)))
        self._toolbars = dict.fromkeys(browsers, card)
