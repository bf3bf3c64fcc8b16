"""Settings of when focus offers help, how it chooses, and who writes the plan."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt

from cortex.settings.section import Section

ArmName = Literal[
    "no_action",
    "simplify_workspace",
    "decompose_task",
    "box_breathing",
    "nature_break",
    "flow_shield",
    "defusion_prompt",
    "circuit_breaker",
]


def _listed(value: object) -> object:
    """An environment variable holds a list as `a, b`."""
    return value.replace(",", " ").split() if isinstance(value, str) else value


class TriggerSettings(Section):
    start_hour: int = Field(default=7, ge=0, le=23)
    """The local hour from which cards may appear."""

    end_hour: int = Field(default=22, ge=0, le=24)
    """The local hour at which they stop. Before start_hour, it means a night shift; equal to it, all day."""

    rest_after_hours: bool = True
    """Offer a break outside those hours too, when one is due or it is late and you seem worn out."""

    cooldown_seconds: float = Field(default=60, ge=0, le=86_400)
    """The wait between the end of one decision's window and the next decision."""

    cards_an_hour: int = Field(default=6, ge=0, le=3600)
    """The most cards in any hour."""


class EvalSettings(Section):
    policy: Literal["amip", "greedy", "uniform"] = "amip"
    """How focus chooses what to offer: by Thompson sampling, always the best so far, or at random."""

    arms: Annotated[Annotated[tuple[ArmName, ...], Field(min_length=1)] | None, BeforeValidator(_listed)] = None
    """The kinds of help to choose from. Unset, it is all of them. Without no_action, no effect can be measured."""

    window_seconds: float = Field(default=600, ge=1, le=3600)
    """How long after a decision its outcome is measured. A break must fit in the first half."""

    seed: NonNegativeInt | None = None
    """Makes the choices repeatable."""


class PlannerSettings(Section):
    model: str | None = None
    """The model that writes plans, or `rules` for none. Unset, it is Claude, once you have agreed to that."""

    timeout_seconds: float = Field(default=30, gt=0, le=600)
    """How long the model may take over a plan."""
