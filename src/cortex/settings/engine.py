"""Settings of the engine."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from cortex.settings.section import Section

DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"  # Apache-2.0
_ANY_CASE = BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)


class TurboQuantSettings(Section):
    enabled: bool = True
    """Compress the KV cache while generating."""
    bits: int = Field(default=4, ge=2, le=4)
    """Bits for each cached value."""
    interval: int = Field(default=64, gt=0, multiple_of=64)
    """Steps between compressions: a multiple of 64."""
    levels: Literal["lloyd-max", "uniform"] = "lloyd-max"
    """How the values that a code can stand for are spaced."""
    qjl: bool = False
    """Spend one more bit on each key, to take the bias out of attention scores."""


class SamplingSettings(Section):
    temperature: float = Field(default=0.0, ge=0, allow_inf_nan=False)
    """How freely tokens are drawn. 0 always takes the likeliest."""
    top_p: float = Field(default=1.0, gt=0, le=1)
    """Draw from the likeliest tokens that together have this probability."""
    top_k: NonNegativeInt = 0
    """Draw from this many of the likeliest tokens. 0 sets no limit."""
    min_p: float = Field(default=0.0, ge=0, le=1)
    """Leave out tokens with less than this share of the likeliest one's probability."""
    seed: NonNegativeInt | None = None
    """Makes the draws repeatable."""


class RouterSettings(Section):
    logit_z_threshold: float = Field(default=1.0, allow_inf_nan=False)
    """SILENT pauses when the next token's entropy is this many deviations above the reply's mean."""
    spread_z_threshold: float = Field(default=2.0, allow_inf_nan=False)
    """It also pauses when the spread of attention entropy across layers is this many above."""
    warm_up: int = Field(default=3, ge=2)
    """Tokens at the start of a reply that only set the baseline."""
    cool_down: NonNegativeInt = 4
    """Tokens after a delegation in which no other begins."""


class AdaptiveEngineSettings(Section):
    model: str = DEFAULT_MODEL
    """The model that answers: a Hugging Face id, a folder, a GGUF file, ollama:NAME, openai:NAME or anthropic:NAME."""
    mode: Annotated[Literal["aware", "silent", "council", "direct"], _ANY_CASE] = "aware"
    """How the model gets help: it asks (aware), is watched (silent), votes (council), or gets none (direct)."""
    council_size: int = Field(default=3, ge=1, le=64)
    """Agents in a council."""
    council_temperature: float = Field(default=0.7, gt=0, allow_inf_nan=False)
    """How much hotter a council's last agent is than its first."""
    max_delegations: PositiveInt = 16
    """The most tasks that one reply may hand to workers."""
    landmarks: int = Field(default=2048, ge=8)
    """How many positions of the main cache a worker on the same model sees."""
    max_tokens: PositiveInt = 1024
    """The longest reply, in tokens."""
    speculate: bool = True
    """Check several guessed tokens a step. The reply stays the same."""
    draft_model: str = Field(default="auto", min_length=1)
    """A small local model that guesses tokens for one on the processor, or none. auto has one for large models."""
    router: RouterSettings = RouterSettings()
    sampling: SamplingSettings = SamplingSettings()
    turbo_quant: TurboQuantSettings = TurboQuantSettings()
