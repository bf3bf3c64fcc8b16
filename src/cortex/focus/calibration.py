"""Measures what is usual for the user, live or from a recording."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from cortex.errors import CortexError
from cortex.focus.control import Control, Status
from cortex.focus.feeds import Clock
from cortex.focus.profile import Profile
from cortex.focus.sense import BodySensor, read_recording
from cortex.focus.session import watch
from cortex.focus.state import Baseline, Signals, signals_from
from cortex.settings import FocusSettings


def calibrate(
    settings: FocusSettings,
    source: Path | None = None,
    *,
    camera: bool = True,
    seconds: int = 120,
    show: Callable[[Status], None] = lambda status: None,
    clock: Clock | None = None,
) -> Baseline:
    """Save and return the baseline of the signals that could be measured. `show` gets each live status."""
    profile = Profile()
    profile.baseline()  # if it is damaged, say so before the user has sat for two minutes
    if source:
        sensor = BodySensor(settings)
        found = [signals_from(body, None) for sample in read_recording(source, settings) for body in sensor.add(sample)]
    else:
        found = _watch_for(seconds, settings, camera, show, clock)
    measured = Baseline.measure(found)
    if not measured.personal:
        raise CortexError(
            "Nothing could be measured for long enough, so the baseline is unchanged. "
            "It takes about a minute of a well-lit face, or of typing and mousing."
        )
    profile.update_baseline(measured)
    return measured


def _watch_for(
    seconds: int, settings: FocusSettings, camera: bool, show: Callable[[Status], None], clock: Clock | None
) -> list[Signals]:
    by_second: dict[int, Signals] = {}
    running = Control().status()
    if running["running"] and not (running["source"] or running.get("simulated")):
        statuses = Control().follow()  # that session has the camera
    else:
        statuses = watch(settings, camera=camera, clock=clock)
    with closing(statuses):
        for status in statuses:
            if not status["paused"]:
                by_second[int(status["time"])] = status["signals"]
            show(status | {"seconds_left": seconds - len(by_second)})
            if len(by_second) >= seconds:
                return list(by_second.values())
    raise CortexError("Calibration was stopped early, so the baseline is unchanged.")
