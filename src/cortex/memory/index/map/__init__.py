"""The map: the Tower, the Locator, the stored Connectome and the Atlas. It loads numpy, so import it when needed."""

from cortex.memory.index.map.atlas import cells, verified_pairs
from cortex.memory.index.map.chart import Chart, Cite, Gist
from cortex.memory.index.map.consolidation import Update, is_current, is_sound, sketch, stored, update
from cortex.memory.index.map.embedding import Lexicon
from cortex.memory.index.map.keywords import is_empty_word
from cortex.memory.index.map.locator import address_of, area_of, associated, near
from cortex.memory.index.map.sentences import readability, telling
from cortex.memory.index.map.surprises import Surprise, surprises
from cortex.memory.index.map.tower import cite, cited, most_central, passages_at, write_gist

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
