"""Rewrites a passage as the plain prose that the models were trained on, keeping track of where each part came from."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cortex.memory.ingest import Passage

# All but struck-out text and Markdown's marks for bold and code.
_READABLE = re.compile(r"~~[^~\n]+~~|((?:[^\s`*~]|(?<!\*)\*(?!\*)|~(?!~))+|\s+)")
_TABLE = re.compile(r"^(\|.*\|)[ \t\r]*\n\|[-:| ]+\|[ \t\r]*$((?:\n\|.*)*)", re.MULTILINE)
_CELL = re.compile(r"\| *([^|\n]*?) *(?=\|)")


class Prose(NamedTuple):
    text: str
    origins: list[int | None]
    """Each character's offset in the record, or None if it was put in."""


def as_prose(passage: Passage) -> Prose:
    text, origins = passage.record.text, list[int | None]()
    pieces: list[str] = []
    for part in _parts(passage):
        if isinstance(part, str):
            pieces.append(part)
            origins += [None] * len(part)
            continue
        for run in _READABLE.finditer(text, *part):
            if run[1] and not (run[1].isspace() and pieces[-1:] == [" "]):
                pieces.append(" " if run[1].isspace() else run[1])
                origins += range(run.start(), run.start() + len(pieces[-1]))
    return Prose("".join(pieces), origins)


def _parts(passage: Passage) -> Iterator[tuple[int, int] | str]:
    """Stretches of the record, and the column names that make each cell of a Markdown table read alone."""
    text, at = passage.record.text, passage.start
    tables = _TABLE.finditer(text, 0, passage.end) if "|" in passage.text else ()
    for table in (each for each in tables if each.end() > passage.start and each[2]):
        yield at, max(at, table.start())
        at, columns = table.end(), _CELL.findall(table[1])
        for row in re.compile(r"\|.*").finditer(text, max(table.start(2), passage.start), at):
            for number, (column, cell) in enumerate(zip(columns, _CELL.finditer(text, *row.span()), strict=False)):
                yield from ("; " * bool(number) + f"{column}: ", cell.span(1))
            yield ". "
    yield at, passage.end
