"""Finds a table's header, and writes its rows so that each makes sense alone."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest

from cortex.memory.ingest.formats.fields import columns_of, sentence

HEADER_WITHIN = 30
"""How many rows at the top of a grid are searched for its header."""

_LONGEST_NAME = 200
_KINDS = re.compile(
    r"(?P<year>(?:19|20)\d\d)|(?P<date>\d{1,4}([-/.])\d\d?\3\d{1,4}(?:[T ].*)?)"
    r"|(?P<number>[-+−($€£¥ ]*\d[\d., ]*[%)€]?)|(?P<address>[^\s@]+@\S+|https?://\S+)"
)


def find_header(rows: list[list[str]]) -> range | None:
    """Which of a grid's first rows name its columns, if any. Narrower rows above them are titles."""
    at = _widest_header_row(rows)
    if at is None or columns_of(tuple(rows[at])).has("text"):
        return None if at is None else range(at, at + 1)
    if at + 2 < len(rows) and _groups(rows[at], rows[at + 1]) and heads_figures(rows[at + 1], rows[at + 2]):
        return range(at, at + 2)
    # A title stands alone in the first column, and a group's name over its own columns.
    return range(at - (at > 0 and _repeats(rows[at]) and _groups(rows[at - 1], rows[at])), at + 1)


def names_in(header: Sequence[list[str]]) -> list[str]:
    """One name a column. Over "2023" and "2024", "Revenue" gives "Revenue 2023" and "Revenue 2024"."""
    if len(header) == 1:
        return header[0]
    *upper, lowest = header
    spread = (accumulate(row + [""] * (len(lowest) - len(row)), _or_left) for row in upper)
    return [" ".join(filter(None, dict.fromkeys(tier))) for tier in zip_longest(*spread, lowest, fillvalue="")]


def _or_left(left: str, cell: str) -> str:
    return cell or left


def paragraphs(rows: list[list[str]], header_rows: int | None = None) -> Iterator[str]:
    """A table inside a document, a paragraph a row. Without `header_rows`, the cells decide."""
    rows = [row for row in rows if any(row)]
    header = header_of(rows, header_rows)
    for row in rows[: header.start if header else None]:
        cells = list(filter(None, dict.fromkeys(row) if header else row))
        yield f"{cells[0].removesuffix(':')}: {cells[1]}" if len(cells) == 2 else "; ".join(cells)
    if header:
        names = [name.removesuffix(":")[:_LONGEST_NAME] for name in names_in(rows[header.start : header.stop])]
        for row in rows[header.stop :]:
            yield sentence(_as_total(row, rows[header.stop]) or zip_longest(names[: len(row)], row, fillvalue=""))


def _as_total(row: list[str], first: list[str]) -> list[tuple[str, str]]:
    """An invoice writes "Subtotal" in a column of figures, beside its amount."""
    filled = [at for at, cell in enumerate(row[: len(first)]) if cell]
    if len(filled) == sum(map(bool, row)) == 2 and not row[0] and kind_of(first[filled[0]]) == "number":
        name, amount = (row[at] for at in filled)
        return [(name.removesuffix(":"), amount)] * (not kind_of(name) and kind_of(amount) == "number")
    return []


def header_of(rows: list[list[str]], header_rows: int | None) -> range | None:
    if len(rows) < 2 or header_rows == 0:
        return None
    found = find_header(rows[:HEADER_WITHIN])
    if header_rows is None:
        return found
    first = next((at for at, row in enumerate(rows[:-1]) if not _is_title(row)), 0)
    stop = max(header_rows, first + 1, found.stop if found and found.start == first else 0)
    return range(first, min(stop, len(rows) - 1))


def heads_figures(row: list[str], other: list[str]) -> bool:
    """Whether it reads as a header beside a row of data: words or years, where that has numbers or dates."""
    kinds = [(kind_of(cell), kind_of(under)) for cell, under in zip(row, other, strict=False) if cell and under]
    return any(theirs for _, theirs in kinds) and all(own is None or own == "year" != theirs for own, theirs in kinds)


def _widest_header_row(rows: list[list[str]]) -> int | None:
    widths = [sum(map(bool, row)) if len(set(filter(None, row))) > 1 else 1 for row in rows]
    usual = max(widths, key=lambda width: (widths.count(width) * (width > 1), width), default=0)
    for at, row in enumerate(rows):
        columns = columns_of(tuple(row))
        if columns.has("text") and (widths[at] > 1 or at == 0):
            return at
        # A header may leave its corner empty, but a title or an "Exported by" line is narrower than what follows.
        if widths[at] >= usual or (widths[at] >= max(usual * 0.75, 2)) or (widths[at] == usual - 1 and not row[0]):
            if usual == 1 or at + 1 == len(rows):
                return None
            return at if _names_columns(row, rows[at + 1]) else None
    return None


def _groups(upper: list[str], lower: list[str]) -> bool:
    """Does a cell of the upper row span several of the lower? It is repeated, or else followed by an empty one."""
    upper = upper + [""] * (len(lower) - len(upper))
    spanning = {
        at
        for at in range(len(lower) - 1)
        if upper[at] and upper[at + 1] in ("", upper[at]) and "" != lower[at] != lower[at + 1] != ""
    }
    others = (at for at in range(len(lower)) if upper[at] and not {at, at - 1} & spanning)
    return bool(spanning) and not _is_title(upper) and all(lower[at] in ("", upper[at]) for at in others)


def _is_title(row: list[str]) -> bool:
    return bool(row[0]) and len(set(filter(None, row))) == 1


def _repeats(row: list[str]) -> bool:
    """A header with the same name twice, or with none at its left, needs the row above it."""
    names = list(filter(None, row))
    return len(set(names)) < len(names) or not row[0]


def _names_columns(row: list[str], below: list[str]) -> bool:
    """A header is short, and where it holds a number or a date, the cell below holds something else."""
    if row == below or any(len(cell) > _LONGEST_NAME for cell in row):
        return False
    if row[0].endswith(":") and below[0].endswith(":"):
        return False
    return not any((kind := kind_of(cell)) and kind == kind_of(under) for cell, under in zip(row, below, strict=False))


def kind_of(cell: str) -> str | None:
    match = _KINDS.fullmatch(cell[:_LONGEST_NAME])
    return match.lastgroup if match else None
