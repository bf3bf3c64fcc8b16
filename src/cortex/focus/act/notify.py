"""Desktop notifications, for when no browser is in front. The words travel as data, never as part of a script."""

import html
import os
import subprocess
import sys
import threading
from contextlib import suppress

_APPLE = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"]
_WINDOWS = """
Add-Type -AssemblyName System.Windows.Forms, System.Drawing
$icon = New-Object Windows.Forms.NotifyIcon -Property @{Icon = [Drawing.SystemIcons]::Information; Visible = $true}
$icon.ShowBalloonTip(8000, $env:NOTICE_TITLE, $env:NOTICE_TEXT, 'None'); Start-Sleep 8; $icon.Dispose()
"""


def notify(title: str, text: str) -> None:
    """It neither waits nor fails: the card is in the terminal as well."""
    title, text = f"Cortex: {title}".replace("\0", ""), text.replace("\0", "")
    command = {
        "darwin": ["osascript", *(part for line in _APPLE for part in ("-e", line)), title, text],
        "win32": ["powershell", "-NoProfile", "-Command", _WINDOWS],
    }.get(sys.platform, ["notify-send", "--app-name=Cortex", "--", title, html.escape(text, quote=False)])

    def run() -> None:
        with suppress(OSError, subprocess.SubprocessError):
            environment = os.environ | {"NOTICE_TITLE": title, "NOTICE_TEXT": text}
            subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=15)

    threading.Thread(target=run, daemon=True).start()
