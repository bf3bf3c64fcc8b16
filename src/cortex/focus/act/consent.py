"""The consent ladder: how far focus may go with each kind of action, and how that is earned and lost."""

import math
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from typing import Self

from cortex.errors import InputError
from cortex.focus.act.store import Store


class Level(IntEnum):
    OBSERVE, SUGGEST, PREVIEW, REVERSIBLE, AUTONOMOUS = range(5)

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]

    @classmethod
    def named(cls, name: str) -> Self:
        if name.upper() not in cls.__members__:
            raise InputError(f"The level is one of {', '.join(map(str, cls))}, not {name}.")
        return cls[name.upper()]

    def __str__(self) -> str:
        return self.name.lower()


_MEANINGS = (
    "Never offered",
    "Put in words, and left to you",
    "Done after you confirm a preview",
    "Done at one click",
    "Done unasked, and you can take it back",
)
FIRST_LEVELS = {
    "group_tabs": Level.PREVIEW,
    "bookmark_tabs": Level.PREVIEW,
    "close_tabs": Level.PREVIEW,
    "breathing": Level.REVERSIBLE,
    "break": Level.REVERSIBLE,
    "timer": Level.REVERSIBLE,
    "next_step": Level.SUGGEST,
    "restate_problem": Level.SUGGEST,
    "hint": Level.SUGGEST,
    "lock_editor": Level.PREVIEW,
    "guard_submit": Level.PREVIEW,
}

_DAY = 86_400
_HALF_LIFE = 10 * _DAY
_MEMORY = 30 * _DAY  # how long a rejection blocks promotion, and how long an earned level lasts unused
_PROMOTION, _DEMOTION = 4.5, 2.5  # five fresh approvals; three fresh rejections


def climb(first: Level, ceiling: Level, answers: Iterable[tuple[float, bool]], now: float) -> Level:
    """The level after these approvals and rejections, oldest first. Autonomy is given by hand, and never earned."""
    level, approvals, rejections = int(first), 0.0, 0.0
    answered_at = rejected_at = -math.inf
    for t, approved in answers:
        if t - answered_at > _MEMORY:
            level = min(level, first)
        kept, answered_at = 0.5 ** (max(0, t - answered_at) / _HALF_LIFE), t
        if approved:
            approvals, rejections = approvals * kept + 1, 0
            if approvals >= _PROMOTION and t - rejected_at > _MEMORY and level < min(ceiling, Level.REVERSIBLE):
                level, approvals = level + 1, 0
        else:
            approvals, rejections, rejected_at = 0, rejections * kept + 1, t
            if level == Level.AUTONOMOUS or (rejections >= _DEMOTION and level > Level.SUGGEST):
                level, rejections = level - 1, 0
    return Level(min(level, first) if now - answered_at > _MEMORY else level)


class Consent:
    """Nothing is cached, so a change made in another process holds for the very next action."""

    def __init__(self, store: Store, replay: bool = False) -> None:
        """In a replay nothing is done unasked, and no answer moves a level."""
        self._store, self._replay = store, replay

    def levels(self, now: float) -> dict[str, Level]:
        with self._store.transaction() as database:
            chosen = dict(database.execute("SELECT name, value FROM choices").fetchall())
            answers = defaultdict(list)
            for kind, t, approved in database.execute("SELECT kind, t, approved FROM consent ORDER BY rowid"):
                answers[kind].append((t, approved))
        levels, highest = {}, Level.REVERSIBLE if self._replay else Level.AUTONOMOUS
        for kind, first in FIRST_LEVELS.items():
            start, ceiling = (Level(chosen.get(f"level {kind}", unset)) for unset in (first, Level.REVERSIBLE))
            levels[kind] = min(climb(start, ceiling, answers[kind], now), highest)
        return levels

    def set(self, kind: str, level: Level) -> None:
        """The ladder starts afresh here and never climbs above it. The kind `all` sets every one."""
        if kind not in (*FIRST_LEVELS, "all"):
            raise InputError(f"The action is one of {', '.join(FIRST_LEVELS)} and all, not {kind}.")
        with self._store.transaction() as database:
            for each in FIRST_LEVELS if kind == "all" else [kind]:
                database.execute("REPLACE INTO choices VALUES (?, ?)", (f"level {each}", int(level)))
                database.execute("DELETE FROM consent WHERE kind = ?", (each,))

    def answer(self, card: str, kinds: Iterable[str], approved: bool, now: float) -> None:
        """A card counts once for each kind. An undo replaces its approval, and so any promotion that it brought."""
        if self._replay:
            return
        with self._store.transaction() as database:
            rows = [(kind, card, now, approved) for kind in kinds]
            database.executemany(
                f"INSERT OR {'IGNORE' if approved else 'REPLACE'} INTO consent VALUES (?, ?, ?, ?)", rows
            )
