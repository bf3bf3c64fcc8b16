"""Layer 1: reads pulse, breath, eyes, posture and input. Nothing here has a clock of its own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cortex.focus.sense.activity import Activity, ActivityMeter, InputEvent
from cortex.focus.sense.body import Body, BodySensor, Window
from cortex.focus.sense.desktop import Desktop
from cortex.focus.sense.hrv import Hrv
from cortex.focus.sense.models import face_models
from cortex.focus.sense.quality import PASS_MARK
from cortex.focus.sense.recording import read_recording
from cortex.focus.sense.sample import Sample
from cortex.focus.sense.signals import WINDOW_SECONDS, Floats, ramp

if TYPE_CHECKING:
    from cortex.focus.sense.frames import FrameReader
    from cortex.focus.sense.video import Camera

__all__ = [
    "PASS_MARK",
    "WINDOW_SECONDS",
    "Activity",
    "ActivityMeter",
    "Body",
    "BodySensor",
    "Camera",
    "Desktop",
    "Floats",
    "FrameReader",
    "Hrv",
    "InputEvent",
    "Sample",
    "Window",
    "face_models",
    "ramp",
    "read_recording",
]

_WITH_OPENCV = {"Camera": "video", "FrameReader": "frames"}  # loaded on first use


def __getattr__(name: str) -> Any:
    if name not in _WITH_OPENCV:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_WITH_OPENCV[name]}"), name)
