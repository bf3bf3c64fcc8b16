"""The engine: a model that hands work to workers when it chooses to, when it falters, or to a council."""

from cortex.backends import BitNetBackend
from cortex.engine.generator import AdaptiveGenerator, DelegationMode
from cortex.engine.results import DelegationEvent, EntropySignal, Event, GenerationResult, Vote
from cortex.engine.router import EntropyRouter, Spike
from cortex.engine.streams import Replies, ReplyStream
from cortex.engine.trace import trace_page
from cortex.engine.workers import WorkerResult
from cortex.inference import Constraint

__all__ = [
    "AdaptiveGenerator",
    "BitNetBackend",
    "Constraint",
    "DelegationEvent",
    "DelegationMode",
    "EntropyRouter",
    "EntropySignal",
    "Event",
    "GenerationResult",
    "Replies",
    "ReplyStream",
    "Spike",
    "Vote",
    "WorkerResult",
    "trace_page",
]
