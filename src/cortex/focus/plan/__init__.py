"""Layer 4: turns the policy's choice into a plan for this workspace, by rule or with a model."""

from cortex.focus.plan.actions import (
    KINDS,
    Action,
    BookmarkTabs,
    Break,
    Breathing,
    CloseTabs,
    GroupTabs,
    Kind,
    NextStep,
    Plan,
    Timer,
)
from cortex.focus.plan.cleaning import counted, one_line, redact
from cortex.focus.plan.context import Context, Error, Tab
from cortex.focus.plan.planner import Offer, Planner
from cortex.focus.plan.rules import rule_plan, survey
from cortex.focus.plan.tabs import off_goal

__all__ = [
    "KINDS",
    "Action",
    "BookmarkTabs",
    "Break",
    "Breathing",
    "CloseTabs",
    "Context",
    "Error",
    "GroupTabs",
    "Kind",
    "NextStep",
    "Offer",
    "Plan",
    "Planner",
    "Tab",
    "Timer",
    "counted",
    "off_goal",
    "one_line",
    "redact",
    "rule_plan",
    "survey",
]
