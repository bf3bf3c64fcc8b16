"""Reasoners: the one door through which a language model sees the memory. Text goes in, and text comes out."""

from cortex.memory.recall.reasoners.choosing import reasoner_for
from cortex.memory.recall.reasoners.protocol import Prompt, Reasoner

__all__ = ["Prompt", "Reasoner", "reasoner_for"]
