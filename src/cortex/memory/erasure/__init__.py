"""Erasure: takes text off the tape and out of all that was made from it, and keeps it from being added again."""

from cortex.memory.erasure.forgetting import allow, forget
from cortex.memory.erasure.plan import Affected, Forgotten
from cortex.memory.erasure.sieve import sifting
from cortex.memory.erasure.sweeping import Sweeper

__all__ = ["Affected", "Forgotten", "Sweeper", "allow", "forget", "sifting"]
