"""Ingest: files become documents on the tape, and records become passages and sentences. No model takes part."""

from cortex.memory.ingest.intake import Added, Intake
from cortex.memory.ingest.passages import Cut, Passage, cut_passages, passages_of
from cortex.memory.ingest.paths import locate, path_key, resolved, served_by_name
from cortex.memory.ingest.sentences import sentence_spans

__all__ = [
    "Added",
    "Cut",
    "Intake",
    "Passage",
    "cut_passages",
    "locate",
    "passages_of",
    "path_key",
    "resolved",
    "sentence_spans",
    "served_by_name",
]
