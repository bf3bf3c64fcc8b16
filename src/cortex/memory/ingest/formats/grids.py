"""Finds the tables in a sheet or a CSV file, each with its title and header, and reads their rows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from cortex.memory.ingest.formats.fields import Fields, shortened
from cortex.memory.ingest.formats.labels import one_line
from cortex.memory.ingest.formats.rows import Rows
from cortex.memory.ingest.formats.tables import HEADER_WITHIN, find_header, heads_figures, kind_of, names_in
from cortex.memory.tape import Document

Row = tuple[int, list[str]]
"""A line number and the cells there."""

_TITLE_ROWS = 3  # above a table that is not the first


class _Table(NamedTuple):
    header: list[list[str]]
    names: list[str]
    title: str | None


def read_grid(name: str, grid: Callable[[], Iterable[Row]], part: str | None = None) -> Iterator[Document]:
    """`grid` starts from the top each time it is called."""

    def all_fields() -> Iterator[Fields]:
        return (dict(zip(table.names, cells, strict=False)) for table, _, cells in _in_tables(grid()) if table)

    rows = Rows(name, all_fields, part)
    for table, line, cells in _in_tables(grid()):
        if table is None:
            yield rows.document({}, line, whole=_as_title(cells))
            continue
        fields = dict(zip(table.names, cells, strict=False))
        if beyond := "; ".join(filter(None, cells[len(table.names) :])):
            fields = _with_overflow(fields, beyond)
        yield rows.document(fields, line, caption=table.title)


def _in_tables(grid: Iterable[Row]) -> Iterator[tuple[_Table | None, int, list[str]]]:
    """Each row of data with its table, and each title with none."""
    unread = _filled(grid)
    ahead = deque(islice(unread, HEADER_WITHIN))
    header = find_header([cells for _, cells, _ in ahead])
    table, above = _Table([], [], None), list[str]()
    while ahead:
        if header:
            top = [ahead.popleft()[:2] for _ in range(header.stop)]
            yield from ((None, line, cells) for line, cells in top[: header.start])
            table, above = _table([cells for _, cells in top], header.start), []
        else:
            line, cells, _ = ahead.popleft()
            if cells not in table.header:  # repeated where two exports were joined
                yield table, line, cells
                above = cells
        ahead.extend(islice(unread, HEADER_WITHIN - len(ahead)))
        header = _next_header(ahead, table, above) if ahead and above and ahead[0][2] else None


def _filled(grid: Iterable[Row]) -> Iterator[tuple[int, list[str], bool]]:
    """The rows that hold anything, and whether each follows an empty one."""
    follows_gap = False
    for line, cells in grid:
        if is_filled := any(cells):
            yield line, cells, follows_gap
        follows_gap = not is_filled


def _next_header(ahead: deque[tuple[int, list[str], bool]], table: _Table, above: list[str]) -> range | None:
    """After an empty row, another table begins only with a header that cannot be a row of the last one."""
    for at, (_, cells, _) in enumerate(islice(ahead, min(_TITLE_ROWS + 1, len(ahead) - 1))):
        if len(filled := set(filter(None, cells))) == 1:
            continue
        if table.header and cells == table.header[0]:
            return range(at, at + len(table.header)) if at and at + len(table.header) < len(ahead) else None
        _, below, is_apart = ahead[at + 1]
        if is_apart or len(filled) * 2 <= sum(map(bool, below)) or not _is_header(cells, above, below, bool(at)):
            return None
        found = find_header([cells for _, cells, _ in islice(ahead, at, at + 3)])
        return range(at, at + found.stop) if found and not found.start else None
    return None


def _is_header(row: list[str], above: list[str], below: list[str], has_title: bool) -> bool:
    """One "TBD" in a column of figures is no header. It takes two, a title, or rows of another shape below."""
    if len(set(filter(None, row))) < _width(row) and all(row[:1]):  # the same word twice, such as "off"
        return False
    if any(cell and cell in others for cell, *others in zip(row, above, below, strict=False)):
        return False
    kinds = [(kind_of(one), kind_of(other)) for one, other in zip(above, below, strict=False) if one and other]
    if _width(above) != _width(row) == _width(below) or any(one != other for one, other in kinds):
        return heads_figures(row, above) or (heads_figures(row, below) and _width(above) != _width(row))
    return heads_figures(row, above) and (has_title or sum(one == "number" for one, _ in kinds) > 1)


def _width(row: list[str]) -> int:
    return sum(map(bool, row))


def _table(top: list[list[str]], titles: int) -> _Table:
    title = one_line("; ".join(map(_as_title, top[:titles])))
    return _Table(top[titles:], _distinct(names_in(top[titles:])), title)


def _as_title(cells: list[str]) -> str:
    return "; ".join(filter(None, dict.fromkeys(cells)))


def _with_overflow(fields: Fields, beyond: str) -> Fields:
    """Keep cells that have no column. After a text column they are its text, cut at a separator left unquoted."""
    last = next(reversed(fields), "")
    return fields | ({last: f"{fields[last]}, {beyond}"} if last.lower() == "text" else {"": beyond})


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header[: max((i + 1 for i, cell in enumerate(header) if cell), default=0)], 1):
        name = shortened(" ".join(cell.split()).removesuffix(":")) or f"column {number}"
        names[f"{name} (column {number})" if name in names else name] = None
    return list(names)
