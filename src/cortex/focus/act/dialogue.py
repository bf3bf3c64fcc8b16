"""One card at a time, from the offer through the action to the rating, and what each answer teaches."""

import math
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from dataclasses import replace

from cortex.errors import InputError
from cortex.focus.act import cards
from cortex.focus.act.browser import Answer
from cortex.focus.act.cards import Card
from cortex.focus.act.consent import Consent, Level
from cortex.focus.act.executor import Executor
from cortex.focus.act.journal import Journal
from cortex.focus.act.proposal import Hold, OnTabs, Proposal, Timed, Words
from cortex.focus.act.undo import Snapshot
from cortex.focus.plan import Break, Breathing
from cortex.focus.policy import Reaction

_OFFER_SECONDS, _RESULT_SECONDS, _NOTICE_SECONDS = 120, 60, 6


class Dialogue:
    def __init__(
        self, consent: Consent, executor: Executor, journal: Journal, react: Callable[[float, str, Reaction], None]
    ) -> None:
        self._consent, self._executor, self._journal, self._react = consent, executor, journal, react
        self._levels: dict[str, Level] = {}
        self._card: Card | None = None
        self._until = -math.inf
        self._counting: Timed | None = None
        self._put_away = False
        self.proposal: Proposal | None = None
        self.rests: list[Break | Breathing] = []  # those that ran to their end, until the session credits them

    @property
    def busy(self) -> bool:
        """An offer is waiting, or a countdown is running, whether or not it shows."""
        return bool(self._counting or (self._card and self._card.id.endswith("offer")))

    @property
    def holding(self) -> bool:
        return isinstance(self._counting, Hold)

    @property
    def on_break(self) -> bool:
        return isinstance(self._counting, Break)

    def card(self, now: float) -> Card | None:
        """What should be on the screen."""
        if self._card and now >= self._until:
            if isinstance(self._counting, Break | Breathing):
                self.rests.append(self._counting)
            self._end(now)
        if self._card is None or self._put_away:
            return None
        return replace(self._card, seconds=self._until - now) if self._counting else self._card

    def open(self, now: float, proposal: Proposal) -> None:
        levels = self._consent.levels(now)
        if not (deeds := tuple(deed for deed in proposal.deeds if levels[deed.kind] > Level.OBSERVE)):
            return
        self.withdraw(now)
        proposal = replace(proposal, deeds=deeds)
        self.proposal, self._levels = proposal, levels
        self._journal.shown(now, proposal)
        if proposal.requested and all(isinstance(deed, Timed) for deed in deeds):  # to ask for it was the click
            self._journal.answered(proposal.id, "accepted")
            self._carry_out(now, proposal, clicked=True)
        elif {levels[deed.kind] for deed in deeds if not isinstance(deed, Words)} == {Level.AUTONOMOUS}:
            self._journal.answered(proposal.id, "automatic")
            self._carry_out(now, proposal, clicked=False)
        else:
            self._show(now, cards.offer(proposal, levels), _OFFER_SECONDS)

    def answer(self, now: float, answer: Answer) -> None:
        card, proposal = self.card(now), self.proposal
        if card is None or answer.card != card.id:
            raise InputError("That card is no longer showing.")
        choices = ["dismiss", *(button.choice for button in card.buttons + card.links)]
        if answer.choice not in choices:
            raise InputError(f"This card's choices are {', '.join(choices)}.")
        match answer.choice:
            case "undo" if proposal:
                self.undo(now, proposal.id)
            case "accept" if proposal:
                wanted = [deed.kind for deed in proposal.deeds if not _all_spared(proposal, deed, answer.spared)]
                self._carry_out(now, proposal, clicked=True, spared=answer.spared)
                self._learn(now, proposal, "accepted", wanted)
            case "more" if proposal and proposal.sequel:
                self._learn(now, proposal, "accepted")
                self.open(now, proposal.sequel)
            case "helpful" | "unhelpful" as rating if proposal:
                self._learn(now, proposal, rating, [] if rating == "helpful" else None)
                self._show(now, None)
            case "dismiss" if self._counting and not self.holding:
                self._put_away = True  # the timer runs on, and speaks up when it ends
            case "refuse" | "dismiss" if proposal and self.busy and not self._counting:
                self._learn(now, proposal, "dismissed", None if answer.choice == "refuse" else [])
                self._show(now, None)
            case _ if proposal and proposal.requested:
                self.withdraw(now)
            case _:
                self._end(now)

    def undo(self, now: float, card: str | None = None) -> Snapshot:
        undone = self._executor.undo(card)
        self.say(now, "Undone", "Your tabs are back as they were.")
        self._record(now, undone.card, undone.decision_id, "undone", [change.kind for change in undone.changes])
        return undone

    def say(self, now: float, title: str, text: str) -> None:
        self.withdraw(now)
        self._show(now, cards.notice(title, text), _NOTICE_SECONDS)

    def withdraw(self, now: float) -> None:
        if self.proposal and self.holding:
            self._executor.release(self.proposal)
        self._show(now, None)

    def _carry_out(self, now: float, proposal: Proposal, clicked: bool, spared: Set[int] = frozenset()) -> None:
        outcome = self._executor.run(now, proposal, self._levels, clicked, spared)
        timed = next((deed for deed in outcome.done if isinstance(deed, Timed) and deed.kind != "guard_submit"), None)
        if timed:
            card = cards.countdown(proposal, timed, outcome)
            self._show(now, card, card.seconds or 0, timed)
        elif outcome.changes or outcome.left_alone or outcome.problem:
            self._show(now, cards.result(proposal, outcome), _RESULT_SECONDS)
        else:
            self._show(now, None)

    def _end(self, now: float) -> None:
        counted = self._counting is not None
        self.withdraw(now)
        if counted and self.proposal:
            self._show(now, cards.finished(self.proposal), _RESULT_SECONDS)

    def _show(self, now: float, card: Card | None, seconds: float = 0, counting: Timed | None = None) -> None:
        self._card, self._until, self._counting, self._put_away = card, now + seconds, counting, False

    def _learn(self, now: float, proposal: Proposal, reaction: Reaction, kinds: Iterable[str] | None = None) -> None:
        """`kinds` are those whose consent the answer bears on. Unless given, they are all of the proposal's."""
        kinds = [deed.kind for deed in proposal.deeds] if kinds is None else kinds
        self._record(now, proposal.id, proposal.decision.decision_id if proposal.decision else None, reaction, kinds)

    def _record(self, now: float, card: str, decision_id: str | None, reaction: Reaction, kinds: Iterable[str]) -> None:
        self._consent.answer(card, kinds, reaction == "accepted", now)
        self._journal.answered(card, reaction)
        if decision_id:
            with suppress(InputError):  # that day's policy log has been deleted
                self._react(now, decision_id, reaction)


def _all_spared(proposal: Proposal, deed: object, spared: Set[int]) -> bool:
    return isinstance(deed, OnTabs) and all(tab.id in spared for tab in proposal.tabs_of(deed))
