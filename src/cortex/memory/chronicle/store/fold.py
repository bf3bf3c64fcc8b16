"""The fold: sets each statement against the few that came before it about the same subject."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from cortex.memory.chronicle.store.parties import Party, are_one
from cortex.memory.chronicle.store.sections import DAY, moment_of
from cortex.memory.chronicle.store.statements import Statement
from cortex.memory.lock import LOCK

Kind = Literal["appears", "changes", "contradicts", "ends"]
CARRIED: int = LOCK.chronicle.carried
_TIMES = ("date", "day", "hour")
_WORDY = ("words", "name", "place", "status")
RANKS = range(10)


class Told(NamedTuple):
    """A statement at its place in time. Those of one moment are in the order in which they reached the tape."""

    moment: int
    record: int
    position: int
    statement: Statement

    @classmethod
    def of(cls, statement: Statement, record: int, time: str) -> "Told":
        return cls(moment_of(time), record, statement.start + statement.clause, statement)


class Step(NamedTuple):
    told: Told
    kind: Kind | None
    """None if it only repeats what was known."""
    prior: Told | None = None

    @property
    def rank(self) -> int:
        """How much it deserves a line of a short timeline."""
        is_news = self.kind not in (None, "appears")
        return (
            self.told.statement.weight + is_news + (3 if is_news and self.prior else 0) + (self.kind == "contradicts")
        )


def fold(thread: Iterable[Told], before: Iterable[Told] = ()) -> Iterator[Step]:
    """One subject's statements, oldest first. Only the last few are carried, so a late one unsettles only a few."""
    carried = deque(before, maxlen=CARRIED)
    for told in thread:
        yield judge(told, carried)
        carried.append(told)


def judge(told: Told, carried: Sequence[Told] = ()) -> Step:
    new = told.statement
    if any(each.statement.party.terms for each in carried):
        carried = _of_the_same_party(new, carried)
    prior = next((each for each in reversed(carried) if _bears_on(each.statement, new)), None)
    if prior is None and new.cue == "change":  # "is on Friday", then "moved to 3 March"
        prior = next((each for each in reversed(carried) if _same_family(each.statement, new)), None)
    if prior is None:
        return Step(told, "ends" if new.cue == "end" else "changes" if new.cue else "appears")
    old = prior.statement
    if "end" in (old.cue, new.cue):
        return Step(told, None if old.cue == new.cue else "ends" if new.cue == "end" else "changes", prior)
    if _agree(old, new):
        return Step(told, None if old.negated == new.negated else "changes" if new.cue else "contradicts", prior)
    if not new.cue and prior.record == told.record and prior.moment == told.moment:
        return Step(told, "appears")  # one text that gives two values is listing them
    same_day = prior.moment // DAY == told.moment // DAY
    return Step(told, "contradicts" if same_day and not new.cue else "changes", prior)


def _of_the_same_party(new: Statement, carried: Sequence[Told]) -> list[Told]:
    """A rent that is nobody's in particular may be the one tenant's, but not one of two tenants'."""

    def party_of(statement: Statement) -> Party:
        return Party() if overrules and statement.party.is_guess else statement.party

    # "Has moved to" follows on from something. If nothing has the same heading, the headings were only topics.
    is_known = bool(new.party.terms) and any(each.statement.party == new.party for each in carried)
    overrules = bool(new.cue) and not is_known
    possible = [each for each in carried if party_of(each.statement).may_be(party_of(new))]
    if are_one(party_of(each.statement) for each in possible):
        return possible
    return [each for each in possible if party_of(each.statement).is_within(party_of(new))]


def _bears_on(old: Statement, new: Statement) -> bool:
    if not (old.slot and new.slot):  # the whole subject ends, or comes back
        return (old.slot or new.slot) != "words"
    # "Not on Monday" says nothing against "on Friday", nor "is small" against "is bright".
    must_agree = old.negated or new.negated or new.slot == "words" or new.cue == "end"
    return old.slot == new.slot and (not must_agree or _agree(old, new))


def _same_family(old: Statement, new: Statement) -> bool:
    alike = any(old.slot in family and new.slot in family for family in (_TIMES, _WORDY))
    return alike and not (old.negated or new.negated)


def _agree(old: Statement, new: Statement) -> bool:
    """ "March 2024" and "3 March 2024" do, as one only adds detail."""
    one, other = set(old.value.split()), set(new.value.split())
    return one <= other or other <= one
