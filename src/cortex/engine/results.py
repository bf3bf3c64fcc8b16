"""What the engine gives back: a reply as it is written, and the record of it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from cortex.engine.router import Spike
from cortex.engine.workers import WorkerResult

# "stop": the model, a stop string or a constraint ended it. "length": max_tokens. "context": the window is full.
# "refusal": a provider declined. "delegations": the model kept asking for more than its limit.
Ending = Literal["stop", "length", "context", "refusal", "delegations", "interrupted"]


@dataclass
class EntropySignal:
    """How unsure the model was as it chose one token, in nats."""

    token: int
    text: str  # what this token added to the transcript
    logit_entropy: float
    attention_entropy: list[float]  # for each layer
    spike: Spike | None = None  # if SILENT's router fired here


@dataclass
class DelegationEvent:
    """Work that was handed over. Its outcome has the same index in `worker_results`."""

    kind: str
    payload: str
    position: int  # how many of the entropy signals come before it
    spike: Spike | None = None  # what set it off, in SILENT
    accepted: bool = False  # the result passed the validation gate
    replaced: str = ""  # the model's own guess, if SILENT put the result in its place


@dataclass(frozen=True)
class Vote:
    agent: int
    temperature: float
    answer: str | None  # normalised; None if the agent gave none


Event = str | DelegationEvent | WorkerResult | Vote


@dataclass
class GenerationResult:
    text: str = ""
    finish_reason: Ending = "interrupted"
    mode: str = "direct"
    # The reply as the model saw it: in AWARE, with its blocks and their results. Put this in a conversation's history.
    transcript: str = field(default="", repr=False)
    total_tokens: int = 0  # that the model wrote; in a council, all agents together
    prompt_tokens: int = 0
    reused_tokens: int = 0  # of the prompt, which were already in the cache
    seconds: float = 0.0
    kv_compression_ratio: float = 1.0
    entropy_signals: list[EntropySignal] = field(default_factory=list, repr=False)
    delegation_events: list[DelegationEvent] = field(default_factory=list)
    worker_results: list[WorkerResult] = field(default_factory=list)
    council_responses: list[str] = field(default_factory=list)  # by agent, and unfinished if the vote was settled
    votes: list[Vote] = field(default_factory=list)  # in the order in which they were cast
    tally: dict[str, int] = field(default_factory=dict)  # the winner first

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
