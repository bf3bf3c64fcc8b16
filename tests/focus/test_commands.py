import json
import signal
import subprocess
import sys
import time

import cv2
import pytest
from typer.testing import CliRunner

from cortex.cli.app import app
from cortex.cli.focus_view import status_panel
from cortex.cli.terminal import stdout
from cortex.focus import watch
from cortex.settings import FocusSettings

from .simulate import frame_times, trace, write_trace

CORTEX = [sys.executable, "-c", "from cortex.cli import main; main()"]


def focus(*arguments):
    return CliRunner().invoke(app, ["focus", *map(str, arguments)])


def as_json(*arguments):
    return json.loads(focus(*arguments, "--json").stdout)


def test_a_video_is_analysed_and_drawn(video, tmp_path):
    analysis = as_json("analyze", video, "--plot", tmp_path / "plot.png")
    windows = analysis["windows"]
    assert [(window["start"], window["end"]) for window in windows] == [(start, start + 10) for start in range(7)]
    assert all(window["heart_rate"] == window["estimate"] == pytest.approx(66, abs=1) for window in windows[3:])
    assert all((window["heart_rate"] is None) == (window["quality"] < 0.5) for window in windows)
    assert (analysis["blinks"], analysis["hrv"]) == (pytest.approx([3, 8, 13], abs=0.1), None)
    assert cv2.imread(str(tmp_path / "plot.png")).std() > 0


def test_a_trace_is_analysed_as_a_table(calm_trace):
    words = " ".join(focus("analyze", calm_trace).stdout.split())
    assert all(part in words for part in ("Heart rate 72 bpm", "RMSSD", "Blinks 17 in 70 s"))


def test_eyes_that_were_never_seen_are_not_said_to_have_blinked_0_times(tmp_path):
    rows = [f"{frame / 30},170,130,110" for frame in range(90)]
    (file := tmp_path / "skin.csv").write_text("\n".join(["t,skin_r,skin_g,skin_b", *rows]))
    assert "Blinks not measured" in " ".join(focus("analyze", file).stdout.split())
    assert as_json("analyze", file)["eye_seconds"] == 0


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("absent.mp4", None, "No file"),
        ("notes.mp4", "not a video", "not a video, or is damaged"),
        ("empty.csv", "t,ear\n", "holds no frames"),
        ("milliseconds.csv", "t,ear\n0,0.3\n33,0.3\n67,0.3\n", "Is t in seconds?"),
    ],
)
@pytest.mark.parametrize("command", [["analyze"], ["start", "--source"], ["calibrate", "--source"]], ids=str)
def test_a_bad_file_is_an_error_with_its_cause(tmp_path, command, name, text, cause):
    if text:
        (tmp_path / name).write_text(text)
    result = focus(*command, tmp_path / name, "--json")
    assert result.exit_code == 2
    assert cause in json.loads(result.stdout)["error"]["message"]


def test_calibrating_from_a_recording(calm_trace):
    assert as_json("calibrate", "--source", calm_trace)["personal"]["heart_rate"]["centre"] == 72
    assert "72 ± 4" in focus("calibrate", "--source", calm_trace).stdout


def test_calibrating_without_a_pulse_says_so_and_what_to_do(tmp_path):
    file = write_trace(tmp_path / "no pulse.csv", trace(frame_times(70), blinks=range(2, 70, 4)))
    result = focus("calibrate", "--source", file)
    assert "Saved as your baseline" not in result.stdout
    assert all(words in " ".join(result.stderr.split()) for words in ("No pulse was measured", "steady light"))


def test_the_panel_shows_what_was_measured_and_whether_the_camera_is_on(calm_trace, clock):
    first, *_, last = watch(FocusSettings(), calm_trace, clock=clock)
    with stdout.capture() as before:
        stdout.print(status_panel(first))
    with stdout.capture() as after:
        stdout.print(status_panel(last | {"camera_on": True}))
    assert ["Camera off" in before.get(), "bpm" in before.get()] == [True, False]
    assert ["CAMERA ON" in after.get(), "72 bpm" in after.get()] == [True, True]


@pytest.mark.parametrize("ending", ["stop", "SIGTSTP", "SIGTERM", "SIGKILL"])
def test_a_session_is_controlled_from_another_process(calm_trace, ending):
    command = [*CORTEX, "focus", "start", "--source", calm_trace, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as session:
        while not as_json("status")["running"] and session.poll() is None:
            time.sleep(0.05)
        assert as_json("pause")["paused"]
        assert "nothing to label" in focus("label", "flow").stderr
        if ending == "stop":
            assert not as_json("resume")["paused"]
            assert focus("stop").stdout.startswith("Stopped.")
            assert "not running" in focus("stop").stdout
        else:
            session.send_signal(signal.Signals[ending])
        try:
            output = session.communicate(timeout=10)[0]
        finally:
            session.kill()
    assert ending == "SIGKILL" or json.loads(output)["running"] is False
    assert as_json("status") == {"running": False}
    assert focus("pause").exit_code == 1


@pytest.mark.parametrize("command", ["status", "goal"])
def test_quick_commands_import_nothing_heavy(command):
    code = f"from cortex.cli.app import app; app(['focus', '{command}'], standalone_mode=False)"
    code += "; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "cv2", "scipy", "matplotlib"} & set(loaded)


def test_without_the_extra_a_command_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    result = focus("analyze", "face.mp4")
    assert result.exit_code == 2
    assert 'pip install ".[focus]"' in result.stderr
