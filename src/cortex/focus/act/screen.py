"""Keeps each browser showing the right card, and falls back on the desktop's notifications."""

from concurrent.futures import Future
from dataclasses import asdict, replace
from typing import Any

from cortex.focus.act.browser import Browser, Browsers
from cortex.focus.act.cards import Card
from cortex.focus.act.notify import notify


class Screen:
    def __init__(self, browsers: Browsers, simulated: bool) -> None:
        self._browsers, self.simulated = browsers, simulated
        self._host: Browser | None = None
        self._toolbars: dict[Browser, Card] = {}
        self._notified: str | None = None
        self.showing: str | None = None  # the card's id
        self.drawn: Future[Any] | None = None  # settles when the browser has drawn it

    def show(self, card: Card | None, preferred: Browser | None) -> dict[str, Any] | None:
        """Send what has changed, and return the card as JSON."""
        document = asdict(replace(card, simulated=self.simulated)) if card else None
        host = self._browsers.current(preferred.profile if preferred else None) if card else None
        if (card.id if card else None, host) != (self.showing, self._host):
            if self._host and self._host is not host:
                self._host.tell("show", card=None)
            self.showing, self._host = card.id if card else None, host
            self.drawn = host.tell("show", card=document) if host else None
        if card and card.buttons and card.id != self._notified:
            self._notified = card.id
            if not (self.simulated or (host and host.view.focused)):
                where = "The card is in your browser." if host else "Answer with: cortex focus answer"
                notify(card.title, "\n".join([card.text, *card.steps, *(each.label for each in card.offers), where]))
        return document

    def set_toolbar(self, card: Card) -> None:
        browsers = self._browsers.all
        for browser in browsers:
            if self._toolbars.get(browser) != card:
                browser.tell("set_toolbar", card=asdict(replace(card, simulated=self.simulated)))
        self._toolbars = dict.fromkeys(browsers, card)
