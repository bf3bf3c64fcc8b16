"""CSV and TSV, with whichever separator the file uses: one document a row."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from cortex.memory.ingest.formats.fields import columns_of
from cortex.memory.ingest.formats.grids import Row, read_grid
from cortex.memory.ingest.formats.source import Found, Source, lines

_SAMPLE_CHARS = 200_000

csv.field_size_limit(2**31 - 1)  # The default refuses a cell of more than 128 KB.


def read(source: Source) -> Found:
    text = source.opening()
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):  # Excel's own way to name the separator.
        text, separator = text[declared.end() :], declared[1]
    else:
        separator = _separator(text[:_SAMPLE_CHARS], "\t,;|" if source.suffix == "tsv" else ",;\t|")
    yield from read_grid(source.name, lambda: _rows(source.lines_after(text), separator))


def _separator(sample: str, likeliest_first: str) -> str:
    """The one that splits most rows alike. `csv.Sniffer` is misled by prose, titles and decimal commas."""

    def fit(separator: str) -> tuple[bool, int, int]:
        rows = [cells for _, cells in islice(_rows(lines(sample), separator), 50) if any(cells)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        finds_text_column = any(columns_of(tuple(cells)).has("text") for cells in rows[:5])
        return finds_text_column, count, width

    return max(likeliest_first, key=fit)


def _rows(unread: Iterator[str], separator: str) -> Iterator[Row]:
    """Rows with their lines. A stray quote spoils only its own line, instead of swallowing those after it."""
    again: deque[str] = deque()
    taken: list[str] = []

    def take() -> str:
        taken.append(again.popleft() if again else next(unread))
        return taken[-1]

    number, retried_until = 1, 0
    # Programs that write tabs seldom quote, so there a stray quote is part of the text.
    quoting: Literal[0, 3] = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    while True:
        try:
            for cells in csv.reader(iter(take, None), delimiter=separator, skipinitialspace=True, strict=True):
                yield number, list(map(str.strip, cells))
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            # Lines get one more try, not one for each stray quote above them, which would take quadratic time.
            alone = len(taken) if number < retried_until else 1
            retried_until = max(retried_until, number + len(taken) - 1)
            for line in taken[:alone]:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, quoting=quoting))
                yield number, [cell.strip() for cell in cells]
                number += 1
            again.extendleft(reversed(taken[alone:]))
            taken.clear()
