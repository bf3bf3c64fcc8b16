"""Reasoners: the one door through which a language model sees the memory. Text goes in, and text comes out."""

from cortex.memory.answer.llm.choosing import reasoner_for
from cortex.memory.answer.llm.protocol import Prompt, Reasoner

__all__ = ["Prompt", "Reasoner", "reasoner_for"]
