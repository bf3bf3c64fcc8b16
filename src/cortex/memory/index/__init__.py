"""Indexes: everything here is derived from the tape, and can be deleted and rebuilt."""

from cortex.memory.index.addresses import WHOLE, Address, is_community, region_of
from cortex.memory.index.connectome import fire
from cortex.memory.index.corpus import (
    KEY_BITS,
    Corpus,
    IndexDamaged,
    Scores,
    best_first,
    lasting_key,
    runs_on,
    same_document,
)
from cortex.memory.index.follower import following
from cortex.memory.index.joining import join_if_small
from cortex.memory.index.lexical import LexicalIndex, context_of, with_context
from cortex.memory.index.mapped import mapped
from cortex.memory.index.mending import mend
from cortex.memory.index.names import identifiers as find_identifiers
from cortex.memory.index.names import names as find_names
from cortex.memory.index.names import speaker as find_speaker
from cortex.memory.index.queries import all_of, any_of
from cortex.memory.index.standing import settle
from cortex.memory.index.words import are_function_words, content_terms, terms

__all__ = [
    "KEY_BITS",
    "WHOLE",
    "Address",
    "Corpus",
    "IndexDamaged",
    "LexicalIndex",
    "Scores",
    "all_of",
    "any_of",
    "are_function_words",
    "best_first",
    "content_terms",
    "context_of",
    "find_identifiers",
    "find_names",
    "find_speaker",
    "fire",
    "following",
    "is_community",
    "join_if_small",
    "lasting_key",
    "mapped",
    "mend",
    "region_of",
    "runs_on",
    "same_document",
    "settle",
    "terms",
    "with_context",
]
