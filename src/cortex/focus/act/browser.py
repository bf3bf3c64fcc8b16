"""A paired browser as Python sees it: its tabs, what it can say, and calls that it answers."""

import itertools
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from cortex.errors import CortexError

_PATIENCE_SECONDS = 10
Short = Annotated[str, Field(max_length=300)]


class BrowserError(CortexError):
    """The browser has gone, is silent or has refused."""


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class OpenTab(Message):
    id: int  # means nothing once the browser has quit
    window: int = 1
    index: int = 0
    url: Annotated[str, Field(max_length=8000)]
    title: Short = ""
    active: bool = False
    pinned: bool = False
    audible: bool = False
    group: Short | None = None  # its title
    input: Literal["none", "typed", "unknown"] = "unknown"
    last_used: float = 0


class View(Message):
    type: Literal["workspace"] = "workspace"
    tabs: Annotated[tuple[OpenTab, ...], Field(max_length=2000)] = ()
    window: int | None = None  # the one last used
    focused: bool = False  # whether that is in front of other programs
    full_screen: bool = False

    @property
    def front(self) -> OpenTab | None:
        return next((tab for tab in self.tabs if tab.active and tab.window == self.window), None)


class Reply(Message):
    type: Literal["reply"]
    id: int
    result: Any = None
    error: Short | None = None


class Answer(Message):
    """A press of a card's button, or a request for help."""

    type: Literal["answer"] = "answer"
    card: Short = ""
    choice: Short
    spared: Annotated[frozenset[int], Field(max_length=2000)] = frozenset()  # the tabs that the user unticked
    minutes: Annotated[int, Field(ge=1, le=60)] | None = None  # of a break or a work block


class Typing(Message):
    type: Literal["typing"]


class ProblemEvent(Message):
    type: Literal["problem"] = "problem"
    tab: int
    event: Literal["edit", "run", "submit", "held", "verdict"]
    verdict: Short | None = None
    topics: Annotated[tuple[Short, ...], Field(max_length=5)] = ()


class Browser:
    def __init__(self, profile: str, run: str, send: Callable[[dict[str, Any]], None]) -> None:
        self.profile = profile  # the same after a restart
        self.run = run  # not the same after a restart, and nor are the tabs' ids
        self.view = View()
        self.used_at = time.monotonic()
        self._switches: deque[None] = deque(maxlen=100)
        self._send = send
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[Any]] = {}

    def tell(self, call: str, **given: Any) -> Future[Any]:
        """Send a call, and do not wait for it."""
        number, reply = next(self._numbers), Future[Any]()
        self._waiting[number] = reply
        self._send({"id": number, "call": call, **given})
        return reply

    def ask(self, call: str, **given: Any) -> Any:
        try:
            return self.tell(call, **given).result(_PATIENCE_SECONDS)
        except TimeoutError:
            raise BrowserError("The browser does not answer.") from None

    def look(self) -> View:
        """The tabs as they are this instant."""
        self.receive(view := View.model_validate(self.ask("workspace")))
        return view

    def take_switches(self) -> int:
        """How often the user has changed tab since the last call."""
        return len([self._switches.popleft() for _ in range(len(self._switches))])

    def receive(self, message: View | Reply) -> None:
        if isinstance(message, View):
            if _changed_tab(self.view, message):
                self._switches.append(None)
            self.view, self.used_at = message, time.monotonic() if message.focused else self.used_at
        elif (reply := self._waiting.pop(message.id, None)) and message.error is not None:
            reply.set_exception(BrowserError(f"The browser refused: {message.error}"))
        elif reply:
            reply.set_result(message.result)

    def gone(self) -> None:
        while self._waiting:
            self._waiting.popitem()[1].set_exception(BrowserError("The browser has closed."))


def _changed_tab(before: View, after: View) -> bool:
    """A change of window is the desktop's to count, and a tab that was closed was not switched from."""
    left = before.front
    if left is None or not after.focused or before.window != after.window:
        return False
    return any(tab.id == left.id and not tab.active for tab in after.tabs)


class Browsers:
    """Those that are connected. Several browsers and profiles can load the one extension."""

    def __init__(self) -> None:
        self.all: list[Browser] = []

    def current(self, profile: str | None = None) -> Browser | None:
        """The one with this profile if it is there, and otherwise the one last used."""
        return max(self.all, key=lambda browser: (browser.profile == profile, browser.used_at), default=None)
