"""Ingest: files become documents on the tape, and records become passages. No model takes part."""

from cortex.memory.ingest.intake import Added, Intake
from cortex.memory.ingest.moves import Origin
from cortex.memory.ingest.passages import Cut, Passage, Span, cut_passages, passages_of
from cortex.memory.ingest.paths import in_scopes, locate, path_key, resolved, served_by_name

__all__ = [
    "Added",
    "Cut",
    "Intake",
    "Origin",
    "Passage",
    "Span",
    "cut_passages",
    "in_scopes",
    "locate",
    "passages_of",
    "path_key",
    "resolved",
    "served_by_name",
]
