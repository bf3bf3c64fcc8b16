"""Starts focus at login, in the way that each system provides, and undoes that."""

import os
import plistlib
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cortex.errors import InputError
from cortex.focus.background import session_command
from cortex.focus.files import write_whole

_NAME = "cortex-focus"
_RUN_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
_FOLDERS = ("CORTEX_HOME", "CORTEX_CONFIG")  # a login does not read the shell's profile, where these are set


def set_autostart(options: Sequence[str] | None) -> str:
    """`options` are those of `cortex focus start`, or None to undo it. Returns where the entry is, or was."""
    command = None if options is None else session_command(options)
    folders = {name: str(Path(os.environ[name]).expanduser().resolve()) for name in _FOLDERS if os.environ.get(name)}
    if command and not all(word.isprintable() for word in (*command, *folders.values())):
        raise InputError("A login entry cannot hold a line break or a control character.")
    if sys.platform == "win32":
        return _set_in_registry(command)
    if sys.platform == "darwin":
        file = Path.home() / "Library" / "LaunchAgents" / f"{_NAME}.plist"
        agent = {"Label": _NAME, "ProgramArguments": command, "EnvironmentVariables": folders, "RunAtLoad": True}
        text = command and plistlib.dumps(agent).decode()
    else:
        file = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "autostart" / f"{_NAME}.desktop"
        text = command and _desktop_entry(["env", *(f"{name}={path}" for name, path in folders.items()), *command])
    if text:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, text)
    else:
        file.unlink(missing_ok=True)
    return str(file)


def _desktop_entry(command: list[str]) -> str:
    """An argument is escaped within its quotes, and then once more as the value of a key."""
    quoted = " ".join('"' + re.sub(r'(["`$\\])', r"\\\1", word) + '"' for word in command)
    line = quoted.replace("\\", "\\\\").replace("%", "%%")
    return f"[Desktop Entry]\nType=Application\nName=Cortex focus\nExec={line}\nTerminal=false\n"


if sys.platform == "win32":
    import winreg

    def _set_in_registry(command: list[str] | None) -> str:
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, _RUN_KEY) as key:
            if command:
                winreg.SetValueEx(key, _NAME, 0, winreg.REG_SZ, subprocess.list2cmdline(command))
            else:
                with suppress(FileNotFoundError):
                    winreg.DeleteValue(key, _NAME)
        return rf"HKEY_CURRENT_USER\{_RUN_KEY}\{_NAME}"
