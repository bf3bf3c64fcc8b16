"""The Tape: the lossless, append-only record of everything added, and the only state that matters."""

from cortex.memory.tape.audit import Audit, Damage, audit
from cortex.memory.tape.document import Document, Label, Unread
from cortex.memory.tape.entries import Placement, Record, Version
from cortex.memory.tape.proofs import prove_growth, prove_span
from cortex.memory.tape.side import Partition, SideTape
from cortex.memory.tape.store import TAPE_FILE, Damaged, Tape, timestamp
from cortex.memory.tape.view import Unseen, View, is_inside, served_under, unseen_in
from cortex.memory.tape.writer import Busy, Writer, write_lock, writing

__all__ = [
    "TAPE_FILE",
    "Audit",
    "Busy",
    "Damage",
    "Damaged",
    "Document",
    "Label",
    "Partition",
    "Placement",
    "Record",
    "SideTape",
    "Tape",
    "Unread",
    "Unseen",
    "Version",
    "View",
    "Writer",
    "audit",
    "is_inside",
    "prove_growth",
    "prove_span",
    "served_under",
    "timestamp",
    "unseen_in",
    "write_lock",
    "writing",
]
