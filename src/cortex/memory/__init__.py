"""The memory: answers from a user's own text, each one quoted, certified and honest about what was not read."""

from cortex.memory.disposable import disposable_memory
from cortex.memory.encryption import change_passphrase, decrypt, encrypt
from cortex.memory.erasure import Affected, Forgotten
from cortex.memory.fences import Fence
from cortex.memory.ingest import Added
from cortex.memory.memory import Memory, Status
from cortex.memory.recall import Answer, Claim, Estimate, Hit, Link, Quote, Refusal, Report, matching_words, plain
from cortex.memory.recall.dial import Budget
from cortex.memory.recall.flowing import flowed
from cortex.memory.recall.judging.submissions import SubmittedClaim, SubmittedConnection
from cortex.memory.recall.maps.views import (
    Area,
    Card,
    Cell,
    Connection,
    Connections,
    Consolidated,
    GistLine,
    Map,
    Place,
)
from cortex.memory.recall.results import Calibration
from cortex.memory.recall.times.history import Delta, Era, Timeline
from cortex.memory.tape import Audit, Unseen
from cortex.memory.tape.storage import Locked, has_passphrase
from cortex.memory.tape.witness import WitnessCheck, Witnessed, WitnessError, Witnesses
from cortex.memory.walls import OutOfScope, scope_set

__all__ = [
    "Added",
    "Affected",
    "Answer",
    "Area",
    "Audit",
    "Budget",
    "Calibration",
    "Card",
    "Cell",
    "Claim",
    "Connection",
    "Connections",
    "Consolidated",
    "Delta",
    "Era",
    "Estimate",
    "Fence",
    "Forgotten",
    "GistLine",
    "Hit",
    "Link",
    "Locked",
    "Map",
    "Memory",
    "OutOfScope",
    "Place",
    "Quote",
    "Refusal",
    "Report",
    "Status",
    "SubmittedClaim",
    "SubmittedConnection",
    "Timeline",
    "Unseen",
    "WitnessCheck",
    "WitnessError",
    "Witnessed",
    "Witnesses",
    "change_passphrase",
    "decrypt",
    "disposable_memory",
    "encrypt",
    "flowed",
    "has_passphrase",
    "matching_words",
    "plain",
    "scope_set",
]
