"""The policy: at each decision point it draws one arm, and when that decision's window ends it rewards it once."""

import math
import uuid
from collections import deque
from pathlib import Path
from typing import get_args

import numpy as np

from cortex.errors import InputError
from cortex.focus.policy.arms import ARMS, BREAK_ARMS, REST_ARMS, Arm
from cortex.focus.policy.bandit import Bandit
from cortex.focus.policy.events import Decision, Event, Feedback, Reaction, Reward
from cortex.focus.policy.gate import bad_time
from cortex.focus.policy.log import History, Log
from cortex.focus.policy.reward import Window, measure
from cortex.focus.policy.situation import (
    FULL_STRESS,
    REST_ALERTS,
    Receptivity,
    Sensed,
    Workspace,
    features,
    triggers,
    troubled,
)
from cortex.focus.policy.welcome import Welcome
from cortex.focus.state import BREAK_DUE_SECONDS, Estimate
from cortex.settings import EvalSettings, TriggerSettings

_HOUR = 3600
# An alert can stand for hours. Whoever let its card go has heard it, so it waits this long before the next.
_REPEAT_SECONDS = {FULL_STRESS: BREAK_DUE_SECONDS, "shutdown": _HOUR, "rabbit_hole": _HOUR}
# A page can be work and share no word with the goal. If that card was not taken, it probably was, as the next will be.
_UNHEEDED_SECONDS = {"rabbit_hole": 8 * _HOUR}
_RECEPTIVE, _NO_BROWSER = Receptivity(), Workspace(possible=frozenset(ARMS) - {Arm.SIMPLIFY_WORKSPACE})


class Policy:
    """It is told the time, and its state changes only by a line of its log, so a restart resumes where it was."""

    def __init__(
        self, folder: Path | None, limits: TriggerSettings | None = None, settings: EvalSettings | None = None
    ) -> None:
        """With no folder nothing is stored, which suits a simulation."""
        self._limits, self._settings = limits or TriggerSettings(), settings or EvalSettings()
        self._log = Log(folder) if folder else None
        self._bandit, self._welcome = Bandit(), Welcome()
        self._window: Window | None = None
        self._window_ended = -math.inf
        self._card_times: deque[float] = deque(maxlen=self._limits.cards_an_hour)
        self._last_card: dict[str, Decision] = {}  # by trigger
        self._lines = 0
        self.history = History()
        self.decisions, self.rewards = self.history.decisions, self.history.rewards
        self.held: str | None = None  # why the last step made no decision, though one was called for
        for event in self._log.read() if self._log else ():
            self._apply(event)

    @property
    def pending(self) -> Decision | None:
        """The decision whose outcome is being measured."""
        return self._window.decision if self._window else None

    @property
    def threshold(self) -> float:
        return self._welcome.threshold

    def step(
        self, now: float, reading: Sensed, receptivity: Receptivity = _RECEPTIVE, workspace: Workspace = _NO_BROWSER
    ) -> Decision | None:
        """Call it with every reading. A decision is on disk by the time it is returned."""
        self.held = None
        if window := self._window:
            if not receptivity.paused:
                window.add(now, measure(reading.estimate, workspace))
            if not window.over(now):
                return None  # windows never overlap, so an outcome belongs to one decision
            self._record(window.reward(self._lines, now))
        for cause in triggers(reading.estimate, self.threshold):
            held = bad_time(now, cause, receptivity, reading, self._limits) or self._too_soon(now, cause, reading)
            if not held:
                self.held = None
                return self._decide(now, cause, reading, workspace)
            self.held = self.held or held
        return None

    def react(self, now: float, decision_id: str, reaction: Reaction) -> None:
        """Tell it what the user made of a card. To say the same thing again changes nothing."""
        if reaction not in get_args(Reaction):
            raise InputError(f"A reaction is one of {', '.join(get_args(Reaction))}.")
        if decision_id not in self.decisions or not self.decisions[decision_id].shows_card:
            raise InputError("No card was shown with that decision id.")
        if reaction not in self.history.reactions[decision_id]:
            self._record(Feedback(n=self._lines, t=now, decision_id=decision_id, reaction=reaction))

    def _too_soon(self, now: float, cause: str, reading: Sensed) -> str | None:
        if self._welcome.quiet(now):
            return "You dismissed three cards, so there are none for half an hour."
        if sum(abs(now - t) < _HOUR for t in self._card_times) >= self._limits.cards_an_hour:
            return "This hour has had its share of cards."
        if abs(now - self._window_ended) < self._limits.cooldown_seconds:
            return "The last decision was only just now."
        is_overload = cause == FULL_STRESS and troubled(reading.estimate, self.threshold)
        if self._repeats(now, cause) and not is_overload:
            return "You had a card about this a short while ago."
        return None

    def _repeats(self, now: float, cause: str) -> bool:
        if (last := self._last_card.get(cause)) is None:
            return False
        heeded = "accepted" in self.history.reactions[last.decision_id]
        waits = _REPEAT_SECONDS if heeded else _REPEAT_SECONDS | _UNHEEDED_SECONDS
        return abs(now - last.t) < waits.get(cause, 0)

    def _decide(self, now: float, cause: str, reading: Sensed, workspace: Workspace) -> Decision | None:
        context = features(now, reading, workspace)
        allowed = self._allowed(now, cause, reading.estimate, workspace, context)
        if not allowed - {Arm.NO_ACTION}:
            self.held = "No card is both possible and likely to be welcome."
            return None
        arms = [arm for arm in ARMS if arm in allowed]
        chances = self._bandit.probabilities(self._settings.policy, context, arms).tolist()
        seed = None if self._settings.seed is None else [self._settings.seed, self._lines]
        drawn = np.random.default_rng(seed).choice(len(arms), p=chances)
        decision = Decision(
            n=self._lines,
            t=now,
            decision_id=uuid.uuid4().hex,
            trigger=cause,
            policy=self._settings.policy,
            arm=arms[drawn],
            propensity=chances[drawn],
            probabilities=dict(zip(arms, chances, strict=True)),
            expected=dict(zip(arms, self._bandit.expected(context, arms).clip(0, 1).round(4).tolist(), strict=True)),
            features=context,
            before=measure(reading.estimate, workspace),
            window_seconds=self._settings.window_seconds,
        )
        self._record(decision)
        return decision

    def _allowed(
        self, now: float, cause: str, estimate: Estimate, workspace: Workspace, context: dict[str, float]
    ) -> frozenset[Arm]:
        allowed = (workspace.possible | {Arm.NO_ACTION}) & set(self._settings.arms or ARMS)
        if FULL_STRESS in estimate.alerts:  # the safety floor: only rest is offered, whatever has been learnt
            long_at_work = estimate.work_seconds >= BREAK_DUE_SECONDS  # a minute of breathing does not answer that
            return allowed & (BREAK_ARMS if long_at_work and allowed & BREAK_ARMS else REST_ARMS)
        if cause in REST_ALERTS:
            allowed &= REST_ARMS | {Arm.NO_ACTION}
        return allowed - self._welcome.unwanted(now, context)

    def _record(self, event: Event) -> None:
        if self._log:
            self._log.append(event)
        self._apply(event)

    def _apply(self, event: Event) -> None:
        self._lines = event.n + 1
        if not self.history.add(event):
            return
        decision = self.decisions[event.decision_id]
        match event:
            case Decision():
                self._window = Window(decision)
                if decision.shows_card:
                    self._card_times.append(decision.t)
                    self._last_card[decision.trigger] = decision
                    self._welcome.shown(decision)
            case Reward():
                self._bandit.learn(decision.features, decision.arm, event.reward)
                self._window, self._window_ended = None, min(event.t, decision.ends)
            case Feedback():
                self._welcome.reacted(event, decision)
