"""The kinds of help that the policy chooses between."""

from enum import StrEnum


class Arm(StrEnum):
    NO_ACTION = "no_action"  # the control: nothing is shown, and the outcome is measured all the same
    SIMPLIFY_WORKSPACE = "simplify_workspace"
    DECOMPOSE_TASK = "decompose_task"
    BOX_BREATHING = "box_breathing"
    NATURE_BREAK = "nature_break"
    FLOW_SHIELD = "flow_shield"
    DEFUSION_PROMPT = "defusion_prompt"
    CIRCUIT_BREAKER = "circuit_breaker"


ARMS = tuple(Arm)
BREAK_ARMS = frozenset({Arm.NATURE_BREAK, Arm.CIRCUIT_BREAKER})
REST_ARMS = BREAK_ARMS | {Arm.BOX_BREATHING}
