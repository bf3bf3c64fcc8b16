"""Lets another terminal see, pause and stop the running session, through files that only the user can open.

A session holds a lock, which the system frees however it ends, so a crash leaves nothing that looks alive.
"""

import json
import math
import os
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, get_args

from filelock import FileLock, Timeout

from cortex.errors import CortexError
from cortex.focus.files import focus_folder, write_whole

Status = dict[str, Any]
Request = Literal["stop", "pause"]

ALREADY_RUNNING = "Focus is already running. Stop it with `cortex focus stop`."
_PATIENCE_SECONDS = 15  # longer than a camera driver waits for a frame
# To write the file is the dearest part of a step, so readings wait for the next second. A change in these does not.
_PUBLISH_SECONDS = 0.9
_URGENT = ("paused", "camera_on", "notices", "state", "alerts", "card", "browser", "tabs", "goal", "snoozed_until")


class Control:
    def __init__(self) -> None:
        self._folder = focus_folder()
        self._status = self._folder / "status.json"
        self._requests = {request: str(self._folder / request) for request in get_args(Request)}
        self._written: Status = {"time": -math.inf}

    @contextmanager
    def session(self) -> Iterator[None]:
        """Be the one running session."""
        try:
            held = self._lock().acquire(timeout=0.5)  # a status check holds it for an instant
        except Timeout:
            raise CortexError(ALREADY_RUNNING) from None
        with held:
            self._clear()
            try:
                yield
            finally:
                self._clear()

    def publish(self, status: Status) -> None:
        is_recent = 0 <= status["time"] - self._written["time"] < _PUBLISH_SECONDS
        if is_recent and all(status.get(key) == self._written.get(key) for key in _URGENT):
            return
        with suppress(PermissionError):  # Windows refuses while a reader has the file, and the next one is soon
            write_whole(self._status, json.dumps(status))
            self._written = status

    def published(self) -> Status | None:
        """The last status written, without a check that its session is alive."""
        with suppress(FileNotFoundError, PermissionError):
            status: Status = json.loads(self._status.read_bytes())
            return status
        return None

    def requested(self, request: Request) -> bool:
        return os.access(self._requests[request], os.F_OK)  # asked for each frame, and far cheaper than `exists`

    def request(self, request: Request, wanted: bool = True) -> None:
        """Ask, and do not wait."""
        if wanted:
            (self._folder / request).touch()
        else:
            (self._folder / request).unlink(missing_ok=True)

    def status(self) -> Status:
        """The running session's latest status, or just {"running": False}."""
        return self._wait_for({"running": True}, "It is still starting")

    def follow(self) -> Generator[Status, None, None]:
        """The running session's statuses, twice a second until it ends."""
        while (status := self.status())["running"]:
            yield status
            time.sleep(0.5)

    def stop(self) -> Status:
        """Like `pause`, it returns once the camera is off."""
        self.request("stop")
        return self._wait_for({"running": False}, "Press Ctrl+C in its terminal")

    def pause(self, paused: bool = True) -> Status:
        self.request("pause", paused)
        return self._wait_for({"paused": paused}, "Try again, or stop it")

    def _wait_for(self, wanted: Status, advice: str) -> Status:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(Timeout), self._lock().acquire(blocking=False):
                self._clear()
                return {"running": False}
            if (status := self.published()) and wanted.items() <= status.items():
                return status
            time.sleep(0.05)
        raise CortexError(f"Focus is running and does not answer. {advice}.")

    def _lock(self) -> FileLock:
        return FileLock(self._folder / "session.lock")

    def _clear(self) -> None:
        for file in (self._status, self._folder / "stop", self._folder / "pause"):
            file.unlink(missing_ok=True)
