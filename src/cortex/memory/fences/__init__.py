"""The Fences: what decides whether a claim may be said, and the certificate that lets others check."""

from cortex.memory.fences.certificate import ClosedClaim, ClosedConnection, certify, public_key
from cortex.memory.fences.claims import Fence, asserted, rests_on_facts, widen
from cortex.memory.fences.connections import states, two_events, unstated
from cortex.memory.fences.names import Spellings, name_runs
from cortex.memory.fences.oracle import Oracle, Stance, windows
from cortex.memory.fences.register import complaint, cut_frame, frames, in_full, with_its_frames, with_its_register
from cortex.memory.text.numbers import missing_number
from cortex.memory.text.words import content_words, is_statement, stems, subject_of

__all__ = [
    "ClosedClaim",
    "ClosedConnection",
    "Fence",
    "Oracle",
    "Spellings",
    "Stance",
    "asserted",
    "certify",
    "complaint",
    "content_words",
    "cut_frame",
    "frames",
    "in_full",
    "is_statement",
    "missing_number",
    "name_runs",
    "public_key",
    "rests_on_facts",
    "states",
    "stems",
    "subject_of",
    "two_events",
    "unstated",
    "widen",
    "windows",
    "with_its_frames",
    "with_its_register",
]
