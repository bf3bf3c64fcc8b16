"""Layer 2: estimates the user's state from whichever signals are present."""

from cortex.focus.state.baseline import Baseline
from cortex.focus.state.classifier import Classifier, add_label, train
from cortex.focus.state.detectors import Browsing
from cortex.focus.state.engine import Estimate, StateEngine
from cortex.focus.state.rules import State
from cortex.focus.state.signals import Signals, signals_from
from cortex.focus.state.work_time import BREAK_DUE_SECONDS

__all__ = [
    "BREAK_DUE_SECONDS",
    "Baseline",
    "Browsing",
    "Classifier",
    "Estimate",
    "Signals",
    "State",
    "StateEngine",
    "add_label",
    "signals_from",
    "train",
]
