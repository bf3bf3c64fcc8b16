"""Cards as desktop notifications, with buttons where the system has them. The words travel as data, never as script."""

import asyncio
import html
import logging
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from cortex.focus.act.cards import Button
from cortex.focus.event_loop import in_background

if TYPE_CHECKING:
    from desktop_notifier import DesktopNotifier

_SHOWN_SECONDS, _PATIENCE_SECONDS = 120, 15
_MOST_BUTTONS = 3  # GNOME shows no more
_WITHOUT_BUTTONS = "Answer from the tray icon, or with: cortex focus answer"
_APPLE = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"]
_WINDOWS = """
Add-Type -AssemblyName System.Windows.Forms, System.Drawing
$icon = New-Object Windows.Forms.NotifyIcon -Property @{Icon = [Drawing.SystemIcons]::Information; Visible = $true}
$icon.ShowBalloonTip(8000, $env:NOTICE_TITLE, $env:NOTICE_TEXT, 'None'); Start-Sleep 8; $icon.Dispose()
"""


class Notifier:
    """It shows one notification at a time, and neither waits nor fails."""

    def __init__(self) -> None:
        self._service: DesktopNotifier | None = None
        self._in_order = asyncio.Lock()
        self._clearing: Future[None] | None = None
        self.failed = False  # whether the last one could not be shown at all

    def show(self, title: str, text: str, buttons: Sequence[Button], pressed: Callable[[str], None]) -> None:
        """`pressed` gets a button's choice, or `dismiss`, in a thread of its own."""
        in_background(self._show(title.replace("\0", ""), text.replace("\0", ""), buttons, pressed))

    def clear(self) -> None:
        self._clearing = in_background(self._clear())

    def close(self) -> None:
        """Wait a moment for the last one to go, since its buttons would outlive the session."""
        if self._clearing:
            with suppress(TimeoutError):
                self._clearing.result(1)

    async def _show(self, title: str, text: str, buttons: Sequence[Button], pressed: Callable[[str], None]) -> None:
        loop, title = asyncio.get_running_loop(), f"Cortex: {title}"
        if sys.platform == "linux":  # its notification servers read the body as markup
            text = html.escape(text, quote=False)
        async with self._in_order:
            try:
                sending = self._send(title, text, buttons, lambda choice: loop.run_in_executor(None, pressed, choice))
                sent = await asyncio.wait_for(sending, _PATIENCE_SECONDS)
            except Exception:  # each system fails in its own ways
                sent, self._service = False, None
        if not sent:
            sent = await asyncio.to_thread(_send_plain, title, f"{text}\n{_WITHOUT_BUTTONS}" if buttons else text)
        self.failed = not sent

    async def _send(self, title: str, text: str, buttons: Sequence[Button], pressed: Callable[[str], object]) -> bool:
        if sys.platform == "darwin":  # it lets only a signed application put buttons on a notification
            return False
        import desktop_notifier

        logging.getLogger("desktop_notifier").setLevel(logging.ERROR)  # a failure is handled here
        self._service = self._service or desktop_notifier.DesktopNotifier("Cortex", app_icon=None)
        has_buttons = desktop_notifier.Capability.BUTTONS in await self._service.get_capabilities()
        notification = await self._service.send(
            title,
            f"{text}\n{_WITHOUT_BUTTONS}" if buttons and not has_buttons else text,
            buttons=[
                desktop_notifier.Button(button.label, partial(pressed, button.choice), button.choice)
                for button in buttons[:_MOST_BUTTONS]
            ],
            on_dismissed=partial(pressed, "dismiss"),
            timeout=_SHOWN_SECONDS,
        )
        return notification in await self._service.get_current_notifications()

    async def _clear(self) -> None:
        async with self._in_order:
            with suppress(Exception):  # it has gone already, or the server has
                if self._service:
                    await asyncio.wait_for(self._service.clear_all(), _PATIENCE_SECONDS)


def _send_plain(title: str, text: str) -> bool:
    command = {
        "darwin": ["osascript", *(part for line in _APPLE for part in ("-e", line)), title, text],
        "win32": ["powershell", "-NoProfile", "-Command", _WINDOWS],
    }.get(sys.platform, ["notify-send", "--app-name=Cortex", "--", title, text])
    environment = os.environ | {"NOTICE_TITLE": title, "NOTICE_TEXT": text}
    try:
        subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # or a background session flashes a console
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True
