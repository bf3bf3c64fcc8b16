"""What the map hands back: areas with their gists, cards, connections and coverage."""

from dataclasses import dataclass, field
from typing import Literal

from cortex.memory.results import Quote, Refusal
from cortex.memory.tape import Unseen

Level = Literal["T1", "T2", "T3", "T4"]
"""A passage's card, a community of passages, a region of communities, and the whole."""


@dataclass(frozen=True)
class Place:
    address: str
    """`@1` is the whole in version 1 of the partition, `@1.4` a region, `@1.4.2` a community, `@1.4.2.17` a passage."""
    label: str


@dataclass(frozen=True)
class GistLine:
    text: str
    closure: str
    quotes: list[Quote]
    model: str | None = None
    """The model that wrote the line. Without one, the line is its own quote."""


@dataclass(frozen=True)
class Area:
    """A community, a region or the whole."""

    address: str
    level: Level
    label: str
    keywords: list[str]
    passages: int
    sources: list[str]
    """The files that supply the most of it."""
    gist: list[GistLine]
    areas: list["Area"] = field(default_factory=list)
    """The areas inside it, largest first, as deep as was asked."""


@dataclass(frozen=True)
class Card:
    """One passage, by its most telling sentence. `show` gives all of it by its address."""

    address: str
    heading: str
    quote: Quote


@dataclass(frozen=True)
class Map:
    topic: str | None
    version: int | None
    """Of the partition. An empty memory has none."""
    passages: int
    """In the whole memory."""
    trail: list[Place]
    """The way down from the whole to the area that was addressed, which is the last."""
    areas: list[Area]
    """The regions of the whole, the communities of a region, one addressed community, or those about a topic."""
    cards: list[Card]
    """The passages of an addressed community, or those that best match a topic."""
    more: int
    """How many areas or cards the limit left out."""
    unseen: list[Unseen]


@dataclass(frozen=True)
class Connection:
    """Two quotes, and what ties them."""

    kind: Literal["both_mention", "near_in_meaning"]
    """The first is checked against the text. The second is the embeddings' judgement."""
    shared: list[str]
    """Names and rare words that are in both quotes."""
    first: Quote
    second: Quote
    first_area: Place | None
    second_area: Place | None
    score: float


@dataclass(frozen=True)
class Cell:
    """How two areas stand to each other. Every pair has one, made without reading any text."""

    first: Place
    second: Place
    nearness: float
    """The cosine of their mean embeddings."""
    ties: int
    """Passages of one that have a near neighbour in the other."""
    verified: int
    """Relations between them that were checked against the text."""


@dataclass(frozen=True)
class PairCoverage:
    pairs: int
    """Pairs of communities."""
    coarse: float
    """The share of them that have a cell."""
    verified: float
    """The share that have a relation which was checked against the text."""


@dataclass(frozen=True)
class Connections:
    a: str | None
    b: str | None
    path: list[Quote]
    """With two things: quotes that lead from the first to the second. One quote is enough if it names both."""
    connections: list[Connection]
    """With two things, the ties between the path's quotes. Otherwise the surprises, best first."""
    cells: list[Cell]
    """With two things, the cell of their communities. Otherwise the cells of all pairs of regions."""
    coverage: PairCoverage | None
    refusal: Refusal | None
    unseen: list[Unseen]


@dataclass(frozen=True)
class Consolidated:
    """What one consolidation did, and what the map now holds."""

    version: int | None
    repartitioned: bool
    added: int
    """Passages that were read for the first time."""
    passages: int
    communities: int
    regions: int
    model_lines: int = 0


@dataclass(frozen=True)
class Seat:
    """A complete level of the Tower as text for a prompt. It stays the same until the next consolidation."""

    level: Level
    text: str
    tokens: int
