"""Search: the BM25 index, the retrievers and the reranker. All of it can be rebuilt from the tape."""

from cortex.memory.search.addresses import WHOLE, Address, is_community, region_of
from cortex.memory.search.corpus import (
    KEY_BITS,
    Corpus,
    IndexDamaged,
    Retriever,
    Scores,
    best_first,
    lasting_key,
    runs_on,
    same_document,
)
from cortex.memory.search.highlight import matching_words
from cortex.memory.search.hits import search
from cortex.memory.search.index_sync import following
from cortex.memory.search.lexical import LexicalIndex, context_of, with_context
from cortex.memory.search.map_manifest import mapped
from cortex.memory.search.penalties import apply_penalties
from cortex.memory.search.queries import all_of, any_of
from cortex.memory.search.references import find_version, show
from cortex.memory.search.retrieval import retrieve

__all__ = [
    "KEY_BITS",
    "WHOLE",
    "Address",
    "Corpus",
    "IndexDamaged",
    "LexicalIndex",
    "Retriever",
    "Scores",
    "all_of",
    "any_of",
    "apply_penalties",
    "best_first",
    "context_of",
    "find_version",
    "following",
    "is_community",
    "lasting_key",
    "mapped",
    "matching_words",
    "region_of",
    "retrieve",
    "runs_on",
    "same_document",
    "search",
    "show",
    "with_context",
]
