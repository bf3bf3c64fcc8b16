"""One document for each row of a JSONL file, a CSV file or a sheet."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from cortex.memory.ingest.formats.dates import Dates, date_in_name
from cortex.memory.ingest.formats.fields import Fields, columns_of, sentence, shortened
from cortex.memory.ingest.formats.labels import one_line
from cortex.memory.ingest.formats.tables import find_header
from cortex.memory.tape import Document, Label

Row = tuple[int, list[str]]
"""A line number and the cells there."""

_HEADER_WITHIN = 30
# A turn nested deep in a record, and the notes that Claude exports about its user.
_MODEL_TEXT_INSIDE = ("role: assistant;", "role: assistant)", "conversations_memory: ")


class Rows:
    """Labels the rows of one file or sheet."""

    def __init__(self, name: str, all_rows: Callable[[], Iterable[Fields]], part: str | None = None) -> None:
        self._part = part
        self._day_in_name = date_in_name(name)
        self._dates = Dates(name, lambda: (columns_of(tuple(row)).when(row) or "" for row in all_rows()))

    def document(self, fields: Fields, line: int | None, whole: str | None = None) -> Document:
        """`whole` is the text to use if there is no text field, in place of all the fields with their names."""
        columns = columns_of(tuple(fields))
        text = own = columns.pick(fields, "text")
        thread = columns.pick(fields, "thread")
        time, origin = None, None
        if when := columns.when(fields):
            if time := self._dates.read(when, line):
                origin = "time field"
            elif text:
                text += f"\n\nDate: {when}"
        elif self._day_in_name and not thread:
            time, origin = self._day_in_name, "file name"
        by_model = columns.by_model(fields)
        if text is None:
            is_blank = columns.has("text") and columns.only_labels({k: v for k, v in fields.items() if v})
            text = "" if is_blank else whole or sentence(fields.items())
            by_model = by_model or any(sign in text for sign in _MODEL_TEXT_INSIDE)
        title, author = one_line(columns.pick(fields, "title")), one_line(columns.pick(fields, "author"))
        id = columns.pick(fields, "id")
        kept = own, id, title, author, thread, when, *(when or "").rsplit(" ", 1)
        if own and (others := sentence(columns.others(fields, kept))):
            text += f"\n\n{others}"
        # By place, which is twice as fast as by name.
        label = Label(id, title, author, time, origin, None, self._part, thread, by_model, True)
        return Document(text, label, line)


def read_grid(name: str, grid: Callable[[], Iterable[Row]], part: str | None = None) -> Iterator[Document]:
    """The rows of a grid that may have a title above its header, empty rows, or no header at all.

    `grid` starts from the top each time it is called.
    """

    def filled() -> Iterator[Row]:
        return ((line, cells) for line, cells in grid() if any(cells))

    below = filled()
    top = list(islice(below, _HEADER_WITHIN))
    at = find_header([cells for _, cells in top])
    header = [] if at is None else top[at][1]
    names = _distinct(header)
    rows = Rows(name, lambda: (dict(zip(names, cells, strict=False)) for _, cells in filled()), part)
    for line, cells in top[: at or 0]:
        yield rows.document({}, line, whole="; ".join(filter(None, cells)))
    for line, cells in chain(top if at is None else top[at + 1 :], below):
        if cells == header:  # Repeated where two exports were joined.
            continue
        fields = dict(zip(names, cells, strict=False))
        if beyond := "; ".join(filter(None, cells[len(names) :])):
            yield rows.document(_with_overflow(fields, beyond), line)
        else:
            yield rows.document(fields, line)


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
