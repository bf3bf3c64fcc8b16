"""Asks a Linux desktop. Each answer is None where it cannot be had."""

import os
import subprocess
from functools import cache
from pathlib import Path
from typing import Any


def input_problem() -> str | None:
    if os.environ.get("WAYLAND_DISPLAY") or os.environ.get("XDG_SESSION_TYPE") == "wayland":
        # Through XWayland only some windows' input would show, and typing elsewhere would pass for idleness.
        return "Wayland hides the keyboard and mouse from other programs, so input is not read."
    if not os.environ.get("DISPLAY"):
        return "There is no graphical display, so input is not read."
    return None


def windows_changed() -> bool:
    """Whether X has announced, since the last call, a change of the front window or of its state."""
    from Xlib import X

    display, changed = _display(), False
    watched = display.get_atom("_NET_ACTIVE_WINDOW"), display.get_atom("_NET_WM_STATE")
    for _ in range(display.pending_events()):
        event = display.next_event()
        changed |= event.type != X.PropertyNotify or event.atom in watched
    return changed


def follow(front: int, former: int | None) -> None:
    """Have `windows_changed` hear of this window, in place of the former one."""
    from Xlib import X

    display, changes = _display(), X.PropertyChangeMask | X.FocusChangeMask
    for number, mask in ((former, X.NoEventMask), (front, changes), (display.screen().root.id, changes)):
        if number:
            window = display.create_resource_object("window", number)
            window.change_attributes(event_mask=mask, onerror=lambda *_: True)  # it may have closed
    display.flush()


def front_window() -> int | None:
    from Xlib import X

    display = _display()
    active = display.screen().root.get_full_property(display.get_atom("_NET_ACTIVE_WINDOW"), X.AnyPropertyType)
    if active is not None:
        return int(active.value[0])
    focus = display.get_input_focus().focus  # all there is without a window manager
    return int(getattr(focus, "id", focus))


def application(window: int) -> str | None:
    names = _display().create_resource_object("window", window).get_wm_class()
    return str(names[1]) if names else None


def full_screen(front: int) -> bool | None:
    from Xlib import X

    display = _display()
    window = display.create_resource_object("window", front)
    state = window.get_full_property(display.get_atom("_NET_WM_STATE"), X.AnyPropertyType)
    return state is not None and display.get_atom("_NET_WM_STATE_FULLSCREEN") in state.value


@cache
def _display() -> Any:
    from Xlib.display import Display

    return Display()


def screen_locked() -> bool | None:
    hint = _output("loginctl", "show-session", "auto", "--property=LockedHint", "--value")
    return None if hint is None else hint.strip() == "yes"


def microphone_in_use() -> bool | None:
    # The sound server knows of Bluetooth headsets, and the kernel's list does not.
    if (sources := _output("pactl", "list", "short", "sources")) is not None:
        return any("RUNNING" in line and ".monitor\t" not in line for line in sources.splitlines())
    streams = list(Path("/proc/asound").glob("card*/pcm*c/sub*/status"))
    return any("RUNNING" in stream.read_text() for stream in streams) if streams else None


def untranslated() -> dict[str, str]:
    """An environment in which programs print English."""
    return os.environ | {"LC_ALL": "C"}


def _output(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=2, check=True, env=untranslated()).stdout
    except (OSError, subprocess.SubprocessError):
        return None
