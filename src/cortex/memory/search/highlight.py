"""Finds where a query's words stand in a text, for showing them."""

import re

from cortex.memory.text.analyzer import content_terms, terms
from cortex.verify import UNSPACED

_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")


def matching_words(query: str, text: str) -> list[tuple[int, int]]:
    wanted = set(content_terms(query))
    return [word.span() for word in _WORD.finditer(text) if not wanted.isdisjoint(terms(word[0]))]
