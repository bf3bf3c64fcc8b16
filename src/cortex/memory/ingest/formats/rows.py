"""One document for each row of a JSONL file, a CSV file or a sheet."""

from collections.abc import Callable, Iterable

from cortex.memory.ingest.formats.dates import Dates, date_in_name
from cortex.memory.ingest.formats.fields import Fields, columns_of, sentence
from cortex.memory.ingest.formats.labels import one_line
from cortex.memory.tape import Document, Label

# A turn nested deep in a record, and the notes that Claude exports about its user.
_MODEL_TEXT_INSIDE = ("role: assistant;", "role: assistant)", "conversations_memory: ")


class Rows:
    """Labels the rows of one file or sheet."""

    def __init__(self, name: str, all_rows: Callable[[], Iterable[Fields]], part: str | None = None) -> None:
        self._part = part
        self._day_in_name = date_in_name(name)
        self._dates = Dates(name, lambda: (columns_of(tuple(row)).when(row) or "" for row in all_rows()))

    def document(
        self, fields: Fields, line: int | None, whole: str | None = None, caption: str | None = None
    ) -> Document:
        """`whole` is the text to use if there is no text field, in place of all the fields with their names.

        A row of values with no title of its own takes its table's `caption`.
        """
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
        title = title or (None if own else caption)
        # By place, which is twice as fast as by name.
        label = Label(id, title, author, time, origin, None, self._part, thread, by_model, True, False)
        return Document(text, label, line)
