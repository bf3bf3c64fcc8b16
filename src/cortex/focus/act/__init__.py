"""Layer 5: asks consent, acts in the browser, and undoes.

`Coach` and the cards load on first use, so that setting a goal or undoing does not wait for the layers below.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cortex.focus.act.browser import Answer, Browser, OpenTab, Reply, View
from cortex.focus.act.consent import Level
from cortex.focus.act.pairing import install_extension
from cortex.focus.act.pretend import PretendBrowser
from cortex.focus.act.records import REPLAY, WORK_LOG, Records
from cortex.focus.act.timesheet import DAYS_KEPT, Day, Timesheet

if TYPE_CHECKING:
    from cortex.focus.act.cards import Card, choices_unseen
    from cortex.focus.act.coach import Coach

__all__ = [
    "DAYS_KEPT",
    "REPLAY",
    "WORK_LOG",
    "Answer",
    "Browser",
    "Card",
    "Coach",
    "Day",
    "Level",
    "OpenTab",
    "PretendBrowser",
    "Records",
    "Reply",
    "Timesheet",
    "View",
    "choices_unseen",
    "install_extension",
]


_LOADED_LATE = {"Card": "cards", "choices_unseen": "cards", "Coach": "coach"}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LOADED_LATE[name]}"), name)
