"""Hears when the screen lock or the microphone may have changed. To ask starts a program, too dear for each second."""

import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

from dbus_fast import BusType, Message
from dbus_fast.aio import MessageBus

from cortex.focus.event_loop import in_background
from cortex.focus.sense.desktop.linux import untranslated

_SESSION_CHANGES = "type='signal',member='PropertiesChanged',arg0='org.freedesktop.login1.Session'"


class Changes:
    """`changed` is called from other threads. `heard` says of which questions it would be called just now."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed, self._hears_logind = changed, False
        self._logind = in_background(self._follow_logind())
        self._pactl: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._pactl = subprocess.Popen(
                ["pactl", "subscribe"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=untranslated()
            )
            threading.Thread(target=self._follow_pactl, args=(self._pactl,), daemon=True).start()

    @property
    def heard(self) -> dict[str, bool]:
        return {"locked": self._hears_logind, "in_call": self._pactl is not None and self._pactl.poll() is None}

    def close(self) -> None:
        self._logind.cancel()
        if self._pactl:
            self._pactl.terminate()

    async def _follow_logind(self) -> None:
        bus = await MessageBus(bus_type=BusType.SYSTEM).connect()
        try:
            bus.add_message_handler(lambda message: self._changed() if message.member == "PropertiesChanged" else None)
            daemon = "org.freedesktop.DBus"
            reply = await bus.call(
                Message(daemon, "/org/freedesktop/DBus", daemon, "AddMatch", signature="s", body=[_SESSION_CHANGES])
            )
            self._hears_logind = reply.error_name is None
            await bus.wait_for_disconnect()  # type: ignore[no-untyped-call]
        finally:
            self._hears_logind = False
            bus.disconnect()

    def _follow_pactl(self, pactl: subprocess.Popen[bytes]) -> None:
        with pactl:
            for event in pactl.stdout or ():
                if b" source" in event:  # a microphone, or a stream from one
                    self._changed()
