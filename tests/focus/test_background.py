"""A real session in a process of its own, its tray icon on a real bus, and the login entries."""

import asyncio
import json
import plistlib
import shlex
import subprocess
import sys

import pytest
from dbus_fast import Message, Variant
from dbus_fast.aio import MessageBus
from typer.testing import CliRunner

from cortex.cli.app import app
from cortex.focus import Control, set_autostart
from cortex.focus.event_loop import in_background

from .rig import eventually


def focus(*arguments):
    return CliRunner().invoke(app, ["focus", *map(str, arguments)])


def as_json(*arguments):
    return json.loads(focus(*arguments, "--json").stdout)


class Panel:
    """Plays a desktop's panel: it takes an item's registration, reads its title and menu, and clicks."""

    def __init__(self, address):
        self.item = None
        self._bus = in_background(self._connect(address)).result(30)

    async def _connect(self, address):
        def register(message):
            if message.member == "RegisterStatusNotifierItem":
                [self.item] = message.body
                return Message.new_method_return(message)
            return None

        bus = await MessageBus(address).connect()
        bus.add_message_handler(register)
        await bus.request_name("org.kde.StatusNotifierWatcher")
        return bus

    def _call(self, path, interface, member, signature, *body):
        message = Message(self.item, path, interface, member, signature=signature, body=list(body))
        return in_background(asyncio.wait_for(self._bus.call(message), 30)).result().body

    def title(self):
        asked = "org.freedesktop.DBus.Properties", "GetAll", "s", "org.kde.StatusNotifierItem"
        return self._call("/StatusNotifierItem", *asked)[0]["Title"].value

    def click(self, label):
        def find():
            _, (_, _, items) = self._call("/MenuBar", "com.canonical.dbusmenu", "GetLayout", "iias", 0, -1, [])
            return next((item.value[0] for item in items if item.value[1]["label"].value == label), None)

        self._call(
            "/MenuBar", "com.canonical.dbusmenu", "Event", "isvu", eventually(find), "clicked", Variant("i", 0), 0
        )


def test_start_leaves_a_session_running_that_helps_on_demand_and_obeys_its_tray_icon(session_bus):
    try:
        assert "running in the background" in focus("start", "--no-camera").stdout
        assert "already running" in focus("start").stderr
        assert as_json("block", 50)["card"]["seconds"] == pytest.approx(3000, abs=30)
        assert as_json("report")["today"]["cards"] == {"offered": 0, "accepted": 0, "requested": 1}

        panel = Panel(session_bus)  # later than the session, as at login
        eventually(lambda: panel.item and panel.title() == "Cortex focus: No clear state, camera off")
        panel.click("Finish")
        eventually(lambda: not as_json("status")["card"])
        panel.click("Pause focus")
        eventually(lambda: "Paused" in panel.title())
        assert as_json("status")["paused"]
        panel.click("Quit")
        eventually(lambda: not as_json("status")["running"])
    finally:
        Control().stop()


def test_readings_are_published_each_second_and_a_pause_at_once():
    control, seen = Control(), []
    for t, paused in ((0, False), (0.5, False), (1, False), (1.5, True)):
        control.publish({"time": t, "paused": paused})
        seen.append(control.published()["time"])
    assert seen == [0, 0, 1, 1.5]


def test_a_session_that_cannot_start_says_why(home):
    as_json("status")
    (home / "data" / "focus" / "baseline.json").write_text("{")
    result = focus("start", "--no-camera")
    assert (result.exit_code, "baseline.json is damaged" in result.stderr) == (2, True)


def test_on_linux_the_login_entry_holds_a_command_that_runs_and_can_be_removed(tmp_path, monkeypatch, home):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert focus("autostart", "--set", "focus.camra=1").exit_code == 2
    as_json("autostart", "--no-camera", "--set", 'focus.leetcode_site=a "b" 5%')
    [entry] = tmp_path.glob("autostart/*")
    [line] = (line.removeprefix("Exec=") for line in entry.read_text().splitlines() if line.startswith("Exec="))
    command = shlex.split(line.replace("\\\\", "\\").replace("%%", "%"))
    assert command[-2:] == ["--no-camera", '--set=focus.leetcode_site=a "b" 5%'] and f"CORTEX_HOME={home}" in command
    assert "--foreground" in subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout
    assert (as_json("autostart", "--off")["autostart"], entry.exists()) == (False, False)


def test_on_macos_the_login_entry_is_a_launch_agent(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        set_autostart([])
    agent = plistlib.loads((tmp_path / "Library" / "LaunchAgents" / "cortex-focus.plist").read_bytes())
    assert agent["RunAtLoad"] and agent["ProgramArguments"][:4] == [sys.executable, "-P", "-m", "cortex"]
