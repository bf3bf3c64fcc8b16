"""Turns what a model wrote into actions. The model may be obeying a hostile page, so nothing in it is trusted."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, StrictInt, ValidationError

from cortex.errors import ModelError
from cortex.focus.plan.actions import KINDS, Action, BookmarkTabs, Break, NextStep, Timer
from cortex.focus.plan.cleaning import counted, one_line
from cortex.focus.plan.context import Tab
from cortex.focus.plan.explanation import grounded
from cortex.focus.plan.prompt import MOST_ACTIONS, Prompt
from cortex.focus.plan.tabs import closed_by, closing, grouping, relevance, stale
from cortex.focus.policy import Arm

Ask = Callable[[list[dict[str, str]], dict[str, Any]], str]  # messages and a schema in, the reply's text out

_IDLE_SECONDS = 3600  # whatever a model thinks, a tab that was used since then stays open
# A card speaks with Cortex's voice, so a page must not get it to say "go here" or "run this".
_LINK_OR_COMMAND = re.compile(r"://|www\.|\||\$\(|&&|\b(?:sudo|curl|wget|powershell|rm -\w)", re.IGNORECASE)
_HOST = re.compile(r"\w\.(?:com|net|org|io|co|me|info|app|dev|xyz|top|example|[a-z]{2,}(?=/))\b", re.IGNORECASE)


class _Reply(BaseModel):
    explanation: Any = ""
    actions: list[Any]  # each is checked alone


class _Draft(BaseModel, extra="forbid"):
    kind: str
    tabs: list[StrictInt] = []
    text: str = ""
    minutes: int = 0


class _Critique(BaseModel):
    keep: list[StrictInt]


class Drafting:
    """One plan: ask for it, check each action, then have the model doubt whatever it would close."""

    def __init__(self, prompt: Prompt, ask: Ask) -> None:
        self._prompt, self._ask = prompt, ask
        self.notes: list[str] = []

    def run(self) -> tuple[list[str], list[Action]]:
        """The facts that the model's explanation cites, if it is grounded, and the actions that stand."""
        try:
            reply = _Reply.model_validate_json(self._ask(*self._prompt.plan()))
        except ValidationError:
            raise ModelError("The model's reply was not a plan.") from None
        actions: list[Action] = []
        to_close: dict[str, Tab] = {}
        for number, written in enumerate(reply.actions[:MOST_ACTIONS], 1):
            try:
                draft, tabs = self._read(written)
                if draft.kind == "close_tabs":
                    to_close |= {tab.id: tab for tab in tabs}
                else:
                    actions += self._build(draft, tabs, actions)
            except ValueError as problem:
                reason = "it does not fit the schema" if isinstance(problem, ValidationError) else problem
                self.notes.append(f"Action {number} was dropped: {reason}.")
        actions += self._second_thoughts(list(to_close.values()))
        arm = self._prompt.arm
        if not any(action.kind == KINDS[arm][0] or arm is Arm.SIMPLIFY_WORKSPACE for action in actions):
            raise ModelError("The model's plan had no usable action of the kind asked for.")
        cited = grounded(one_line(str(reply.explanation), 1000), self._prompt.facts)
        if not cited:
            self.notes.append("The explanation was replaced, as the observed values did not bear it out.")
        return cited, actions

    def _read(self, written: object) -> tuple[_Draft, list[Tab]]:
        draft = _Draft.model_validate(written)
        if draft.kind not in KINDS[self._prompt.arm]:
            raise ValueError("this plan may not hold that kind of action")
        numbers = dict.fromkeys(draft.tabs if draft.kind.endswith("_tabs") else ())
        if not numbers.keys() <= self._prompt.tabs.keys():
            raise ValueError("it names a tab that does not exist")
        text = one_line(draft.text, 300)
        if draft.kind != "close_tabs" and (_LINK_OR_COMMAND.search(text) or (not numbers and _HOST.search(text))):
            raise ValueError("its text holds a link or a command")
        shown = [*self._prompt.facts, *(tab.title for tab in self._prompt.tabs.values())]
        if draft.kind == "next_step" and any(text.rstrip(".") in each for each in shown):
            raise ValueError("it only repeats a fact or a tab's title")
        return draft, [self._prompt.tabs[number] for number in numbers]

    def _build(self, draft: _Draft, tabs: list[Tab], earlier: list[Action]) -> list[Action]:
        same_kind = [action for action in earlier if action.kind == draft.kind]
        taken = {id for action in same_kind for id in getattr(action, "tabs", ())}
        tabs = [tab for tab in tabs if tab.id not in taken]
        if draft.kind == "bookmark_tabs":
            return [BookmarkTabs(tabs=tuple(tab.id for tab in tabs if tab.site), name=draft.text)]
        if draft.kind == "group_tabs":
            if groups := grouping(tabs, draft.text, collapsed=not any(map(relevance(self._prompt.context), tabs))):
                return groups
            raise ValueError("it has no two tabs that can be grouped")
        if same_kind:
            raise ValueError("the plan has one of that kind already")
        if draft.kind == "next_step":
            return [NextStep(text=draft.text)]
        if draft.kind == "timer":
            return [Timer(minutes=draft.minutes, text=draft.text)]
        return [Break(minutes=draft.minutes, text=draft.text)]

    def _second_thoughts(self, wanted: list[Tab]) -> list[Action]:
        """A tab is closed only if the rules find that safe and the model, asked again, does not want it kept."""
        context = self._prompt.context
        unused = stale(context, _IDLE_SECONDS)
        doomed = closed_by(closing(context, wanted, unused))
        if doomed:
            try:
                keep = _Critique.model_validate_json(self._ask(*self._prompt.critique(doomed))).keep
                doomed -= {tab.id for number, tab in self._prompt.tabs.items() if number in keep}
            except (ModelError, ValidationError):
                doomed.clear()
        if spared := len(wanted) - len(doomed):
            self.notes.append(f"On a second look, {counted(spared, 'tab')} stayed open.")
        return closing(context, (tab for tab in wanted if tab.id in doomed), unused)
