"""Layer 5: asks consent, acts in the browser, and undoes."""

from cortex.focus.act.browser import Answer, Browser, OpenTab, Reply, View
from cortex.focus.act.coach import Coach
from cortex.focus.act.consent import Level
from cortex.focus.act.pairing import install_extension
from cortex.focus.act.pretend import PretendBrowser
from cortex.focus.act.records import Records
from cortex.focus.act.worklog import WORK_LOG

__all__ = [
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
