"""The map: the Tower, the Locator, the stored Connectome and the Atlas. It loads numpy, so import it when needed."""

from cortex.memory.map.store.atlas import cells, verified_pairs
from cortex.memory.map.store.consolidation import Update, is_current, is_sound, sketch, stored, update
from cortex.memory.map.store.embedding import Lexicon
from cortex.memory.map.store.keywords import is_empty_word
from cortex.memory.map.store.locator import address_of, area_of, associated, near
from cortex.memory.map.store.sentences import readability, telling
from cortex.memory.map.store.snapshot import Chart, Cite, Gist
from cortex.memory.map.store.surprises import Surprise, surprises
from cortex.memory.map.store.tower import cite, cited, most_central, passages_at, write_gist

__all__ = [
    "Chart",
    "Cite",
    "Gist",
    "Lexicon",
    "Surprise",
    "Update",
    "address_of",
    "area_of",
    "associated",
    "cells",
    "cite",
    "cited",
    "is_current",
    "is_empty_word",
    "is_sound",
    "most_central",
    "near",
    "passages_at",
    "readability",
    "sketch",
    "stored",
    "surprises",
    "telling",
    "update",
    "verified_pairs",
    "write_gist",
]
