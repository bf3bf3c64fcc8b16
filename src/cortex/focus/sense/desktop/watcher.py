"""Watches the desktop from background threads, so that no frame waits for it."""

import math
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from operator import attrgetter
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
_REFUSED = "The display refuses the connection, so input is not read."


class Desktop:
    """Listens for the length of a `with` block. What the system does not say is None."""

    def __init__(self, clock: Callable[[], float], *, reads_input: bool = True) -> None:
        self._clock, self._reads_input = clock, reads_input
        self._events: deque[InputEvent] = deque(maxlen=50_000)
        self._listeners: list[Any] = []
        self._recorder: Any = None  # on Linux, in place of the listeners
        self._was_locked, self._locked_at = False, -math.inf  # the latest time at which it may have been
        self._pointer: tuple[float, float] | None = None
        self._window: int | None = None
        self._closing = threading.Event()
        self._changes: Any = None
        self._privacy_changed = threading.Event()
        self._asked_at = dict.fromkeys(("locked", "in_call", "windows"), -math.inf)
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
        if self._recorder:
            self._recorder.close()
        for listener in self._listeners:
            _ask(listener.stop)

    @property
    def input_problem(self) -> str | None:
        if not (self._recorder.alive if self._recorder else all(listener.is_alive() for listener in self._listeners)):
            return "The system stopped passing on the keyboard and mouse, so input is not read."
        return self._input_problem

    @property
    def sees_windows(self) -> bool:
        return self._window is not None

    def events(self) -> list[InputEvent]:
        """Those since the last call."""
        events = [self._events.popleft() for _ in range(len(self._events))]
        if self._recorder:
            recorded = self._recorder.take(now := self._clock())
            if self.locked or self._was_locked or now < self._locked_at:  # the last, if the clock was set back
                self._locked_at, self._was_locked = now, bool(self.locked)
            # Events come late, and not even the rhythm of a password may be kept.
            events += [event for event in recorded if event.t > self._locked_at and not self.locked]
            events.sort(key=attrgetter("t"))
        return events

    def _listen(self) -> None:
        if sys.platform == "linux":
            from cortex.focus.sense.desktop.linux_input import Recorder

            if (recorder := _ask(Recorder)) is None:
                self._input_problem = _REFUSED
            self._recorder = recorder
        else:
            self._start_listeners()

    def _start_listeners(self) -> None:
        try:
            from pynput import keyboard, mouse  # importing it connects to the display
        except ImportError:
            self._input_problem = _REFUSED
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
            if self._recorder:
                self._recorder.prompt()
            if self.input_problem is None and self._windows_may_have_changed():
                self._check_windows()
            if self._closing.wait(_WINDOW_SECONDS):
                return
            self._check_privacy()

    def _windows_may_have_changed(self) -> bool:
        if sys.platform == "linux" and time.monotonic() - self._asked_at["windows"] < _SELDOM_SECONDS:
            return _ask(system.windows_changed) is not False  # far cheaper than to ask X about the windows
        return True

    def _check_windows(self) -> None:
        if not (window := _ask(system.front_window)):
            self._asked_at["windows"] = -math.inf  # there is none to follow
            return
        if sys.platform == "linux":
            _ask(partial(system.follow, window, self._window))
        # A window that came to the front only now may have left it before it was followed, so look once more.
        self._asked_at["windows"] = time.monotonic() if window == self._window else -math.inf
        if window != self._window:
            if self._window is not None:
                self._record("switch")
            application = _ask(partial(system.application, window))
            self._window, self.application = window, application or ""
        self.full_screen = _ask(partial(system.full_screen, window))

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
