"""What the steps of one question share."""

from dataclasses import dataclass, field

from cortex.memory.answer.budget import Meter
from cortex.memory.answer.choir import Choir
from cortex.memory.models import Models
from cortex.memory.outcome import Outcome
from cortex.memory.search import Corpus


@dataclass(frozen=True)
class Inquiry:
    corpus: Corpus
    models: Models
    meter: Meter
    choir: Choir
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """Each look-up so far, so that plans which share one pay for it once."""
