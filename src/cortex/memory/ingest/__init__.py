"""Ingest: files become documents on the tape, and records become passages. No model takes part."""

from cortex.memory.ingest.intake import Added, Intake
from cortex.memory.ingest.passages import Cut, Passage, Span, cut_passages, passages_of
from cortex.memory.ingest.paths import locate, path_key, resolved, served_by_name

__all__ = [
    "Added",
    "Cut",
    "Intake",
    "Passage",
    "Span",
    "cut_passages",
    "locate",
    "passages_of",
    "path_key",
    "resolved",
    "served_by_name",
]
