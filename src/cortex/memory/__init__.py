"""The memory: answers from a user's own text, each with verified quotes, and honest about what was not read."""

from cortex.memory.answer.budget import Budget
from cortex.memory.answer.submissions.schema import SubmittedClaim, SubmittedConnection
from cortex.memory.chronicle.views import Delta, Era, Timeline
from cortex.memory.disposable import CachedMemory, cached_memories, disposable_memory
from cortex.memory.encryption import change_passphrase, decrypt, encrypt
from cortex.memory.erasure import Affected, Forgotten
from cortex.memory.fences import Fence
from cortex.memory.ingest import Added
from cortex.memory.map.views import (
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
from cortex.memory.memory import Memory, Status
from cortex.memory.results import Answer, Calibration, Claim, Estimate, Hit, Link, Quote, Refusal, Report, plain
from cortex.memory.scopes import OutOfScope, scope_set
from cortex.memory.search import matching_words
from cortex.memory.tape import Audit, Unseen
from cortex.memory.tape.storage import Locked, has_passphrase
from cortex.memory.text.whitespace import collapse_whitespace
from cortex.memory.witness import WitnessCheck, Witnessed, WitnessError, Witnesses

__all__ = [
    "Added",
    "Affected",
    "Answer",
    "Area",
    "Audit",
    "Budget",
    "CachedMemory",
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
    "cached_memories",
    "change_passphrase",
    "collapse_whitespace",
    "decrypt",
    "disposable_memory",
    "encrypt",
    "has_passphrase",
    "matching_words",
    "plain",
    "scope_set",
]
