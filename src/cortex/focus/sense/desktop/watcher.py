"""Watches the desktop from background threads, so that no frame waits for it."""

import math
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeVar

from cortex.focus.sense.activity import InputEvent, Kind

if sys.platform == "win32":
    from cortex.focus.sense.desktop import windows as system
elif sys.platform == "darwin":
    from cortex.focus.sense.desktop import macos as system
else:
    from cortex.focus.sense.desktop import linux as system

T = TypeVar("T")

_WINDOW_SECONDS = 0.5
_PRIVACY_SECONDS = 1
_SELDOM_SECONDS = 30  # for a question whose changes the system announces
_UNANSWERED_SECONDS = 10


class Desktop:
    """Listens for the length of a `with` block. What the system does not say is None."""

    def __init__(self, clock: Callable[[], float], *, reads_input: bool = True) -> None:
        self._clock, self._reads_input = clock, reads_input
        self._events: deque[InputEvent] = deque(maxlen=50_000)
        self._listeners: list[Any] = []
        self._pointer: tuple[float, float] | None = None
        self._window: int | None = None
        self._closing = threading.Event()
        self._changes: Any = None
        self._privacy_changed = threading.Event()
        self._asked_at = dict.fromkeys(("locked", "in_call"), -math.inf)
        self._input_problem = system.input_problem()
        self.application = ""  # the one in front
        self.locked: bool | None = None
        self.in_call: bool | None = None
        self.full_screen: bool | None = None

    def __enter__(self) -> Self:
        if self._reads_input and self._input_problem is None:
            self._listen()
        if sys.platform == "linux":
            from cortex.focus.sense.desktop.linux_changes import Changes

            self._changes = Changes(self._privacy_changed.set)
        self._check_privacy()  # before the camera is first opened
        threading.Thread(target=self._poll, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._changes:
            self._changes.close()
        for listener in self._listeners:
            _ask(listener.stop)

    @property
    def input_problem(self) -> str | None:
        if not all(listener.is_alive() for listener in self._listeners):
            return "The system stopped passing on the keyboard and mouse, so input is not read."
        return self._input_problem

    @property
    def sees_windows(self) -> bool:
        return self._window is not None

    def events(self) -> list[InputEvent]:
        """Those since the last call."""
        return [self._events.popleft() for _ in range(len(self._events))]

    def _listen(self) -> None:
        try:
            from pynput import keyboard, mouse  # importing it connects to the display
        except ImportError:
            self._input_problem = "The display refuses the connection, so input is not read."
            return
        corrections = (keyboard.Key.backspace, keyboard.Key.delete)
        self._listeners = [
            # This line is the only one that sees a key.
            keyboard.Listener(on_press=lambda key: self._record("correction" if key in corrections else "key")),
            mouse.Listener(
                on_move=self._moved,
                on_click=lambda x, y, button, pressed: self._record("click") if pressed else None,
                on_scroll=lambda x, y, dx, dy: self._record("scroll_back" if dy > 0 else "scroll"),
            ),
        ]
        for listener in self._listeners:
            listener.start()

    def _record(self, kind: Kind, dx: float = 0, dy: float = 0) -> None:
        if not self.locked:  # not even the rhythm of a password
            self._events.append(InputEvent(self._clock(), kind, dx, dy))

    def _moved(self, x: float, y: float) -> None:
        last_x, last_y = self._pointer or (x, y)
        self._pointer = x, y
        self._record("move", x - last_x, y - last_y)

    def _poll(self) -> None:
        while True:
            if self.input_problem is None and (window := _ask(system.front_window)):
                if window != self._window:
                    if self._window is not None:
                        self._record("switch")
                    application = _ask(partial(system.application, window))
                    self._window, self.application = window, application or ""
                self.full_screen = _ask(partial(system.full_screen, window))
            if self._closing.wait(_WINDOW_SECONDS):
                return
            self._check_privacy()

    def _check_privacy(self) -> None:
        now, changed = time.monotonic(), self._privacy_changed.is_set()
        self._privacy_changed.clear()
        heard = self._changes.heard if self._changes else {}
        for name, question in (("locked", system.screen_locked), ("in_call", system.microphone_in_use)):
            wait = _PRIVACY_SECONDS if getattr(self, name) is not None else _UNANSWERED_SECONDS
            if changed or now - self._asked_at[name] >= (_SELDOM_SECONDS if heard.get(name) else wait):
                self._asked_at[name] = now
                setattr(self, name, _ask(question))


def _ask(question: Callable[[], T]) -> T | None:
    """Each system fails in its own ways, and every one of them means the same: it cannot tell."""
    try:
        return question()
    except Exception:
        return None
