"""What the memory hands back: hits, quotes, claims, refusals, reports and answers."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from cortex.memory.ingest import FileState, Span, file_state
from cortex.memory.tape import Tape, Unseen


@dataclass(frozen=True, kw_only=True)
class Quote:
    """Text exactly as the tape has it, and where it came from."""

    text: str
    source: str
    record_id: str
    line: int | None
    page: int | None
    part: str | None
    title: str | None
    author: str | None
    time: str | None
    """When it was written, if the source says. Never a file's modification time."""
    time_origin: str | None
    added_at: str
    model_written: bool
    ocr: bool = False
    """It was recognised in a scan or a picture, so it may be misread."""
    file_state: FileState = None
    """Its file has been "deleted" or moved, or has "changed" in a way that could not be taken in just now."""

    @classmethod
    def of(cls, span: Span, tape: Tape, **more: Any) -> Self:
        passage, label = span.passage, span.passage.label
        return cls(
            text=span.text,
            source=passage.source,
            record_id=passage.record.id,
            line=passage.line_of(span.start),
            page=label.page,
            part=label.part,
            title=label.title,
            author=label.author,
            time=label.time,
            time_origin=label.time_origin,
            added_at=tape.added_at(passage.record.entry),
            model_written=label.model_written,
            ocr=label.ocr,
            file_state=file_state(passage.version),
            **more,
        )


@dataclass(frozen=True, kw_only=True)
class Hit(Quote):
    score: float


@dataclass(frozen=True)
class Claim:
    text: str
    closure: str
    quotes: list[Quote]
    basis: dict[str, Any] | None = None
    """The rule behind a `derived` claim, or the model whose judgement an `oracle` claim is."""


@dataclass(frozen=True)
class Link:
    """A connection between two of an answer's claims, which it names by their places."""

    kind: str
    first: int
    second: int
    text: str
    closure: str
    quotes: list[Quote]


@dataclass(frozen=True)
class Estimate:
    """A count, or a share from 0 to 1, with its 95% interval."""

    value: float
    low: float
    high: float
    exact: bool
    """Everything was tested, and by its words alone."""
    of: str
    """What was counted, and who judged."""
    read: int
    population: int
    """How many passages were tested, and how many there were to test."""


@dataclass(frozen=True)
class Refusal:
    kind: Literal["no_evidence", "not_closed", "conflict", "budget_exhausted", "absence_unproven"]
    message: str


@dataclass(frozen=True)
class Report:
    """How far an answer can be trusted. What was not measured is None."""

    coverage: float
    """The share of the text that a model read. All of it was searched by its words."""
    fidelity: dict[str, int]
    """How much was read at each level of detail. T0 is the text itself, in words."""
    independent_sources: int
    """People's texts behind the answer. Copies and near-copies count once, and model-written text not at all."""
    dropped_claims: int
    unseen: list[Unseen]
    residuum_lower_bound: int
    """At least this many passages match the question as well as one that was quoted, and were not read."""
    pair_coverage: float | None = None
    """The share of pairs of the map's communities that have a coarse cell."""
    verified_pairs: float | None = None
    """The share of them with a relation that was checked against the text."""
    next_step: dict[str, Any] | None = None
    """The budget, in `tokens` and `seconds`, that `gives` the next significant figure. Empty once all is read."""
    model: dict[str, Any] | None = None
    """A language model's name, its calls and tokens, and how many of those came from a cache."""


@dataclass(frozen=True)
class Answer:
    question: str
    text: str | None
    refusal: Refusal | None
    claims: list[Claim]
    report: Report
    certificate: dict[str, Any] | None
    """There is one whenever there are claims, as there are on both sides of a conflict."""
    nearest: list[Hit] = field(default_factory=list)
    """With a refusal, the passages that came closest."""
    connections: list[Link] = field(default_factory=list)
    estimate: Estimate | None = None
    plan: dict[str, Any] | None = None
    dropped: list[str] = field(default_factory=list)
    """Why claims were dropped."""
    confidence: float | None = None
    """The chance that the text, or else the guess, is right. Counts, summaries and checks have none."""
    guess: Claim | None = None
    """With a refusal, the likeliest answer that the quotes bear out."""
    replaced: list[Claim] = field(default_factory=list)
    """Older statements that the answer overrules. They are also the last of its claims."""
    understood: str | None = None
    """The question as it was looked up, if the conversation or a misspelling made that differ."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of how it was answered, such as that no language model read."""

    @property
    def extent(self) -> str:
        """How much was read, in words. 100% means all of it."""
        share, estimate = self.report.coverage, self.estimate
        if estimate and not share and (estimate.read or not estimate.population):  # a count that needed no model
            passages = f"{estimate.read:,} passage{'s' * (estimate.read != 1)}"
            return f"Searched all your text, and checked {passages} word by word"
        percent = math.floor(100 * share) if share >= 0.1 else float(f"{100 * share:.2g}")
        return f"Read {'under 0.001' if 0 < share < 1e-5 else f'{percent:g}'}% of your text"

    def to_dict(self) -> dict[str, Any]:
        return plain(self)


@dataclass(frozen=True)
class Calibration:
    model: str
    windows: dict[str, int]
    """For each arm, the most tokens at which the model passed, as it did at all fewer. 0 if it never did."""
    accuracy: dict[str, dict[str, float]]
    """For each arm, the share right at each length that was tried."""
    seat_tokens: int
    """What each of its seats will be shown."""


def plain(result: Any) -> dict[str, Any]:
    """A result as JSON has it: dictionaries and lists."""
    return asdict(result, dict_factory=lambda pairs: {k: list(v) if isinstance(v, tuple) else v for k, v in pairs})
