"""Settings of the focus loop."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from cortex.settings.interventions import PlannerSettings, TriggerSettings
from cortex.settings.section import Section


class TsCanSettings(Section):
    model: Path | None = None
    """Your TS-CAN network, as an ONNX file."""

    size: int = Field(default=72, ge=8, le=256)
    """The side, in pixels, of the face pictures that the network takes."""

    frames: int = Field(default=10, ge=2, le=60)
    """How many frames the network takes at a time."""


class FocusSettings(Section):
    rppg_method: Literal["pos", "chrom", "green", "tscan"] = "pos"
    """How the pulse is read from skin colour."""

    tscan: TsCanSettings = TsCanSettings()

    camera: int = Field(default=0, ge=0, le=99)
    """Which camera to use, counting from 0."""

    release_camera_in_calls: bool = True
    """Turn the camera off while any program uses the microphone."""

    face_models: Path | None = None
    """A folder with face_detection_short_range.tflite and face_landmark.tflite. Unset, they are downloaded once."""

    trigger: TriggerSettings = TriggerSettings()

    planner: PlannerSettings = PlannerSettings()

    port: int = Field(default=0, ge=0, le=65535)
    """The port on 127.0.0.1 for the browser extension and for hooks. At 0, it is any free one."""

    tray: bool = True
    """Show an icon in the system tray, with the state, the camera and a menu."""

    activitywatch_port: int = Field(default=5600, ge=0, le=65535)
    """Where on 127.0.0.1 ActivityWatch is asked for time by application and site. At 0, it is not asked."""

    work_log: bool = False
    """Keep your goals, page titles and errors in a memory of their own, which `cortex ask` can search."""

    leetcode_site: str = "leetcode.com"
    """The site on whose problem pages LeetCode mode runs. Empty, it is off."""
