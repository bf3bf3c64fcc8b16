import time
from contextlib import closing

import cv2
import pytest

from cortex.errors import CortexError
from cortex.focus import Control, FocusLoop, Profile, assist, calibrate, watch
from cortex.focus.sense import InputEvent
from cortex.settings import FocusSettings, load_settings

from .simulate import beat_times, frame_times, trace, write_trace

SYSTEM = "cortex.focus.sense.desktop.watcher.system"


class Webcam:
    """Stands in for OpenCV's capture, at 8 frames a second."""

    def __init__(self, clock, frame):
        self.clock, self.frame, self.held = clock, frame, False

    def __call__(self, number):
        self.held = True
        return self

    def set(self, name, value):
        pass

    def read(self):
        self.clock.sleep(0.125)
        return self.frame is not None, self.frame

    def release(self):
        self.held = False


@pytest.fixture
def webcam(monkeypatch, clock, portrait):
    monkeypatch.setattr(cv2, "VideoCapture", webcam := Webcam(clock, portrait.frame()))
    return webcam


@pytest.fixture
def statuses(webcam, clock):
    with closing(watch(FocusSettings(), clock=clock)) as statuses:
        assert until(statuses, lambda status: status["posture"])["camera_on"]
        yield statuses
    assert not webcam.held


def until(statuses, condition):
    deadline = time.monotonic() + 20
    while not condition(status := next(statuses)):
        assert time.monotonic() < deadline, status
    return status


def says(words):
    return lambda status: any(words in notice for notice in status["notices"])


@pytest.mark.parametrize(("question", "words"), [("screen_locked", "locked"), ("microphone_in_use", "your call")])
def test_the_camera_is_released_while_locked_or_in_a_call(statuses, webcam, monkeypatch, question, words):
    monkeypatch.setattr(f"{SYSTEM}.{question}", lambda: True)
    assert not until(statuses, says(words))["camera_on"]
    assert not webcam.held
    monkeypatch.setattr(f"{SYSTEM}.{question}", lambda: False)
    until(statuses, lambda status: status["camera_on"])


def test_the_camera_is_never_opened_on_a_locked_screen(webcam, clock, monkeypatch):
    monkeypatch.setattr(f"{SYSTEM}.screen_locked", lambda: True)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: pytest.fail("the camera was opened"))
    with closing(watch(FocusSettings(), clock=clock)) as statuses:
        assert says("locked")(next(statuses))


def test_the_user_is_told_when_a_lock_cannot_be_noticed(statuses, monkeypatch):
    monkeypatch.setattr(f"{SYSTEM}.screen_locked", lambda: 1 / 0)
    until(statuses, says("does not say when the screen is locked."))


def test_pausing_releases_the_camera_and_drops_the_readings(statuses, webcam, home):
    (home / "data" / "focus" / "pause").touch()
    status = until(statuses, lambda status: status["posture"] is None)
    assert (status["paused"], status["camera_on"], webcam.held) == (True, False, False)


def test_an_unplugged_camera_is_reported_and_picked_up_again(statuses, webcam):
    frame, webcam.frame = webcam.frame, None
    status = until(statuses, lambda status: status["posture"] is None)
    assert says("Camera 0")(status) or says("/dev/video0")(status)
    assert not status["camera_on"]
    webcam.frame = frame
    until(statuses, lambda status: status["posture"])


def test_darkness_and_sleep_are_reported(statuses, webcam, clock):
    webcam.frame = webcam.frame // 30
    assert until(statuses, says("too dark"))["signals"] == {}
    clock.sleep(3600)
    assert until(statuses, says("slept"))["state"] == "unknown"


def test_only_one_session_runs_and_it_stores_nothing_but_its_status(statuses, home):
    with pytest.raises(CortexError, match="already running"):
        next(watch(FocusSettings()))
    assert Control().status()["camera_on"]
    assert {file.name for file in (home / "data").rglob("*.*")} == {"status.json", "session.lock"}


def test_without_the_face_models_it_goes_on_with_input_alone(tmp_path, clock):
    with closing(watch(FocusSettings(face_models=tmp_path), clock=clock)) as statuses:
        assert says("The camera is not used")(next(statuses))


def test_a_recording_plays_at_its_own_pace(calm_trace, clock):
    start, statuses = clock.now(), list(watch(FocusSettings(), calm_trace, clock=clock))
    assert clock.now() - start == pytest.approx(70, abs=0.01)
    last = statuses[-1]
    assert (last["heart_rate"], last["candidate"], last["camera_on"]) == (pytest.approx(72, abs=1), "FLOW", False)
    assert last["physio_sqi"] == min(last["sqi_components"].values())


def test_the_live_keyboard_has_no_part_in_a_recordings_state(calm_trace, clock, monkeypatch):
    monkeypatch.setattr(f"{SYSTEM}.input_problem", lambda: None)
    *_, last = watch(FocusSettings(), calm_trace, clock=clock)
    assert (last["input"], "active_share" in last["signals"]) == (None, False)


def test_a_session_saves_the_baseline_that_it_has_learnt(webcam, clock):
    with closing(assist(load_settings(), clock=clock)) as statuses:
        start = next(statuses)["time"]
        until(statuses, lambda status: status["time"] > start + 12)
    assert {"pitch", "yaw", "roll"} <= Profile().baseline().personal.keys()
    with closing(assist(load_settings(), clock=clock)) as statuses:
        assert not next(statuses)["calibrated"]  # a few seconds of work are no baseline yet


@pytest.mark.parametrize(("hole", "played"), [(4, 4), (3600, 11)])
def test_a_hole_in_a_recording_is_played_as_a_hole(tmp_path, clock, hole, played):
    times = frame_times(20)
    times[times > 15] += hole
    file, start = write_trace(tmp_path / "hole.csv", trace(times, beat_times(72, 25))), clock.now()
    *_, last = watch(FocusSettings(), file, clock=clock)
    assert (clock.now() - start, last["heart_rate"]) == (pytest.approx(20 + played, abs=0.1), None)


def test_live_calibration_saves_what_it_saw(webcam, clock):
    assert calibrate(FocusSettings(), seconds=60, clock=clock) == Profile().baseline()
    of_a_photograph = {"blink_rate", "perclos_60s", "ear_variance", "open_ear", "pitch", "yaw", "roll"}
    assert Profile().baseline().personal.keys() == of_a_photograph
    assert Profile().baseline().is_known
    assert not webcam.held


def test_calibrating_on_nothing_changes_nothing(clock):
    with pytest.raises(CortexError, match="Nothing could be measured"):
        calibrate(FocusSettings(), camera=False, clock=clock)
    assert not Profile().baseline().personal


def test_frantic_input_alone_is_overload_and_walking_away_is_unknown():
    loop, states = FocusLoop(FocusSettings()), {}
    for tick in range(1800):
        now = 1.8e9 + tick / 10
        events = [InputEvent(now, "move", 80 * (-1) ** (tick // 4))] + [InputEvent(now, "switch")] * (tick % 40 == 0)
        if reading := loop.step(now, events=events if tick < 900 else []):
            states[tick / 10] = reading.estimate.state
    assert (states[30], states[89], states[179]) == ("unknown", "HYPER", "unknown")
