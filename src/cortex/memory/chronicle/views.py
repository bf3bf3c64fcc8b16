"""What a timeline is made of."""

from dataclasses import dataclass
from typing import Literal

from cortex.memory.results import Quote

Kind = Literal["appears", "changes", "contradicts", "ends"]
DatedBy = Literal["record", "heading", "text", "edit"]


@dataclass(frozen=True)
class Delta:
    """One step in the story. The quote is the tape's; its kind and subject are a rule's reading of it."""

    kind: Kind
    time: str
    """ISO 8601, as precise as its source."""
    dated_by: DatedBy
    """The record's own time, a heading above the quote, a date in the quote, or when an edit reached the memory."""
    subject: str
    quote: Quote
    replaces: Quote | None = None
    """The earlier statement that it changes, contradicts or ends. Never text that is no longer served."""
    happened: str | None = None
    """What a relative date in the quote comes to, such as "7 May 2023" for "yesterday"."""
    speaker: str | None = None
    """Who "I" is in the quote."""


@dataclass(frozen=True)
class Era:
    start: str
    end: str
    label: list[str]
    """The words that set it apart from the other eras."""
    records: int
    deltas: list[Delta]
    """The most telling ones, oldest first."""


@dataclass(frozen=True)
class Timeline:
    topic: str | None
    eras: list[Era]
    arc: list[Delta]
    """The whole story in one delta an era."""
    edits: list[Delta]
    """What was added or changed in edited files that have no date, oldest first."""
    dated: int
    undated: int
    """Records with no date, which have no place in an era. With a topic, both count only those that mention it."""
    complete: bool = True
    """False if deltas were left out to keep within the limit."""
