"""Settings of language models that run on the processor."""

from pydantic import Field

from cortex.settings.section import Section


class CpuSettings(Section):
    weight_bits: int = Field(default=8, ge=4, le=8, multiple_of=4)
    """4 makes a language model on the processor write faster, in about 60% of the memory, and less exactly than 8."""
