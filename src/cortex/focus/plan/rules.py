"""The rule-based planner. It needs no model, and answers at once."""

from collections.abc import Callable, Collection, Mapping
from typing import get_args

from cortex.errors import InputError
from cortex.focus.plan.actions import KINDS, Action, Break, Breathing, Kind, NextStep, Plan, Timer
from cortex.focus.plan.cleaning import one_line
from cortex.focus.plan.context import Context
from cortex.focus.plan.errors import latest_fault
from cortex.focus.plan.explanation import explain, workspace_facts
from cortex.focus.plan.tabs import relevance, shield, tidy
from cortex.focus.policy import Arm, Workspace
from cortex.focus.sense import ramp

_LEAST_TABS = 4  # fewer are no clutter


def rule_plan(arm: Arm, context: Context, trigger: str = "", signals: Mapping[str, float] | None = None) -> Plan:
    if arm not in _PLANS:
        raise InputError(f"There is no plan for {arm}.")
    headline, topic, actions = _PLANS[arm]
    explanation = explain(trigger, signals or {}, workspace_facts(context)[topic] if topic else [])
    return Plan(arm=arm, headline=headline, explanation=explanation, actions=tuple(actions(context)))


def survey(context: Context, allowed: Collection[Kind] = get_args(Kind)) -> Workspace:
    """The workspace as the policy sees it. An arm is possible if the point of its plan is an `allowed` action."""
    tabs, errors = context.public_tabs, len(context.recent_errors)
    possible = {arm for arm in _PLANS if KINDS[arm][0] in allowed} - {Arm.SIMPLIFY_WORKSPACE}
    if len(tabs) >= _LEAST_TABS and any(action.kind in allowed for action in tidy(context)):
        possible.add(Arm.SIMPLIFY_WORKSPACE)
    # A tab in a group weighs less on the eye. Twenty loose tabs on a few sites are ordinary, and come to about 0.4.
    load = sum(0.25 if tab.grouped or tab.pinned else 1 for tab in tabs)
    sites = len({tab.site for tab in tabs if tab.movable})
    complexity = 0.55 * ramp(load, 0, 40) + 0.25 * ramp(sites, 0, 15) + 0.2 * ramp(errors, 0, 5)
    return Workspace(complexity if tabs else None, len(tabs), errors, frozenset(possible))


def _goal(context: Context) -> str:
    return f"“{one_line(context.goal, 100)}”" if context.goal else "your task"


def _decompose(context: Context) -> list[Action]:
    relevant = relevance(context)
    pages = [tab for tab in context.public_tabs if context.goal and tab.title and relevant(tab)]
    if fault := latest_fault(context):
        step = fault.step
    else:
        step = f"Write down the smallest piece of {_goal(context)} that you could finish in ten minutes."
        if pages:
            step += f" Start from “{one_line(max(pages, key=lambda tab: tab.last_used or 0).title, 80)}”."
    return [NextStep(text=step), Timer(minutes=10, text="Do only that step.")]


def _shield(context: Context) -> list[Action]:
    return [Timer(minutes=25, text=f"Stay with {_goal(context)}; the rest can wait."), *shield(context)]


def _defuse(context: Context) -> list[Action]:
    subject = "this error" if context.recent_errors else _goal(context)
    text = (
        f"What are you telling yourself about {subject}? Say it again, beginning “I notice the thought that…”. "
        "Then pick one thing that you can do with that thought still there."
    )
    return [NextStep(text=text)]


def _stop(context: Context) -> list[Action]:
    fault = latest_fault(context)
    note = f"When you are back: {fault.step}" if fault else f"First, note in one line where {_goal(context)} stands."
    return [NextStep(text=note), Break(minutes=5, text="Stand up, and leave the screen behind.")]


def _outside(_: Context) -> list[Action]:
    return [Break(minutes=3, text="Step outside or go to a window, and look at the farthest living thing.")]


# For each arm: its headline, the topic of the facts that explain it, and its actions.
_PLANS: dict[Arm, tuple[str, str | None, Callable[[Context], list[Action]]]] = {
    Arm.SIMPLIFY_WORKSPACE: ("Tidy your tabs", "tabs", tidy),
    Arm.DECOMPOSE_TASK: ("Take one small step", "errors", _decompose),
    Arm.BOX_BREATHING: ("Breathe for a minute", None, lambda _: [Breathing()]),
    Arm.NATURE_BREAK: ("Look at something far away", None, _outside),
    Arm.FLOW_SHIELD: ("Keep the next 25 minutes clear", "tabs", _shield),
    Arm.DEFUSION_PROMPT: ("Step back from the thought", "errors", _defuse),
    Arm.CIRCUIT_BREAKER: ("Stop for five minutes", "errors", _stop),
}
