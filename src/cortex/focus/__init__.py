"""Focus: reads the user's pulse, eyes, posture and input, notices overload, and offers one reversible action.

Names load on first use, so that stopping a session or asking for its status imports no video code.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from cortex.errors import CortexError, how_to_install

if TYPE_CHECKING:
    from cortex.focus.act import REPLAY, WORK_LOG, Level, Records, Timesheet, install_extension
    from cortex.focus.analysis import Analysis, analyze
    from cortex.focus.autostart import set_autostart
    from cortex.focus.background import start_in_background
    from cortex.focus.calibration import calibrate
    from cortex.focus.chart import plot
    from cortex.focus.client import NotRunning, post
    from cortex.focus.control import Control
    from cortex.focus.demo import demonstrate
    from cortex.focus.erasure import erase
    from cortex.focus.files import focus_folder
    from cortex.focus.loop import FocusLoop, Reading
    from cortex.focus.plan import Context, Planner
    from cortex.focus.policy import write_report
    from cortex.focus.profile import Profile
    from cortex.focus.report import write_overview
    from cortex.focus.sense import face_models
    from cortex.focus.session import assist, watch

__all__ = [
    "REPLAY",
    "WORK_LOG",
    "Analysis",
    "Context",
    "Control",
    "FocusLoop",
    "Level",
    "NotRunning",
    "Planner",
    "Profile",
    "Reading",
    "Records",
    "Timesheet",
    "analyze",
    "assist",
    "calibrate",
    "demonstrate",
    "erase",
    "face_models",
    "focus_folder",
    "install_extension",
    "plot",
    "post",
    "set_autostart",
    "start_in_background",
    "watch",
    "write_overview",
    "write_report",
]

_EXPORTS = {
    "act": ("REPLAY", "WORK_LOG", "Level", "Records", "Timesheet", "install_extension"),
    "analysis": ("Analysis", "analyze"),
    "autostart": ("set_autostart",),
    "background": ("start_in_background",),
    "calibration": ("calibrate",),
    "chart": ("plot",),
    "client": ("NotRunning", "post"),
    "control": ("Control",),
    "demo": ("demonstrate",),
    "erasure": ("erase",),
    "files": ("focus_folder",),
    "loop": ("FocusLoop", "Reading"),
    "plan": ("Context", "Planner"),
    "policy": ("write_report",),
    "profile": ("Profile",),
    "report": ("write_overview",),
    "sense": ("face_models",),
    "session": ("assist", "watch"),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
_EXTRA = ("ai_edge_litert", "cv2", "desktop_notifier", "matplotlib", "pynput", "scipy")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if not all(map(find_spec, _EXTRA)):
        raise CortexError(f"Focus needs more packages. {how_to_install('focus')}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
