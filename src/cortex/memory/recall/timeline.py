"""Tells how the whole memory, or one topic, changed over time."""

from cortex.memory.recall.history import Delta, Era, Timeline

__all__ = ["Delta", "Era", "Timeline"]
