"""How a timeline looks in a terminal."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from cortex.cli.terminal import printable, stdout
from cortex.memory import Quote
from cortex.memory.chronicle.timeline import Delta, Era, Timeline
from cortex.verify import written_on

_STYLES = {"appears": "green", "changes": "yellow", "contradicts": "bold red", "ends": "magenta"}
_LONGEST = 300


def timeline(result: Timeline) -> None:
    if len(result.arc) > 2 and sum(len(era.deltas) for era in result.eras) > 2 * len(result.arc):
        stdout.print(printable("In short", "bold"))
        _deltas(result.arc, cited=False)
    for era in result.eras:
        stdout.print(printable(_dates(era), "bold") + _line(f" · {', '.join(era.label)}" if era.label else "", "cyan"))
        _deltas(era.deltas)
    if result.edits:
        stdout.print(printable("Edits to undated files", "bold") + printable(" · dated by when they were added", "dim"))
        _deltas(result.edits)
    stdout.print(printable(" ".join(_notes(result)), "dim" if result.eras or result.edits else ""))


def _notes(result: Timeline) -> list[str]:
    if not (result.dated or result.undated):
        return ["No passage has all of those words." if result.topic else "This memory holds no text."]
    notes = [f"Records{' that mention it' * bool(result.topic)}: {result.dated:,} dated, {result.undated:,} undated."]
    if any(delta.dated_by == "text" for era in result.eras for delta in era.deltas):
        notes.append("Undated text is placed by the date that it mentions.")
    elif result.undated and not result.topic:
        notes.append("`cortex timeline TOPIC` places undated text by the dates that it mentions.")
    return notes + ["There is more: raise --limit or narrow the topic."] * (not result.complete)


def _deltas(deltas: Sequence[Delta], cited: bool = True) -> None:
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    for width in (10, 11):
        table.add_column(no_wrap=True, min_width=width)
    table.add_column(overflow="fold")
    for delta in deltas:
        text = _line(f"{delta.speaker}: " if delta.speaker else "", "bold") + _line(delta.quote.text, "not bold")
        text += _line(f" [{delta.happened}]" if delta.happened else "", "not bold italic")
        if cited:
            text += _source(delta.quote)
            if delta.replaces:
                relation = "against" if delta.kind == "contradicts" else "was"
                text += (
                    Text("\n") + _line(f"{relation}: {delta.replaces.text}", "not bold dim") + _source(delta.replaces)
                )
        table.add_row(delta.time[:10], printable(delta.kind, _STYLES[delta.kind]), text)
    stdout.print(table)
    stdout.print()


def _dates(era: Era) -> str:
    ends = dict.fromkeys(period.text for period in map(written_on, (era.start, era.end)) if period)
    return " to ".join(ends)


def _source(quote: Quote) -> Text:
    place = f":{quote.line}" if quote.line else f"#{quote.page}" if quote.page else ""
    return Text(" ") + _line(f" {quote.source}{place}", "not bold dim cyan")


def _line(text: str, style: str) -> Text:
    flowed = " " * text.startswith(" ") + " ".join(text.split()) + " " * text.endswith(": ")
    return printable(flowed if len(flowed) <= _LONGEST else flowed[:_LONGEST] + "…", style)
