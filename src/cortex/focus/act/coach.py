"""Joins layers 3 to 5: each reading goes to the policy, its choice to the planner, and the plan to a card."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Protocol, get_args

from cortex.errors import CortexError, InputError
from cortex.focus.act import cards
from cortex.focus.act.browser import Answer, Browser, Browsers, ProblemEvent, Typing, View
from cortex.focus.act.dialogue import Dialogue
from cortex.focus.act.endpoint import News, listening
from cortex.focus.act.executor import Executor
from cortex.focus.act.leetcode import Problems
from cortex.focus.act.proposal import Proposal, for_plans
from cortex.focus.act.records import Records
from cortex.focus.act.screen import Screen
from cortex.focus.act.worklog import WorkLog
from cortex.focus.plan import Context, Error, Kind, Planner, off_goal, survey
from cortex.focus.policy import Decision, Policy, Receptivity, Sensed, Workspace, report_due, write_report
from cortex.focus.state import Browsing, Signals, State
from cortex.settings import Settings

_SURVEY_SECONDS = 2
_TYPING_SECONDS = 3
_REPORT_CHECK_SECONDS = 60
_NOTICE_SECONDS = 300
_MOST_ERRORS = 20
_NO_TABS = View()


class Reading(Sensed, Protocol):
    @property
    def t(self) -> float: ...
    @property
    def signals(self) -> Signals: ...


class Coach:
    """The loop's thread and the endpoint's both call it, one at a time."""

    def __init__(
        self,
        settings: Settings,
        folder: Path,
        now: Callable[[], float],
        pause: Callable[[bool], None],
        *,
        simulated: bool = False,
        replay: bool = False,
    ) -> None:
        self._settings, self._folder, self._now, self._pause = settings, folder, now, pause
        self._lock, self._chores = threading.RLock(), ThreadPoolExecutor(1)
        self.records, self.browsers = Records(folder, replay), Browsers()
        self.policy = Policy(self.records.history, settings.focus.trigger, settings.eval)
        self._planner = Planner(settings, folder)
        executor = Executor(self.records.consent, self.records.undo, self.browsers)
        self.dialogue = Dialogue(self.records.consent, executor, self.records.journal, self.policy.react)
        self.screen = Screen(self.browsers, simulated)
        self._problems = Problems(settings.focus.leetcode_site)
        self._work_log = WorkLog(folder, settings) if settings.focus.work_log and not replay else None
        self._errors: deque[Error] = deque(maxlen=_MOST_ERRORS)
        self._signs, self._trouble = Receptivity(), (0.0, "")
        self._typed_at = self._surveyed_at = self._report_checked_at = 0.0
        self._surveyed: View | None = None
        self._stopped = False
        self._reported = len(self.policy.rewards)
        self.workspace = Workspace()
        self.browsing: Browsing | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._chores, listening(self, self._folder, self._settings.focus.port):
            try:
                yield
            finally:
                with self._lock:
                    self._stopped = True  # a model may still be at work, and its plan must not outlive a deletion
                    self.dialogue.withdraw(self._now())
                    self.records.journal.flush()
                    if self._work_log:
                        self._later(self._work_log.finish())

    def step(self, reading: Reading, signs: Receptivity) -> dict[str, Any]:
        """Take a reading, and return this layer's part of the status."""
        with self._lock:
            now, choices, browser = reading.t, self.records.choices, self.browsers.current()
            view, goal, snoozed_until = _view_of(browser), choices.goal(now), choices.snoozed_until(now)
            if view is not self._surveyed or abs(now - self._surveyed_at) >= _SURVEY_SECONDS:
                self._survey(now, view)
            self._signs = signs = replace(
                signs,
                fullscreen=signs.fullscreen or view.full_screen,
                typing=signs.typing or 0 <= now - self._typed_at < _TYPING_SECONDS,
                snoozed=bool(snoozed_until) or self.dialogue.busy,
            )
            problem = self._problems.follow(now, browser, reading.signals.get("heart_rate"))
            decision = self.policy.step(now, reading, signs, self.workspace)
            if decision and decision.shows_card:
                self._plan(decision, reading.signals)
            elif problem and not (decision or any(asdict(signs).values())):
                self._open(problem.help(now, reading.estimate.state is State.HYPER, reading.estimate.stress), browser)
            card = self._redraw(now)
            self._keep_records(now, reading, view, goal)
            self.screen.set_toolbar(cards.toolbar(signs.paused, snoozed_until, goal, self.records.undo.latest()))
            return {
                "browser": browser is not None,
                "tabs": len(view.tabs),
                "goal": goal or None,
                "card": card,
                "held": None if self.dialogue.busy else self.policy.held,
                "snoozed_until": snoozed_until,
                "problem": problem and {"name": problem.name, "stage": problem.stage(now)},
                "trouble": self._trouble[1] if now - self._trouble[0] < _NOTICE_SECONDS else None,
                "folder": str(self._folder),
                "simulated": self.screen.simulated,
            }

    def context(self, view: View | None = None) -> Context:
        now, view = self._now(), view or _view_of(self.browsers.current())
        front = view.front
        # The planner takes the active tab that was used last to be the one in front.
        tabs = (tab.model_copy(update={"last_used": now}) if tab is front else tab for tab in view.tabs)
        goal, errors = self.records.choices.goal(now), tuple(self._errors)
        return Context(now=now, tabs=tuple(map(for_plans, tabs)), goal=goal, errors=errors)

    def note_error(self, text: str, source: str) -> dict[str, Any]:
        if not text.strip():
            raise InputError("The error has no text.")
        with self._lock:
            if not self._signs.paused:
                self._errors.append(Error(text=text.strip(), source=source, t=self._now()))
            return {"noted": not self._signs.paused}

    def hear(self, browser: Browser, news: News) -> None:
        with self._lock:
            now = self._now()
            if isinstance(news, Typing):
                self._typed_at = now
            elif isinstance(news, ProblemEvent):
                self._open(self._problems.note(now, news), browser)
            else:
                try:
                    self.answer(news)
                except CortexError as error:
                    if not news.card or news.card == self.screen.showing:  # else it is a second click on an old card
                        self.dialogue.say(now, "That did not work", str(error))
            self._redraw(now)

    def answer(self, answer: Answer) -> dict[str, Any]:
        """Pause, snooze and undo need no card."""
        with self._lock:
            now, undone = self._now(), []
            if answer.choice in ("pause", "resume"):
                self._pause(answer.choice == "pause")
            elif answer.choice == "snooze":
                self.records.choices.snooze(now)
            elif answer.choice == "wake":
                self.records.choices.snooze(now, 0)
            elif answer.choice == "undo" and not answer.card:
                undone = [change.label for change in self.dialogue.undo(now).changes]
            else:
                self.dialogue.answer(now, answer)
            if answer.choice in ("pause", "snooze"):
                self.dialogue.withdraw(now)
            return {"card": self._redraw(now), "undone": undone}

    def _survey(self, now: float, view: View) -> None:
        context, levels = self.context(view), self.records.consent.levels(now)
        self.workspace = survey(context, [kind for kind in get_args(Kind) if levels[kind]])
        self.browsing = Browsing(off_goal(context)) if view.focused else None
        self._surveyed, self._surveyed_at = view, now

    def _plan(self, decision: Decision, signals: Signals) -> None:
        browser = self.browsers.current()
        view = _view_of(browser)
        context = self.context(view)

        def propose() -> None:
            plan = self._planner.plan(decision.arm, context, decision.trigger, signals)
            with self._lock:
                if plan.notes:
                    self._trouble = self._now(), f"About the last plan: {' '.join(plan.notes)}"
                if not (self._stopped or self._signs.paused or self.records.choices.snoozed_until(self._now())):
                    self._open(Proposal(plan.headline, plan.explanation, plan.actions, decision, view=view), browser)

        if self._planner.uses_model:
            threading.Thread(target=self._noting_trouble, args=(propose,), daemon=True).start()
        else:
            propose()

    def _open(self, proposal: Proposal | None, browser: Browser | None) -> None:
        if proposal:
            self.dialogue.open(self._now(), replace(proposal, browser=browser))

    def _redraw(self, now: float) -> dict[str, Any] | None:
        """No card shows during a call or over a full screen, where others may be looking."""
        signs, proposal = self._signs, self.dialogue.proposal
        hidden = signs.paused or signs.in_call or signs.fullscreen
        if hidden and self.dialogue.holding:  # its Unlock button would be out of reach
            self.dialogue.withdraw(now)
        card = self.dialogue.card(now)
        return self.screen.show(None if hidden else card, proposal.browser if proposal else None)

    def _keep_records(self, now: float, reading: Reading, view: View, goal: str) -> None:
        paused = self._signs.paused
        self.records.journal.note_state(now, None if paused else reading.estimate.state.value)
        if self._work_log and not paused:
            away = reading.activity is not None and not reading.activity.active_share
            page = view.front if view.focused else None
            self._later(None if away else self._work_log.note(now, goal, page, self._errors))
        if abs(now - self._report_checked_at) >= _REPORT_CHECK_SECONDS and not self.screen.showing:
            self._report_checked_at, rewards = now, len(self.policy.rewards)
            if rewards > self._reported or report_due(self.records.history, now):
                self._reported = rewards
                self._later(lambda: write_report(self.records.history, now))

    def _later(self, chore: Callable[[], object] | None) -> None:
        if chore:
            self._chores.submit(self._noting_trouble, chore)

    def _noting_trouble(self, chore: Callable[[], object]) -> None:
        try:
            chore()
        except (CortexError, OSError) as error:
            self._trouble = self._now(), str(error)


def _view_of(browser: Browser | None) -> View:
    return browser.view if browser else _NO_TABS
