"""Cuts a record into the passages that search ranks and the reader reads. The tape does not depend on these cuts."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from cortex.memory.lock import LOCK
from cortex.memory.tape import Label, Placement, Record, Version

# A Markdown heading, or a line of reST between or above rules.
_HEADING = re.compile(r"#{1,6} +(\S.{0,119}+)$|(?:[-=~^*#]{3,}\r?\n)? ?(\w.{0,119}+)\n[-=~^*#]{3,}\s*$", re.MULTILINE)


class Cut(NamedTuple):
    start: int
    end: int
    heading: str


def cut_passages(record: Record) -> list[Cut]:
    """Gather whole paragraphs until there is enough to read, and start afresh at each heading."""
    enough, most = LOCK.passages.enough_characters, LOCK.passages.most_characters
    cuts = []
    start = end = body = 0
    heading, line_ended = "", True
    for paragraph in record.paragraphs:
        title, length = line_ended and _HEADING.match(paragraph), len(paragraph)
        if body and (title or (line_ended and body >= enough) or end - start + length > most):
            cuts.append(Cut(start, end, heading))
            start, body = end, 0
        end += length
        if title:
            heading, length = (title[1] or title[2]).strip(), len(paragraph[title.end() :].strip())
        body += length
        line_ended = paragraph[-1] == "\n"
    return [*cuts, Cut(start, end, heading)]


@dataclass(eq=False, slots=True)  # not frozen, which would make it three times dearer to build
class Passage:
    """A stretch of a record, in the file that serves it. One question makes each once, so identity is equality."""

    record: Record
    ordinal: int
    start: int
    end: int
    heading: str
    placement: Placement
    version: Version

    @property
    def text(self) -> str:
        return self.record.text[self.start : self.end]

    @property
    def label(self) -> Label:
        return self.record.label

    @property
    def source(self) -> str:
        return self.version.source

    def line_of(self, offset: int) -> int | None:
        """The line of the file that holds a character of the record."""
        first = self.placement.line
        return first if first is None or self.label.extracted else first + self.record.text.count("\n", 0, offset)


class Span(NamedTuple):
    """Characters of a passage's record. A sentence may reach past the passage itself."""

    passage: Passage
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.passage.record.text[self.start : self.end]

    def stripped(self) -> "Span":
        start = self.end - len(self.text.lstrip())
        return Span(self.passage, start, start + len(self.text.strip()))


def passages_of(record: Record, placement: Placement, version: Version) -> list[Passage]:
    return [Passage(record, ordinal, *cut, placement, version) for ordinal, cut in enumerate(cut_passages(record))]
