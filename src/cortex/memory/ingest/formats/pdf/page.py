"""What is known of one page of a PDF."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cortex.memory.ingest.formats.blocks import Block


class Box(NamedTuple):
    """In points from the top left."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, rect: Any) -> "Box":
        """From anything of liteparse's that has a place and a size."""
        return cls(rect.x, rect.y, rect.x + rect.width, rect.y + rect.height)

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2


@dataclass
class Page:
    number: int
    blocks: list[Block] = field(default_factory=list)
    body: range = range(0)
    """Which of the blocks run on from page to page: not the footnotes, the comments or a form's entries."""
    header: list[str] = field(default_factory=list)
    footer: list[str] = field(default_factory=list)
    comments: list[Block] = field(default_factory=list)
    is_scan: bool = False
    is_ocr: bool = False
    pictures: list[Box] = field(default_factory=list)
    """Those that are large enough to hold text."""
    in_pictures: list[Block] = field(default_factory=list)
    problem: str | None = None
