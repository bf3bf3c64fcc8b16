"""The lines of the policy log, format 1. All that the policy knows is rebuilt from them."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cortex.focus.policy.arms import Arm

FORMAT = 1
Share = Annotated[float, Field(ge=0, le=1)]
Reaction = Literal["accepted", "dismissed", "undone", "helpful", "unhelpful"]


class Line(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    n: int  # its place in the log, since a clock can go back
    t: float  # seconds since the epoch


class Decision(Line):
    kind: Literal["decision"] = "decision"
    decision_id: str
    trigger: str  # HYPER, HYPO, or an alert's name
    policy: str
    arm: Arm
    propensity: Annotated[float, Field(gt=0, le=1)]  # the probability with which `arm` was drawn
    probabilities: dict[Arm, Share]  # of each arm that was possible
    expected: dict[Arm, Share]  # their rewards, as predicted before the draw
    features: dict[str, Share]
    before: dict[str, Share]  # the reward's measures at this moment
    window_seconds: float

    @property
    def shows_card(self) -> bool:
        return self.arm is not Arm.NO_ACTION

    @property
    def ends(self) -> float:
        return self.t + self.window_seconds

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        drawn_from = self.probabilities
        if drawn_from.get(self.arm) != self.propensity or not math.isclose(sum(drawn_from.values()), 1):
            raise ValueError("the probabilities do not add up")
        return self


class Reward(Line):
    kind: Literal["reward"] = "reward"
    decision_id: str
    reward: Share
    measures: dict[str, Share]
    readings: int  # how many the measures rest on; at 0, they are taken not to have changed


class Feedback(Line):
    kind: Literal["feedback"] = "feedback"
    decision_id: str
    reaction: Reaction


Event = Decision | Reward | Feedback
