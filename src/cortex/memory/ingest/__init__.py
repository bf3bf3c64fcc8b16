"""Ingest: files become documents on the tape, and records become passages. No model takes part."""

from cortex.memory.ingest.freshness import FileState, file_state, is_at_home, read_fresh, stamp_home
from cortex.memory.ingest.intake import Added, Intake
from cortex.memory.ingest.moves import Origin
from cortex.memory.ingest.passages import Cut, Passage, Span, cut_passages, passages_of
from cortex.memory.ingest.paths import in_scopes, locate, on_disk, path_key, resolved, served_by_name
from cortex.memory.ingest.walk import EXPORT_MARK

__all__ = [
    "EXPORT_MARK",
    "Added",
    "Cut",
    "FileState",
    "Intake",
    "Origin",
    "Passage",
    "Span",
    "cut_passages",
    "file_state",
    "in_scopes",
    "is_at_home",
    "locate",
    "on_disk",
    "passages_of",
    "path_key",
    "read_fresh",
    "resolved",
    "served_by_name",
    "stamp_home",
]
