"""Holds the tape against every checkpoint that a witness has. Nothing that the memory says is taken on trust."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from cortex import progress, verify
from cortex.memory.tape import merkle
from cortex.memory.tape.audit import Audit
from cortex.memory.tape.store import Damaged, Tape
from cortex.memory.witness.checkpoints import Checkpoint
from cortex.memory.witness.places import Witness

Kind = Literal["rewritten", "rolled_back", "other_key", "bad_checkpoint", "no_checkpoint"]


@dataclass(frozen=True)
class Objection:
    kind: Kind
    message: str
    """About the first checkpoint that shows it."""
    checkpoints: int
    """How many show it."""


@dataclass(frozen=True)
class Testimony:
    place: str
    checkpoints: int
    entries: int
    """The tape begins with this many entries that the witness saw."""
    first_seen: str | None
    """The witness says nothing of what was done to the tape before this."""
    last_seen: str | None
    objections: list[Objection]


@dataclass(frozen=True)
class WitnessCheck:
    ok: bool
    audit: Audit
    """Checkpoints bind the hash tree. The audit shows that the text is what the tree says."""
    witnesses: list[Testimony]
    erased: int
    """How many entries are only hashes now. No witness can tell who erased them, or vouch for what stands in."""


def testimony(witness: Witness, files: list[Path], tape: Tape) -> Testimony:
    """`files` must have been listed before this call, or another process's write could look like a rollback."""
    now, vouched_for = Checkpoint.of(tape), 0
    times: list[datetime] = []
    faults: list[tuple[Kind, str]] = []
    with progress.task("Checking checkpoints", len(files)) as advance:
        for file in files:
            advance(1)
            try:
                then, seen = witness.read(file)
            except verify.Invalid as problem:
                faults.append(("bad_checkpoint", f"The checkpoint {file.name} is no good: {problem}."))
                continue
            times.append(seen)
            if found := _faults(then, _spelt(seen), now, tape):
                faults += found
            else:
                vouched_for = max(vouched_for, then.size)
    counts, first = Counter(kind for kind, _ in faults), dict(reversed(faults))
    objections = [Objection(kind, first[kind], count) for kind, count in counts.items()]
    if not files:
        objections.append(Objection("no_checkpoint", f"There is no checkpoint in {witness.folder}.", 0))
    first_seen, last_seen = (_spelt(min(times)), _spelt(max(times))) if times else (None, None)
    return Testimony(witness.place, len(files), vouched_for, first_seen, last_seen, objections)


def _faults(then: Checkpoint, seen: str, now: Checkpoint, tape: Tape) -> list[tuple[Kind, str]]:
    """A checkpoint counts whoever signed it. Otherwise a new key would disown all that the old one had signed."""
    faults: list[tuple[Kind, str]] = []
    if then.key != now.key:
        faults.append(("other_key", f"On {seen} the memory's key was {then.key}. Now it is {now.key}."))
    if then.size > now.size:
        faults.append(("rolled_back", f"On {seen} the tape had {then.size:,} entries. Now it has {now.size:,}."))
    elif not _grew_from(then, now, tape):
        faults.append(("rewritten", f"The tape's first {then.size:,} entries are not those that it had on {seen}."))
    return faults


def _grew_from(then: Checkpoint, now: Checkpoint, tape: Tape) -> bool:
    if then.size <= 0:
        return (then.size, then.root) == (0, merkle.EMPTY_ROOT.hex())
    try:
        proof = merkle.consistency_path(tape.subtree, then.size, 0, now.size)
    except Damaged:
        return False
    return verify.consistent(then.size, bytes.fromhex(then.root), now.size, bytes.fromhex(now.root), proof)


def _spelt(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")
