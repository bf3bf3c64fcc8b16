"""The whole loop in under a minute, on a simulated person, with a browser profile and a folder that are thrown away."""

from cortex.focus.demo.story import demonstrate

__all__ = ["demonstrate"]
