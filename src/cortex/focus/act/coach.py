"""Joins layers 3 to 5: each reading goes to the policy, its choice to the planner, and the plan to a card."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, get_args

from cortex.errors import CortexError, InputError
from cortex.focus.act import cards
from cortex.focus.act.bookkeeper import Bookkeeper
from cortex.focus.act.browser import Answer, Browser, Browsers, OpenTab, ProblemEvent, Typing, View
from cortex.focus.act.dialogue import Dialogue
from cortex.focus.act.endpoint import News, listening
from cortex.focus.act.executor import Executor
from cortex.focus.act.leetcode import Problems
from cortex.focus.act.on_demand import proposal_for
from cortex.focus.act.proposal import Proposal, for_plans
from cortex.focus.act.records import Records
from cortex.focus.act.screen import Screen
from cortex.focus.act.undo import Snapshot
from cortex.focus.plan import Context, Error, Kind, Planner, off_goal, survey
from cortex.focus.policy import Decision, Policy, Receptivity, Sensed, Workspace
from cortex.focus.state import Browsing, Signals, State
from cortex.settings import Settings

_SURVEY_SECONDS = 30  # unless something has changed
_TYPING_SECONDS, _IN_USE_SECONDS = 3, 60
_WRITING_KEYS, _WRITING_SECONDS = 40, 600  # keys in a minute, and for how long that counts
_REQUEST_SECONDS = 60
_NOTICE_SECONDS = 300
_MOST_ERRORS = 20
_NO_TABS = View()
_NO_NOTIFICATIONS = "Desktop notifications do not work here. Cards show in `cortex focus status` and the extension."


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
        self._lock = threading.RLock()
        self.records, self.browsers = Records(folder, replay), Browsers()
        self.policy = Policy(self.records.history, settings.focus.trigger, settings.eval)
        self._planner = Planner(settings, folder)
        executor = Executor(self.records.consent, self.records.undo, self.browsers)
        self.dialogue = Dialogue(self.records.consent, executor, self.records.journal, self.policy.react)
        self.screen = Screen(self.browsers, simulated, self.press)
        self._problems = Problems(settings.focus.leetcode_site)
        self._books = Bookkeeper(settings, self.records, len(self.policy.rewards), self._note_trouble, replay)
        self._errors: deque[Error] = deque(maxlen=_MOST_ERRORS)
        self._signs, self._trouble = Receptivity(), (0.0, "")
        self._typed_at = self._wrote_at = self._switched_at = self._surveyed_at = self._requested_at = -math.inf
        self._surveyed: tuple[View, object] | None = None  # and the records' revision
        self._goal = ""
        self._off_goal: bool | None = None
        self._snoozed_until: float | None = None
        self._undoable: Snapshot | None = None
        self.toolbar = cards.toolbar(False, None, "", None)
        self._stopped = False
        self.workspace = Workspace()

    @contextmanager
    def running(self) -> Iterator[None]:
        with listening(self, self._folder, self._settings.focus.port):
            try:
                yield
            finally:
                with self._lock:
                    self._stopped = True  # a model may still be at work, and its plan must not outlive a deletion
                    self.dialogue.withdraw(now := self._now())
                    self._redraw(now)
                    self._books.close(now)
                self.screen.notifier.close()

    @property
    def browsing(self) -> Browsing | None:
        in_use = abs(self._now() - max(self._typed_at, self._switched_at)) < _IN_USE_SECONDS
        return Browsing(self._off_goal, in_use) if self._surveyed and self._surveyed[0].focused else None

    def tab_switches(self) -> int:
        """Those since the last call."""
        if switches := sum(browser.take_switches() for browser in self.browsers.all):
            self._switched_at = self._now()
        return switches

    def step(self, reading: Reading, signs: Receptivity, application: str = "") -> dict[str, Any]:
        """Take a reading, and return this layer's part of the status."""
        with self._lock:
            now, browser = reading.t, self.browsers.current()
            view = _view_of(browser)
            self._survey(now, view)
            snoozed_until = self._snoozed_until if now < (self._snoozed_until or 0) else None
            if reading.activity and reading.activity.key_rate >= _WRITING_KEYS:
                self._wrote_at = now
            # Someone who writes in a full screen is not presenting or watching a film, and may stay there all day.
            needs_break = reading.estimate.break_overdue and abs(now - self._wrote_at) < _WRITING_SECONDS
            self._signs = signs = replace(
                signs,
                fullscreen=(signs.fullscreen or view.full_screen) and not needs_break,
                typing=signs.typing or 0 <= now - self._typed_at < _TYPING_SECONDS,
                snoozed=bool(snoozed_until) or self.dialogue.busy,
            )
            problem = self._problems.follow(now, browser, reading.signals.get("heart_rate"))
            decision = self.policy.step(now, reading, signs, self.workspace)
            if decision and decision.shows_card:
                self._plan(decision, reading.signals | {"work_seconds": reading.estimate.work_seconds})
            elif problem and not (decision or any(vars(signs).values())):
                self._open(problem.help(now, reading.estimate.state is State.HYPER, reading.estimate.stress), browser)
            card = self._redraw(now)
            self._keep_records(reading, view.front if view.focused else None, application)
            self.toolbar = cards.toolbar(signs.paused, snoozed_until, self._goal, self._undoable)
            self.screen.set_toolbar(self.toolbar)
            trouble = self._trouble[1] if now - self._trouble[0] < _NOTICE_SECONDS else None
            return {
                "browser": browser is not None,
                "tabs": len(view.tabs),
                "goal": self._goal or None,
                "card": card,
                "held": None if self.dialogue.busy else self.policy.held,
                "snoozed_until": snoozed_until,
                "problem": problem and {"name": problem.name, "stage": problem.stage(now)},
                "trouble": trouble or (_NO_NOTIFICATIONS if self.screen.notifier.failed else None),
                "folder": str(self._folder),
                "simulated": self.screen.simulated,
            }

    def days(self) -> dict[str, Any]:
        with self._lock:
            self._books.timesheet.save(self._now())
            return {"days": [day.model_dump(mode="json") for day in self._books.timesheet.days(self._now())]}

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
                self._surveyed_at = -math.inf
            return {"noted": not self._signs.paused}

    def hear(self, browser: Browser, news: News) -> None:
        with self._lock:
            now = self._now()
            if isinstance(news, Typing):
                self._typed_at = now
            elif isinstance(news, ProblemEvent):
                self._open(self._problems.note(now, news), browser)
            else:
                self.press(news)
            self._redraw(now)

    def press(self, answer: Answer) -> None:
        """`answer`, from a button: a refusal is shown, since there is no caller to tell."""
        with self._lock:
            if self._stopped:
                return
            try:
                self.answer(answer)
            except CortexError as error:
                if not answer.card or answer.card == self.screen.showing:  # else it is a second click on an old card
                    self.dialogue.say(now := self._now(), "That did not work", str(error))
                    self._redraw(now)

    def answer(self, answer: Answer) -> dict[str, Any]:
        """Pause, snooze, undo and requests for help need no card."""
        with self._lock:
            now, undone = self._now(), []
            if answer.choice in ("pause", "resume"):
                self._pause(answer.choice == "pause")
            elif answer.choice == "snooze":
                self.records.choices.snooze(now)
            elif answer.choice == "wake":
                self.records.choices.snooze(now, 0)
            elif any(answer.choice == request.choice for request in cards.REQUESTS):
                self._grant(now, answer)
            elif answer.choice == "undo" and not answer.card:
                undone = [change.label for change in self.dialogue.undo(now).changes]
            else:
                self.dialogue.answer(now, answer)
            if answer.choice in ("pause", "snooze"):
                self.dialogue.withdraw(now)
            return {"card": self._redraw(self._now()), "undone": undone}

    def _grant(self, now: float, request: Answer) -> None:
        if self._signs.paused:
            raise InputError("Focus is paused. Go on with `cortex focus resume`.")
        browser, levels = self.browsers.current(), self.records.consent.levels(now)
        view = browser.view if browser else None
        self._open(proposal_for(request.choice, request.minutes, self.context(view), view, levels), browser)
        self._requested_at = now

    def _survey(self, now: float, view: View) -> None:
        """Read the tabs and the records again, if they may have changed."""
        revision = self.records.revision()
        unchanged = self._surveyed and self._surveyed[0] is view and self._surveyed[1] == revision
        if unchanged and abs(now - self._surveyed_at) < _SURVEY_SECONDS:
            return
        context, levels = self.context(view), self.records.consent.levels(now)
        self.workspace = survey(context, [kind for kind in get_args(Kind) if levels[kind]])
        self._goal, self._off_goal = self.records.choices.goal(now), off_goal(context)
        self._snoozed_until, self._undoable = self.records.choices.snoozed_until(now), self.records.undo.latest()
        self._surveyed, self._surveyed_at = (view, revision), now

    def _plan(self, decision: Decision, signals: Signals) -> None:
        browser = self.browsers.current()
        view = _view_of(browser)
        context = self.context(view)

        def propose() -> None:
            plan = self._planner.plan(decision.arm, context, decision.trigger, signals)
            with self._lock:
                if plan.notes:
                    self._note_trouble(f"About the last plan: {' '.join(plan.notes)}")
                if not (self._stopped or self._signs.paused or self.records.choices.snoozed_until(self._now())):
                    self._open(Proposal(plan.headline, plan.explanation, plan.actions, decision, view=view), browser)

        if self._planner.uses_model:
            threading.Thread(target=self._books.attempt, args=(propose,), daemon=True).start()
        else:
            propose()

    def _open(self, proposal: Proposal | None, browser: Browser | None) -> None:
        if proposal:
            self.dialogue.open(self._now(), replace(proposal, browser=browser))

    def _redraw(self, now: float) -> dict[str, Any] | None:
        """No card shows during a call or over a full screen, where others may be looking, unless just asked for."""
        signs, proposal = self._signs, self.dialogue.proposal
        asked_for = abs(now - self._requested_at) < _REQUEST_SECONDS
        hidden = signs.paused or ((signs.in_call or signs.fullscreen) and not asked_for)
        if hidden and self.dialogue.holding:  # its Unlock button would be out of reach
            self.dialogue.withdraw(now)
        card = self.dialogue.card(now)
        return self.screen.show(None if hidden else card, proposal.browser if proposal else None)

    def _keep_records(self, reading: Reading, page: OpenTab | None, application: str) -> None:
        now, paused = reading.t, self._signs.paused
        resting = self.dialogue.on_break and not (reading.activity and reading.activity.busy)
        at_work = reading.estimate.present and not (paused or resting)
        state = reading.estimate.state.value if at_work else None
        self._books.note_state(now, state, reading.signals.get("heart_rate"), application, page)
        if not paused and (reading.activity is None or reading.activity.active_share):
            self._books.note_work(now, self._goal, page, self._errors)
        if not self.screen.showing:
            self._books.refresh_report(now, len(self.policy.rewards))

    def _note_trouble(self, words: str) -> None:
        self._trouble = self._now(), words


def _view_of(browser: Browser | None) -> View:
    return browser.view if browser else _NO_TABS
