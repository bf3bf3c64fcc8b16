"""Starts a session as a process of its own, which outlives the terminal."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from cortex.errors import CortexError
from cortex.focus.control import ALREADY_RUNNING, Control, Status
from cortex.focus.files import focus_folder

_START_SECONDS = 120


def session_command(options: Sequence[str]) -> list[str]:
    """What runs a session with no terminal. `-P` keeps the working folder's files from being imported."""
    python = Path(sys.executable)
    if sys.platform == "win32" and (windowless := python.with_name("pythonw.exe")).exists():
        python = windowless
    return [str(python), "-P", "-m", "cortex", "focus", "start", "--foreground", "--quiet", *options]


def start_in_background(options: Sequence[str]) -> Status:
    """`options` are those of `cortex focus start`. Returns the first status, or raises why there will be none."""
    control, log = Control(), focus_folder() / "session.log"
    if control.status()["running"]:
        raise CortexError(ALREADY_RUNNING)
    log.touch(0o600)
    with log.open("wb") as output:
        session = subprocess.Popen(
            session_command(options),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    deadline = time.monotonic() + _START_SECONDS
    try:
        while session.poll() is None and time.monotonic() < deadline:
            if status := control.published():
                return status
            time.sleep(0.05)
        cause = log.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")
        raise CortexError(f"Focus did not start. {cause or 'It gave no reason.'}")
    except BaseException:
        session.terminate()  # whoever saw a failure, or pressed Ctrl+C, expects no camera to come on later
        raise
