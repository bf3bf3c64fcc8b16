import subprocess

import pytest

from cortex.focus.feeds import Clock

from . import simulate


@pytest.fixture
def portrait():
    return simulate.Portrait()


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """16 s at 15 fps of a face with a pulse of 66 bpm, which blinks at 3, 8 and 13 s."""
    frames = simulate.Portrait().film(simulate.frame_times(16, fps=15), simulate.beat_times(66, 16), blinks=(3, 8, 13))
    file = simulate.write_video(tmp_path_factory.mktemp("video") / "face.avi", frames, fps=15)
    yield file
    file.unlink()


@pytest.fixture
def calm_trace(tmp_path):
    """70 s at 72 bpm, with a blink every 4 s."""
    samples = simulate.trace(simulate.frame_times(70), simulate.beat_times(72, 70, sway=0.03), blinks=range(2, 70, 4))
    return simulate.write_trace(tmp_path / "calm.csv", samples)


@pytest.fixture
def clock():
    """Time that passes only when something sleeps."""
    now = [1_800_000_000.0]
    return Clock(now=lambda: now[0], sleep=lambda seconds: now.__setitem__(0, now[0] + seconds))


@pytest.fixture(autouse=True)
def no_real_desktop(monkeypatch, home):
    """No test listens to the developer's own keyboard, stops because their screen locks, or calls their services."""
    for name in ("DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"):
        monkeypatch.setenv(name, f"unix:path={home}/no-bus")
    monkeypatch.setenv("PULSE_SERVER", f"unix:{home}/no-sound")
    monkeypatch.setenv("CORTEX_FOCUS__ACTIVITYWATCH_PORT", "0")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE"):
        monkeypatch.delenv(name, raising=False)
    for question in ("screen_locked", "microphone_in_use"):
        monkeypatch.setattr(f"cortex.focus.sense.desktop.watcher.system.{question}", lambda: False)


@pytest.fixture
def virtual_screen(no_real_desktop, monkeypatch):
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


@pytest.fixture
def session_bus(no_real_desktop, monkeypatch, tmp_path_factory):
    """A bus of the test's own, which starts no service by itself."""
    folder = tmp_path_factory.mktemp("bus")
    (folder / "bus.conf").write_text(
        f"<busconfig><type>session</type><listen>unix:dir={folder}</listen><policy context='default'>"
        "<allow own='*'/><allow send_destination='*'/><allow receive_sender='*'/></policy></busconfig>"
    )
    command = ["dbus-daemon", f"--config-file={folder}/bus.conf", "--nofork", "--print-address"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as bus:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address := bus.stdout.readline().strip())
        yield address
        bus.terminate()
