"""Layer 3: decides whether to offer help and of what kind, and learns what helped."""

from cortex.focus.policy.arms import ARMS, REST_ARMS, Arm
from cortex.focus.policy.effects import Effect, Logged, effects, estimates
from cortex.focus.policy.events import Decision, Feedback, Reaction, Reward
from cortex.focus.policy.log import History, read_log
from cortex.focus.policy.policy import Policy
from cortex.focus.policy.report import Report, report_due, write_report
from cortex.focus.policy.situation import Receptivity, Sensed, Workspace

__all__ = [
    "ARMS",
    "REST_ARMS",
    "Arm",
    "Decision",
    "Effect",
    "Feedback",
    "History",
    "Logged",
    "Policy",
    "Reaction",
    "Receptivity",
    "Report",
    "Reward",
    "Sensed",
    "Workspace",
    "effects",
    "estimates",
    "read_log",
    "report_due",
    "write_report",
]
