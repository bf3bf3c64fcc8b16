"""What a reader is."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from cortex.memory.search.excerpts import Excerpt, Line


class Proposal(NamedTuple):
    text: str
    source: Literal["span", "sentences", "model", "server"]
    """Which weights of the confidence model apply. A server's model does not say how sure it is."""
    signals: Mapping[str, float]
    """How sure the reader is, in its own terms. The confidence model has a weight for each."""
    line: Line | None = None
    """Where it found the words, if it says."""

    @property
    def is_written(self) -> bool:
        """By a language model, and not marked in the text."""
        return self.source in ("model", "server")


class Reader(Protocol):
    def read(self, question: str, excerpts: Sequence[Excerpt]) -> list[Proposal]: ...
