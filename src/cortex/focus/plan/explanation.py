"""Why a card appears, in observed values alone."""

import re
from collections.abc import Mapping

from cortex.focus.plan.cleaning import counted
from cortex.focus.plan.context import Context
from cortex.focus.plan.tabs import duplicates, relevance, stale
from cortex.focus.state import BREAK_DUE_SECONDS
from cortex.memory import Fence

_TRIGGERS = {
    "HYPER": "You show signs of overload.",
    "HYPO": "You show signs of drifting off.",
    "break_due": "Strain has built up for long enough that a break is due.",
    "shutdown": "It is late, and you show signs of tiredness.",
    "screen_apnea": "You are breathing slowly and hardly blinking.",
    "rabbit_hole": "You have been away from your goal for a while.",
    "zombie_reading": "You seem to be reading without taking it in.",
}
_BUSY_SWITCH_RATE, _FAST_PULSE = 6, 90  # a minute


def explain(trigger: str, signals: Mapping[str, float], facts: list[str]) -> str:
    """Three sentences at most, for someone who is overloaded. No model is shown those about the user."""
    if trigger == "break_due" and (worked := signals.get("work_seconds", 0)) >= BREAK_DUE_SECONDS:
        return " ".join([f"You have worked for {worked // 60:.0f} minutes without a real pause.", *facts[:1]])
    signs = []
    if trigger == "HYPER" and signals.get("switch_rate", 0) >= _BUSY_SWITCH_RATE:
        signs.append(f"You are switching windows or tabs {signals['switch_rate']:.0f} times a minute.")
    if trigger == "HYPER" and signals.get("heart_rate", 0) >= _FAST_PULSE:
        signs.append(f"Your pulse is {signals['heart_rate']:.0f} beats a minute.")
    return " ".join([_TRIGGERS.get(trigger, ""), *signs[:1], *facts[:1]]).strip()


def workspace_facts(context: Context) -> dict[str, list[str]]:
    """Facts by topic. Each has one number and no page's words, so no part of one can be false or hostile."""
    tabs, relevant = context.public_tabs, relevance(context)
    unrelated = sum(not relevant(tab) for tab in tabs) if context.goal else 0
    counts = {
        "tabs": [
            (len(tabs), "tab", "open"),
            (unrelated, "tab", "with no word of your goal"),
            (len(duplicates(context)), "duplicate tab", "open"),
            (len(stale(context)), "tab", "unused for days"),
        ],
        "errors": [(len(context.recent_errors), "error", "from the last quarter of an hour")],
    }
    return {
        topic: [f"You have {counted(number, noun)} {state}." for number, noun, state in found if number]
        for topic, found in counts.items()
    }


def grounded(explanation: str, facts: list[str]) -> list[str]:
    """The facts that a model's explanation cites, or none if any of its sentences says something else."""
    fence, cited = Fence(), []
    for sentence in re.split(r"(?<=[.!?])\s+", explanation.strip()):
        claim = sentence.rstrip(".!?")
        source = next((fact for fact in facts if re.search(r"\d", claim) and fence.close(claim, [fact])), None)
        if source is None:
            return []
        cited.append(source)
    return list(dict.fromkeys(cited))
