"""The processor time of a whole focus session in real time, with and without a camera. Linux only.

Each session runs as `cortex focus start` leaves it, on a virtual screen and a message bus of its own, while simulated
hands type and point through the X server. The programs that it starts count towards its time.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np
from harness import Scoreboard

from cortex.focus import face_models
from cortex.folders import user_folder

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "focus"))
import simulate
import working_days

FPS, LOOP_SECONDS = 30, 9  # the portrait's sway repeats after this long
MOUSE_REPORTS = 7  # in each 60 ms of a stroke, as from a 125 Hz mouse
WARM_UP_SECONDS = 75  # until HRV, the dearest reading, is being computed
BUS = """<busconfig><type>session</type><listen>unix:dir={}</listen>
<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>"""


class Webcam:
    """Stands in for OpenCV's capture. Like it, it waits for a frame and converts that from the camera's YUYV."""

    def __init__(self) -> None:
        times = simulate.frame_times(LOOP_SECONDS)[:-1]
        film = simulate.Portrait().film(times, simulate.beat_times(80, LOOP_SECONDS), blinks=(2, 6.5))
        self._frames = [cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_YUY2) for frame in film]
        self.delivered: list[int] = []  # the frames' numbers

    def set(self, name: int, value: float) -> None: ...

    def release(self) -> None: ...

    def read(self) -> tuple[bool, np.ndarray]:
        number = int(time.time() * FPS) + 1
        self.delivered.append(number)
        time.sleep(max(0, number / FPS - time.time()))
        return True, cv2.cvtColor(self._frames[number % len(self._frames)], cv2.COLOR_YUV2BGR_YUY2)


@contextmanager
def running(*command: str, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def seconds_used(process: int) -> float:
    """By a process and its children, living or not."""
    ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:15]
    children = " ".join(file.read_text() for file in Path(f"/proc/{process}/task").glob("*/children")).split()
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(seconds_used, map(int, children)))


def work(screen: str, seconds: float) -> None:
    """Play a day of coding into the X server."""
    from Xlib import X, display
    from Xlib.ext.xtest import fake_input

    server, person = display.Display(screen), working_days.Person(0)
    windows = [server.screen().root.create_window(0, 0, 9, 9, 0, X.CopyFromParent) for _ in range(2)]
    for window in windows:
        window.map()
    hands, now, end = working_days.Hands(person), time.time(), time.time() + seconds
    presses = {
        "key": (X.KeyPress, 38),
        "correction": (X.KeyPress, 22),
        "scroll": (X.ButtonPress, 5),
        "scroll_back": (X.ButtonPress, 4),
    }
    for task, length in person.schedule(working_days.NO_PAUSE["coding"]):
        for _ in range(length // working_days.STEP):
            if now >= end:
                return server.close()
            events, now = hands.events(task, now), now + working_days.STEP
            for event in events:
                time.sleep(max(0, event.t - time.time()))
                if event.kind == "move":
                    for _ in range(MOUSE_REPORTS):
                        x, y = round(event.dx / MOUSE_REPORTS), round(event.dy / MOUSE_REPORTS)
                        fake_input(server, X.MotionNotify, True, x=x, y=y)
                        server.flush()
                        time.sleep(0.008)
                elif event.kind == "switch":
                    windows.reverse()
                    windows[0].set_input_focus(X.RevertToParent, X.CurrentTime)
                else:
                    press, code = presses[event.kind]
                    fake_input(server, press, code)
                    fake_input(server, press + 1, code)  # its release
                server.flush()
            time.sleep(max(0, now - time.time()))
    return None


def measure(board: Scoreboard, minutes: float) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "bus.conf").write_text(BUS.format(folder))
        commands = (
            ("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"),
            ("dbus-daemon", f"--config-file={folder}/bus.conf", "--nofork", "--print-address"),
        )
        screen, bus = (stack.enter_context(running(*command)).stdout.readline().strip() for command in commands)
        desktop = {"DISPLAY": f":{screen}", "WAYLAND_DISPLAY": "", "XDG_SESSION_TYPE": "x11"}
        desktop |= dict.fromkeys(("DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"), bus)
        start = ["focus", "start", "--foreground", "--quiet", "--set=focus.activitywatch_port=0"]
        start += [f"--set=focus.face_models={user_folder('cache') / 'face-models'}"]
        face_models()
        sessions = {}
        for name, command in (("no camera", ["-m", "cortex", *start, "--no-camera"]), ("camera", [__file__, *start])):
            environment = os.environ | desktop | {"CORTEX_HOME": str(folder / name)}
            sessions[name] = stack.enter_context(running(sys.executable, *command, env=environment))
        statuses = {name: folder / name / "data" / "focus" / "status.json" for name in sessions}
        while not all(file.exists() for file in statuses.values()):
            assert all(session.poll() is None for session in sessions.values()), "a session did not start"
            time.sleep(0.2)
        work(desktop["DISPLAY"], min(WARM_UP_SECONDS, 60 * minutes))
        before, started = {name: seconds_used(session.pid) for name, session in sessions.items()}, time.time()
        work(desktop["DISPLAY"], 60 * minutes)
        for (name, session), target in zip(sessions.items(), (0.5, 8), strict=True):
            share = 100 * (seconds_used(session.pid) - before[name]) / (time.time() - started)
            status = json.loads(statuses[name].read_bytes())
            assert status["camera_on"] == (name == "camera"), status["notices"]
            peer = f"{len(status['signals'])} signals at the end"
            board.add(
                f"Processor time over {minutes:g} min, of one core: {name}", share, "%", peer=peer, at_most=target
            )
        # On a busy machine the session drops frames, and would look cheaper than it is.
        sessions["camera"].terminate()
        board.add("  frames read", float(sessions["camera"].stdout.read().split()[-1]), "%", at_least=95)


if __name__ == "__main__":  # the session with a camera
    from cortex.cli import main

    webcam = Webcam()
    cv2.VideoCapture = lambda number: webcam
    try:
        main()
    finally:
        print(100 * len(webcam.delivered) / (webcam.delivered[-1] - webcam.delivered[0] + 1))
