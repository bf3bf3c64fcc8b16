"""Layer 5: asks consent, acts in the browser, and undoes.

`Coach` loads on first use, so that setting a goal or undoing does not wait for the layers below to be imported.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cortex.focus.act.browser import Answer, Browser, OpenTab, Reply, View
from cortex.focus.act.consent import Level
from cortex.focus.act.pairing import install_extension
from cortex.focus.act.pretend import PretendBrowser
from cortex.focus.act.records import REPLAY, WORK_LOG, Records

if TYPE_CHECKING:
    from cortex.focus.act.coach import Coach

__all__ = [
    "REPLAY",
    "WORK_LOG",
    "Answer",
    "Browser",
    "Coach",
    "Level",
    "OpenTab",
    "PretendBrowser",
    "Records",
    "Reply",
    "View",
    "install_extension",
]


def __getattr__(name: str) -> Any:
    if name != "Coach":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.coach").Coach
