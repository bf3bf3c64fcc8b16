"""The record of each card and what came of it, and of the day's states."""

import json
from datetime import datetime, time
from typing import TYPE_CHECKING, Any

from cortex.focus.act.store import Store

if TYPE_CHECKING:
    from cortex.focus.act.proposal import Proposal

_ON_DEMAND = "on_demand"  # in place of an arm
_WRITE_SECONDS = 30
_HOLE_SECONDS = 10
_STATES_KEPT_SECONDS = 86_400
_LEAVING_SECONDS = 180  # from a break's card to leaving the desk
_LEAST_BREAK_SECONDS = 40  # the shortest break, less the time that hands take to count as still


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._state: str | None = None
        self._since = self._seen = self._written = 0.0

    def shown(self, now: float, proposal: "Proposal") -> None:
        chosen = proposal.decision
        undrawn = None, _ON_DEMAND if proposal.requested else None, None
        drawn = (chosen.decision_id, chosen.arm.value, chosen.propensity) if chosen else undrawn
        kinds = json.dumps([deed.kind for deed in proposal.deeds])
        row = proposal.id, now, proposal.title, kinds, *drawn
        self._store.run("INSERT INTO cards VALUES (?, ?, ?, ?, ?, ?, ?, 'unanswered', NULL)", *row)

    def answered(self, card: str, answer: str) -> None:
        column = "rating" if answer in ("helpful", "unhelpful") else "outcome"
        self._store.run(f"UPDATE cards SET {column} = ? WHERE card = ?", answer, card)

    def cards(self, most: int = 50) -> list[dict[str, Any]]:
        """The helpfulness records, newest first."""
        rows = self._store.run("SELECT * FROM cards ORDER BY rowid DESC LIMIT ?", most)
        return [dict(row) | {"kinds": json.loads(row["kinds"])} for row in rows]

    def tally(self, since: float) -> dict[str, int]:
        """How many cards were `offered` since then, how many of those `accepted`, and how many `requested`."""
        asked = f"policy_arm IS '{_ON_DEMAND}'"
        query = f"""SELECT total(NOT {asked}) AS offered, total(NOT {asked} AND outcome = 'accepted') AS accepted,
            total({asked}) AS requested FROM cards WHERE t >= ?"""
        return {name: int(count) for name, count in dict(self._store.run(query, since)[0]).items()}

    def note_state(self, now: float, state: str | None) -> None:
        """None while nobody is there or nothing is read."""
        if state != self._state or not 0 <= now - self._seen <= _HOLE_SECONDS:
            self.flush()
            self._state, self._since = state, now
        self._seen = now
        if abs(now - self._written) >= _WRITE_SECONDS:
            self.flush()

    def flush(self) -> None:
        self._written = self._seen
        if self._state:
            with self._store.transaction() as database:
                database.execute("REPLACE INTO states VALUES (?, ?, ?)", (self._since, self._seen, self._state))
                database.execute("DELETE FROM states WHERE end < ?", (self._seen - _STATES_KEPT_SECONDS,))

    def work_since_break(self, now: float) -> list[tuple[float, float]]:
        """The start and end of each unbroken spell at work, since the last break card that the user left for."""
        spells: list[tuple[float, float]] = []
        query = "SELECT t FROM cards WHERE kinds LIKE '%\"break\"%' AND outcome IN ('accepted', 'automatic') AND t > ?"
        breaks = [t for (t,) in self._store.run(query, now - _STATES_KEPT_SECONDS)]
        rows = self._store.run("SELECT start, end FROM states WHERE end <= ? ORDER BY start", now)
        for start, end in rows:
            if not spells:
                spells = [(start, end)]
            elif start - (left := spells[-1][1]) <= _HOLE_SECONDS:
                spells[-1] = spells[-1][0], end
            elif start - left >= _LEAST_BREAK_SECONDS and any(
                t < start and left - t < _LEAVING_SECONDS for t in breaks
            ):
                spells = [(start, end)]
            else:
                spells.append((start, end))
        return spells

    def day(self, now: float) -> list[dict[str, Any]]:
        """Today's stretches, each with its `start`, `end` and `state`."""
        midnight = datetime.combine(datetime.fromtimestamp(now), time()).timestamp()
        query = "SELECT max(start, ?) AS start, end, state FROM states WHERE end > ? ORDER BY start"
        return [dict(row) for row in self._store.run(query, midnight, midnight)]
