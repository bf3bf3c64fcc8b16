"""Puts together what belongs together on a page: a table and its stray rows or caption, a figure and its label."""

import re
from dataclasses import dataclass, field

from cortex.memory.ingest.formats.blocks import TICKED, UNTICKED, Table
from cortex.memory.ingest.formats.pdf.lines import Line, joined

_FIGURE = re.compile(r"[-+−(]?(?:[A-Z]{3} ?|[A-Z]{0,2}[$€£¥₹] ?)?[-−]?\d[\d.,]* ?[%€+x×)]?(?: ?(?:[a-z]+|[KMB]n?))?")
_AMOUNT = re.compile(r"\d[.,]\d\d$|^\W*\d")
_CAPTION = re.compile(r"Tab\w*\.? [A-Z]?\d[\d.-]*[.:]? +[^a-z]")


@dataclass
class Run:
    """Lines that read as one: a heading, a paragraph, an item of a list, or else a table."""

    kind: str
    lines: list[Line]
    level: int = 0
    marker: str = ""
    table: Table | None = None
    figures: list[str] = field(default_factory=list)


def regrouped(runs: list[Run]) -> list[Run]:
    return _with_captions(_with_figures_named(_with_stray_rows(runs)))


def _with_stray_rows(runs: list[Run]) -> list[Run]:
    """A header or a total that stands apart from its table, with a cell for each column, is a row of it."""
    kept: list[Run] = []
    for run in runs:
        above = kept[-1] if kept else None
        if above:
            upper, lower = _rows(above), _rows(run)
            is_near = run.lines[0].box.top - above.lines[-1].box.bottom < 1.5 * run.lines[0].size
            if is_near and upper and lower and len(upper[-1]) == len(lower[0]) > 2 and not (above.table and run.table):
                above.kind, above.table, above.lines = "table", Table(upper + lower), above.lines + run.lines
                continue
        kept.append(run)
    return kept


def _rows(run: Run) -> list[list[str]]:
    is_question = TICKED in run.lines[0].text or UNTICKED in run.lines[0].text
    return run.table.rows if run.table else [run.lines[0].cells] * (len(run.lines) == 1 and not is_question)


def _with_figures_named(runs: list[Run]) -> list[Run]:
    """A figure on a line of its own, large or on a receipt, belongs to the nearer of the short lines around it."""
    kept = []
    for at, run in enumerate(runs):
        if run.table or run.lines[1:] or not _FIGURE.fullmatch((line := run.lines[0]).text) or line.text.isdecimal():
            kept.append(run)
            continue
        # In even spacing, the line above is the nearer.
        above = [(line.box.top - other.lines[-1].box.bottom, other) for other in runs[at - 1 : at] if at]
        below = [(other.lines[0].box.top - line.box.bottom + line.size / 4, other) for other in runs[at + 1 : at + 2]]
        gap, nearest = min(above + below, key=lambda pair: abs(pair[0]), default=(0, run))
        if abs(gap) < 1.5 * line.size and nearest is not run and _is_label(nearest):
            nearest.figures.append(line.text)
        else:
            kept.append(Run("paragraph", run.lines))
    return kept


def _is_label(run: Run) -> bool:
    text = run.lines[0].text
    is_short = len(run.lines) == len(run.lines[0].cells) == 1 and len(text) < 60 and not text.endswith(".")
    return is_short and not (run.table or run.figures or _AMOUNT.search(text)) and any(map(str.isalpha, text))


def _with_captions(runs: list[Run]) -> list[Run]:
    """A line such as "Table 2.1: Prices", above a table or else below it, is its caption."""
    for at, run in enumerate(runs):
        beside = (other for other in runs[max(at - 1, 0) : at + 2] if other.kind in ("paragraph", "heading"))
        captions = (other for other in beside if len(other.lines) < 3 and _CAPTION.match(other.lines[0].text))
        if run.table and (caption := next(captions, None)):
            run.table = run.table._replace(caption=joined([line.text for line in caption.lines]))
            caption.kind = "caption"
    return [run for run in runs if run.kind != "caption"]
