"""A plan, and the closed set of actions that it can hold. None of them takes an address, a path or a command."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, computed_field

from cortex.focus.plan.cleaning import counted, one_line
from cortex.focus.plan.context import Frozen
from cortex.focus.policy import Arm

Kind = Literal["group_tabs", "bookmark_tabs", "close_tabs", "breathing", "break", "timer", "next_step"]
TabIds = Annotated[tuple[str, ...], Field(min_length=1)]
Name = Annotated[str, AfterValidator(lambda text: one_line(text, 40)), Field(min_length=1)]
Sentence = Annotated[str, AfterValidator(lambda text: one_line(text, 300)), Field(min_length=1)]
Minutes = Annotated[int, Field(ge=1, le=60)]


class _Action(Frozen):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def label(self) -> str:
        """What the preview says. It is made from the fields, so no model can describe one thing and do another."""
        return str(self)


class GroupTabs(_Action):
    kind: Literal["group_tabs"] = "group_tabs"
    tabs: TabIds  # all in one window
    name: Name
    collapsed: bool = False

    def __str__(self) -> str:
        return f"{'Fold away' if self.collapsed else 'Group'} {counted(len(self.tabs), 'tab')} as “{self.name}”"


class BookmarkTabs(_Action):
    kind: Literal["bookmark_tabs"] = "bookmark_tabs"
    tabs: TabIds
    name: Name  # of the folder

    def __str__(self) -> str:
        return f"Bookmark {counted(len(self.tabs), 'tab')} in “{self.name}”"


class CloseTabs(_Action):
    kind: Literal["close_tabs"] = "close_tabs"
    tabs: TabIds
    why: Literal["duplicate", "bookmarked"]  # "bookmarked": by an earlier action of the same plan

    def __str__(self) -> str:
        return f"Close {counted(len(self.tabs), f'{self.why} tab')}"


class Breathing(_Action):
    kind: Literal["breathing"] = "breathing"
    pattern: tuple[int, int, int, int] = (4, 4, 4, 4)  # seconds: in, hold, out, hold
    cycles: int = Field(default=4, ge=1, le=20)

    def __str__(self) -> str:
        return f"Follow {counted(self.cycles, 'slow breath')}"


class Break(_Action):
    kind: Literal["break"] = "break"
    minutes: Minutes
    text: Sentence

    def __str__(self) -> str:
        return f"Take {counted(self.minutes, 'minute')} off. {self.text}"


class Timer(_Action):
    kind: Literal["timer"] = "timer"
    minutes: Minutes
    text: Sentence

    def __str__(self) -> str:
        return f"Start a {self.minutes}-minute timer. {self.text}"


class NextStep(_Action):
    kind: Literal["next_step"] = "next_step"
    text: Sentence

    def __str__(self) -> str:
        return self.text


Action = Annotated[
    GroupTabs | BookmarkTabs | CloseTabs | Breathing | Break | Timer | NextStep, Field(discriminator="kind")
]

# What each arm may do, whoever writes its plan. This keeps an arm the same treatment from one day to the next.
KINDS: dict[Arm, tuple[Kind, ...]] = {
    Arm.NO_ACTION: (),
    Arm.SIMPLIFY_WORKSPACE: ("group_tabs", "bookmark_tabs", "close_tabs"),
    Arm.DECOMPOSE_TASK: ("next_step", "timer"),
    Arm.BOX_BREATHING: ("breathing",),
    Arm.NATURE_BREAK: ("break",),
    Arm.FLOW_SHIELD: ("timer", "group_tabs"),
    Arm.DEFUSION_PROMPT: ("next_step",),
    Arm.CIRCUIT_BREAKER: ("break", "next_step"),
}


class Plan(Frozen):
    arm: Arm
    headline: str
    explanation: str  # why now, in observed values alone
    actions: tuple[Action, ...]  # in the order in which to run them
    source: str = "rules"  # or the model's name
    notes: tuple[str, ...] = ()  # what was dropped or replaced, or why the model was not used
