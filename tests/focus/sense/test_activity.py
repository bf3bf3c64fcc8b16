import json
import subprocess
import sys

import numpy as np
import pytest

from cortex.focus.sense import ActivityMeter, Desktop, InputEvent
from cortex.focus.sense.desktop import linux


def summary(events, now=60):
    meter = ActivityMeter(0)
    for event in sorted(events, key=lambda event: event.t):
        meter.add(event)
    return meter.summary(now, sees_windows=True)


def test_rates_and_shares_cover_the_last_minute():
    keys = [InputEvent(70 + index / 4, "key" if index % 5 else "correction") for index in range(100)]
    scrolls = [InputEvent(100 + index, "scroll" if index % 4 else "scroll_back") for index in range(12)]
    found = summary([*keys, *scrolls, InputEvent(5, "switch"), InputEvent(99, "switch")], now=120)
    assert (found.key_rate, found.correction_rate, found.scroll_back_rate, found.switch_rate) == (100, 0.2, 0.25, 1)
    assert (found.key_variability, found.mouse_variability, found.idle_seconds) == (0, None, 9)


def test_backspace_held_down_is_one_correction():
    keys = [InputEvent(10 + index / 4, "key") for index in range(49)]
    assert summary([*keys, *(InputEvent(30 + index / 30, "correction") for index in range(60))]).correction_rate == 0.02


@pytest.mark.parametrize("hertz", [60, 1000])
def test_mouse_reversals_do_not_depend_on_how_often_the_mouse_reports(hertz):
    times = np.arange(1, 21, 1 / hertz)
    moves = np.diff(300 * np.sin(2 * np.pi * times), prepend=0)
    found = summary([InputEvent(t, "move", dx) for t, dx in zip(times, moves, strict=True)])
    assert found.mouse_reversals == pytest.approx(40, abs=1)


LISTEN = """
import dataclasses, json, subprocess, time
from Xlib import X, display
from cortex.focus.sense import Desktop

screen = display.Display()
def focus_a_new_window():
    window = screen.screen().root.create_window(0, 0, 50, 50, 0, X.CopyFromParent)
    window.map()
    window.set_input_focus(X.RevertToParent, X.CurrentTime)
    screen.sync()

focus_a_new_window()
with Desktop(time.time) as desktop:
    while not desktop.sees_windows or {event.kind for event in desktop.events()} != {"key", "click"}:
        subprocess.run("xdotool key a click 1 sleep 0.2".split())
    time.sleep(0.3)
    desktop.events()
    subprocess.run("xdotool key s e c BackSpace mousemove 9 9 mousemove_relative 30 0 click 4 click 5".split())
    focus_a_new_window()
    events = []
    while not {"switch", "scroll"} <= {event.kind for event in events}:
        events += desktop.events()
print(json.dumps([dataclasses.astuple(event)[1:] for event in events]))
"""


def test_real_input_arrives_as_kinds_without_the_keys(virtual_screen):
    events = json.loads(subprocess.run([sys.executable, "-c", LISTEN], capture_output=True, timeout=40).stdout)
    assert [event for event in events if event[0] == "key"] == [["key", 0, 0]] * 3
    assert ["move", 30, 0] in events
    assert {kind for kind, *_ in events} == {"key", "correction", "move", "scroll", "scroll_back", "switch"}


FILL_THE_SCREEN = """
from Xlib import X, Xatom, display
from cortex.focus.sense.desktop import linux

server = display.Display()
root = server.screen().root
window = root.create_window(0, 0, 9, 9, 0, X.CopyFromParent)
root.change_property(server.get_atom("_NET_ACTIVE_WINDOW"), Xatom.WINDOW, 32, [window.id])
for state in ("MAXIMIZED_VERT", "FULLSCREEN"):  # as a window manager marks them
    atom = server.get_atom(f"_NET_WM_STATE_{state}")
    window.change_property(server.get_atom("_NET_WM_STATE"), Xatom.ATOM, 32, [atom])
    server.sync()
    print(linux.full_screen(linux.front_window()))
"""


def test_a_full_screen_is_told_from_a_maximised_window(virtual_screen):
    answers = subprocess.run([sys.executable, "-c", FILL_THE_SCREEN], capture_output=True, text=True, timeout=60)
    assert answers.stdout.split() == ["False", "True"]


FOLLOW_WINDOWS = """
import time
from Xlib import X, Xatom, display
from cortex.focus.sense import Desktop
from cortex.focus.sense.desktop import linux, watcher

server, asked, front_window = display.Display(), [], linux.front_window
linux.front_window = lambda: asked.append(1) or front_window()
watcher._SELDOM_SECONDS, watcher._WINDOW_SECONDS = 1000, 0.01  # only an announcement can bring news
root = server.screen().root
def until(condition):
    server.sync()
    while not condition():
        time.sleep(0.01)
    time.sleep(0.2)

with Desktop(time.time) as desktop:
    for name in ("editor", "browser"):
        window = root.create_window(0, 0, 9, 9, 0, X.CopyFromParent)
        window.set_wm_class(name, name)
        root.change_property(server.get_atom("_NET_ACTIVE_WINDOW"), Xatom.WINDOW, 32, [window.id])
        until(lambda: desktop.application == name and desktop.full_screen is False)
        atom = server.get_atom("_NET_WM_STATE_FULLSCREEN")
        window.change_property(server.get_atom("_NET_WM_STATE"), Xatom.ATOM, 32, [atom])
        until(lambda: desktop.full_screen)
    asked.clear()
    for title in range(20):
        window.set_wm_name(str(title))
        server.sync()
        time.sleep(0.03)
    print(len(asked))
"""


def test_windows_are_asked_about_only_when_x_announces_a_change(virtual_screen):
    asked = subprocess.run([sys.executable, "-c", FOLLOW_WINDOWS], capture_output=True, text=True, timeout=60)
    assert (asked.stderr, int(asked.stdout) <= 2) == ("", True)


def test_a_typing_burst_lasts_until_the_keys_stop():
    keys = [InputEvent(57 + index / 4, "key") for index in range(10)]
    assert [summary(keys, now).typing_burst for now in (60, 63)] == [True, False]


def test_wayland_gets_a_message_and_no_listener(monkeypatch, clock):
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-0")
    with Desktop(clock.now) as desktop:
        assert "Wayland" in desktop.input_problem
        assert not desktop.sees_windows


@pytest.mark.parametrize(
    ("question", "program", "output", "answer"),
    [
        (linux.screen_locked, "loginctl", "echo yes", True),
        (linux.screen_locked, "loginctl", "echo no", False),
        (linux.screen_locked, "loginctl", "exit 1", None),
        (linux.microphone_in_use, "pactl", r"printf '1\talsa_input.pci\tPipeWire\ts16le\tRUNNING\n'", True),
        (linux.microphone_in_use, "pactl", r"printf '1\talsa_output.pci.monitor\tPipeWire\ts16le\tRUNNING\n'", False),
    ],
)
def test_linux_is_asked_about_the_lock_and_the_microphone(tmp_path, monkeypatch, question, program, output, answer):
    (tmp_path / program).write_text(f"#!/bin/sh\n{output}\n")
    (tmp_path / program).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert question() is answer


RECORD = """
import json, time
from Xlib import X, XK, display
from Xlib.ext.xtest import fake_input
from cortex.focus.sense import Desktop

server = display.Display()
def press(name):
    before, code = time.time(), server.keysym_to_keycode(XK.string_to_keysym(name))
    fake_input(server, X.KeyPress, code)
    fake_input(server, X.KeyRelease, code)
    server.flush()  # and no round trip, which would make X send what it has recorded
    after = time.time()
    time.sleep(1)
    return before, after

Desktop._check_privacy = lambda self: None
with Desktop(time.time) as desktop:
    desktop.locked = True
    press("p")
    secret = desktop.events()
    press("w")
    desktop.locked = False
    secret += desktop.events()
    server.change_keyboard_mapping(250, [(XK.XK_z,)])  # which X announces to every connection
    sent = [press(name) for name in ("a", "Delete", "KP_Delete", "Num_Lock", "KP_Delete")]
    time.sleep(1)
    print(json.dumps([len(secret), sent, [(event.t, event.kind) for event in desktop.events()]]))
"""


def test_keys_that_are_read_late_keep_their_times_and_none_is_from_a_locked_screen(virtual_screen):
    output = subprocess.run([sys.executable, "-c", RECORD], capture_output=True, timeout=60)
    secret, sent, events = json.loads(output.stdout)
    assert (secret, [kind for _, kind in events]) == (0, ["key", "correction", "correction", "key", "key"])
    assert all(before - 0.45 < t < after + 0.45 for (before, after), (t, _) in zip(sent, events, strict=True))
