"""Recall: from a question to ranked passages, or to a quoted and certified answer."""

from cortex.memory.recall.highlight import matching_words
from cortex.memory.recall.lookup import find_version, show
from cortex.memory.recall.models import Models
from cortex.memory.recall.results import Answer, Claim, Estimate, Hit, Link, Quote, Refusal, Report, plain
from cortex.memory.recall.search import search

__all__ = [
    "Answer",
    "Claim",
    "Estimate",
    "Hit",
    "Link",
    "Models",
    "Quote",
    "Refusal",
    "Report",
    "find_version",
    "matching_words",
    "plain",
    "search",
    "show",
]
