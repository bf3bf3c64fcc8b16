"""Cards on a real notification server, dunst, with a bus and a screen of the test's own."""

import asyncio
import subprocess

import pytest
from dbus_fast import Message
from dbus_fast.aio import MessageBus

from cortex.focus.act.notify import Notifier
from cortex.focus.files import focus_folder
from cortex.focus.plan import Breathing, NextStep

from .. import rig


@pytest.fixture
def dunst(session_bus, virtual_screen, tmp_path):
    """Calls dunst's own interface. Its menu program saves the buttons that it is offered, and picks the first."""
    (menu := tmp_path / "menu").write_text(f"#!/bin/sh\ntee {tmp_path}/buttons | grep -m1 Start\n")
    menu.chmod(0o700)
    (settings := tmp_path / "dunstrc").write_text(f"[global]\ndmenu = {menu}\n")

    async def call(member, *body, signature="", interface="org.dunstproject.cmd0"):
        bus = await MessageBus(session_bus).connect()
        place = "org.freedesktop.Notifications", "/org/freedesktop/Notifications"
        reply = await bus.call(Message(*place, interface, member, signature=signature, body=list(body)))
        bus.disconnect()
        return None if reply.error_name else reply.body

    def ask(*given, **named):
        return asyncio.run(call(*given, **named))

    with subprocess.Popen(["dunst", "-config", settings], stderr=subprocess.DEVNULL) as server:
        rig.eventually(lambda: ask("Ping") is not None)
        yield ask
        server.terminate()


def showing(dunst):
    properties = "org.freedesktop.DBus.Properties"
    return dunst("Get", "org.dunstproject.cmd0", "displayedLength", signature="ss", interface=properties)[0].value


def test_without_a_browser_a_card_is_answered_by_its_notifications_button(dunst, tmp_path):
    desk = rig.Desk(focus_folder(), {"eval.arms": "decompose_task"})
    desk.overload()
    rig.eventually(lambda: showing(dunst))
    dunst("ContextMenuCall")
    rig.eventually(lambda: desk.step(seconds=0)["card"]["seconds"])
    assert all(label in (tmp_path / "buttons").read_text() for label in ("Start", "No thanks", "Snooze"))
    assert [*desk.coach.policy.history.reactions.values()] == [["accepted"]]


def test_a_notification_leaves_during_a_call_and_to_close_it_dismisses_the_card(dunst, desk):
    desk.propose(NextStep(text="Look for <b> in login.py"))
    rig.eventually(lambda: showing(dunst))
    desk.step(in_call=True)
    rig.eventually(lambda: not showing(dunst))
    desk.step()
    rig.eventually(lambda: showing(dunst))
    dunst("NotificationCloseLast")
    rig.eventually(lambda: desk.records.journal.cards()[0]["outcome"] == "dismissed")
    assert dunst("NotificationListHistory")[0][0]["body"].value == "Look for &lt;b&gt; in login.py"


def test_without_a_server_the_plain_command_gets_text_as_text(tmp_path, monkeypatch):
    (program := tmp_path / "notify-send").write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {tmp_path}/given\n')
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    Notifier().show("$(date)", "<b>--help</b>", [], print)
    given = rig.eventually(lambda: (tmp_path / "given").exists() and (tmp_path / "given").read_text().splitlines())
    assert given[1:] == ["--", "Cortex: $(date)", "&lt;b&gt;--help&lt;/b&gt;"]


def test_where_nothing_can_notify_the_status_says_so(desk):
    desk.propose(Breathing())
    assert "notifications do not work" in rig.eventually(lambda: desk.step(seconds=0)["trouble"])
