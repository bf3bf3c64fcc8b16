"""Help that the user asks for. The policy did not choose it, so it stays out of the policy's log and its estimates."""

from collections.abc import Mapping

from cortex.errors import InputError
from cortex.focus.act.browser import View
from cortex.focus.act.consent import Level
from cortex.focus.act.proposal import Deed, Proposal
from cortex.focus.plan import Break, Breathing, Context, Timer, one_line, rule_plan
from cortex.focus.policy import Arm

BREAK_MINUTES, BLOCK_MINUTES = 5, 25


def proposal_for(
    request: str, minutes: int | None, context: Context, view: View | None, levels: Mapping[str, Level]
) -> Proposal:
    """`view` is None without a browser."""
    deeds: tuple[Deed, ...]
    match request:
        case "tidy":
            if view is None:
                raise InputError("No browser is connected. `cortex focus pair` says how to add the extension.")
            plan = rule_plan(Arm.SIMPLIFY_WORKSPACE, context)
            if not plan.actions:
                raise InputError("There is nothing to tidy.")
            title, text, deeds = plan.headline, plan.explanation, plan.actions
        case "breathe":
            title, text, deeds = "Breathe for a minute", "", (Breathing(),)
        case "break":
            advice = "Stand up, and leave the screen behind."
            title, text, deeds = "Take a break", "", (Break(minutes=minutes or BREAK_MINUTES, text=advice),)
        case _:
            subject = f"“{one_line(context.goal, 100)}”" if context.goal else "one task"
            advice = f"Stay with {subject}. No card interrupts you."
            title, text, deeds = "Work block", "", (Timer(minutes=minutes or BLOCK_MINUTES, text=advice),)
    if all(levels[deed.kind] < Level.PREVIEW for deed in deeds):
        kind = deeds[0].kind
        raise InputError(
            f"Your consent for {kind} is {levels[kind]}. Allow it with `cortex focus consent {kind} preview`."
        )
    return Proposal(title, text, deeds, view=view or View(), requested=True)
