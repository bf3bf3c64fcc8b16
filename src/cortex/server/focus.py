"""The routes behind the page's focus view. Those that only read or set a preference work with the loop stopped."""

import time
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from cortex import focus
from cortex.server.problems import Problem
from cortex.settings import Settings

Name = Annotated[str, Field(max_length=100)]


@dataclass(frozen=True)
class FocusOverview:
    status: dict[str, Any]  # as `cortex focus status --json` prints it
    goal: str
    snoozed_until: float | None
    day: list[dict[str, Any]]
    cards: list[dict[str, Any]]
    undoable: list[str]  # what the next undo takes back
    consent: dict[str, str]
    levels: dict[str, str]  # each level's meaning, from the lowest


class FocusGoal(BaseModel):
    text: Annotated[str, Field(max_length=500)]


class FocusConsent(BaseModel):
    action: Name
    level: Name


class FocusAnswer(BaseModel):
    choice: Name
    card: Name = ""


class FocusSnooze(BaseModel):
    minutes: Annotated[int, Field(ge=0, le=1440)]


class FocusDeletion(BaseModel):
    confirm: Literal["delete my data"]


def closed() -> APIRouter:
    """In place of `router` for a caller limited to scopes: readings of the owner's body are in no scope."""
    routes = APIRouter(include_in_schema=False)

    @routes.api_route("/api/focus{rest:path}", methods=["GET", "POST"])
    async def refuse(rest: str) -> None:
        raise Problem(403, "Focus is closed to a caller that is limited to scopes.", code="out_of_scope")

    return routes


def router(settings: Settings) -> APIRouter:
    routes = APIRouter(prefix="/api/focus", tags=["Focus"])

    @routes.get("")
    def focus_overview() -> FocusOverview:
        """The live status, today's states, the latest cards and the consent levels."""
        records, now = focus.Records(), time.time()
        return FocusOverview(
            status=focus.Control().status(),
            goal=records.choices.goal(now),
            snoozed_until=records.choices.snoozed_until(now),
            day=records.journal.day(now),
            cards=records.journal.cards(),
            undoable=[change.label for snapshot in records.undo.newest(1) for change in snapshot.changes],
            consent={kind: str(level) for kind, level in records.consent.levels(now).items()},
            levels={str(level): level.meaning for level in focus.Level},
        )

    @routes.post("/goal")
    def focus_goal(goal: FocusGoal) -> FocusOverview:
        """Set the goal. An empty one is none."""
        focus.Records().choices.set_goal(goal.text, time.time())
        return focus_overview()

    @routes.post("/consent")
    def focus_consent(consent: FocusConsent) -> FocusOverview:
        """Set how far focus may go with one kind of action."""
        focus.Records().consent.set(consent.action, focus.Level.named(consent.level))
        return focus_overview()

    @routes.post("/snooze")
    def focus_snooze(snooze: FocusSnooze) -> FocusOverview:
        """Have no cards for a while. 0 minutes ends that."""
        focus.Records().choices.snooze(time.time(), snooze.minutes)
        return focus_overview()

    @routes.post("/answer")
    def focus_answer(answer: FocusAnswer) -> FocusOverview:
        """Answer a card or, with no card named, `undo`, `pause` or `resume`."""
        try:
            focus.post("/answer", **answer.model_dump())
        except focus.NotRunning as refusal:
            raise Problem(409, str(refusal)) from None
        return focus_overview()

    @routes.post("/delete")
    def focus_delete(deletion: FocusDeletion) -> FocusOverview:
        """Stop the loop, and delete all that it has stored."""
        focus.erase()
        return focus_overview()

    return routes
