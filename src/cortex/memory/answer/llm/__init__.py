"""Reasoners: the only code that talks to a language model. Text goes in, and text comes out."""

from cortex.memory.answer.llm.protocol import Prompt, Reasoner, Reply

__all__ = ["Prompt", "Reasoner", "Reply"]
