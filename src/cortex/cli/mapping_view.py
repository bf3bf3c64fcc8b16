"""How the map and its connections look in a terminal."""

from collections.abc import Iterable
from dataclasses import replace

from rich.text import Text

from cortex.cli.render import citation, counted, quoted, unread
from cortex.cli.terminal import printable, stdout
from cortex.memory import Quote, collapse_whitespace, matching_words
from cortex.memory.map.views import Area, Card, Connection, Connections, Consolidated, GistLine, Map


def drawn(result: Map) -> None:
    if not result.passages:
        stdout.print("This memory holds no text yet.")
    elif result.trail:
        size = printable(f" · {counted(result.passages, 'passage')}", "dim") if len(result.trail) == 1 else Text()
        stdout.print(printable(" › ".join(collapse_whitespace(place.label) for place in result.trail), "bold") + size)
    elif not (result.areas or result.cards):
        stdout.print(printable(f"No passage is about {collapse_whitespace(result.topic or '')}."))
    for area in result.areas:
        _area(area, result.passages, in_full=len(result.areas) <= 12)
    if result.cards:
        stdout.print("\nPassages", style="bold")
    for card in result.cards:
        _card(card)
    if result.areas:
        more = f"{result.more:,} more: raise --limit. " if result.more else ""
        step = f"show {result.cards[0].address}" if result.cards else f"map {result.areas[0].address}"
        stdout.print(f"\n{more}To go further down: cortex {step}", style="dim")
    unread(result.unseen)


def connected(result: Connections) -> None:
    if result.refusal:
        stdout.print(printable("No connection. ", "bold yellow") + printable(result.refusal.message))
    elif result.path:
        _path(result)
    elif not result.connections:
        stdout.print("Nothing far apart was found to be near in meaning.")
    for rank, connection in enumerate(result.connections if not result.path else (), 1):
        _surprise(rank, connection)
    if result.coverage and result.coverage.pairs:
        pairs, verified = counted(result.coverage.pairs, "pair"), f"{100 * result.coverage.verified:.2g}%"
        stdout.print(
            f"\n{pairs} of communities: {result.coverage.coarse:.0%} compared coarsely, {verified} tied by quotes.",
            style="dim",
        )
    unread(result.unseen)


def consolidated(result: Consolidated) -> None:
    if not result.passages:
        stdout.print("This memory holds no text yet.")
        return
    communities = f"{result.communities:,} {'community' if result.communities == 1 else 'communities'}"
    stdout.print(f"{counted(result.passages, 'passage')} in {communities} and {counted(result.regions, 'region')}.")
    notes = [f"{result.added:,} new", f"{'new ' * result.repartitioned}partition @{result.version}"]
    notes += [f"{counted(result.model_lines, 'line')} by the model"] * bool(result.model_lines)
    stdout.print(" · ".join(notes), style="dim")


def _area(area: Area, total: int, in_full: bool) -> None:
    stdout.print()
    stdout.print(_title(area, total))
    others = [word for word in area.keywords if word.lower() not in area.label.lower()]
    _indented(printable(collapse_whitespace(", ".join(others)), "italic"))
    for line in area.gist[: None if in_full else 1]:
        _indented(_line(line, in_full))
    for part in area.areas:
        _indented(_title(part, total))


def _title(area: Area, total: int) -> Text:
    share = f" · {area.passages / total:.0%}" if area.passages >= total / 100 else ""
    size = printable(f"  {counted(area.passages, 'passage')}{share}", "not bold dim")
    return Text.assemble((f"{area.address}  ", "green"), printable(collapse_whitespace(area.label), "bold"), size)


def _line(line: GistLine, in_full: bool) -> Text:
    """In a long list, the file is named without its folders."""
    quote = line.quotes[0] if in_full else replace(line.quotes[0], source=line.quotes[0].source.rpartition("/")[2])
    words = printable(f"{collapse_whitespace(line.text)} " if line.model else f"“{collapse_whitespace(line.text)}” ")
    return words + printable(f"(written by {line.model}) " * bool(line.model), "magenta") + citation(quote)


def _card(card: Card) -> None:
    stdout.print(Text.assemble("\n", (f"{card.address}  ", "green"), citation(card.quote)))
    _indented(printable(collapse_whitespace(card.quote.text)))


def _path(result: Connections) -> None:
    names = [name for connection in result.connections for name in connection.shared]
    stops = [result.a or "", *names, result.b or ""]
    stdout.print(printable(" → ".join(map(collapse_whitespace, stops)), "bold"))
    for place, quote in enumerate(result.path):
        _marked(quote, stops[place : place + 2])
    if names:
        stdout.print("\nEach quote shares a name with the next. That is all that was checked.", style="dim")


def _surprise(rank: int, connection: Connection) -> None:
    tie = f"Both mention {', '.join(connection.shared)}" if connection.shared else "Near in meaning"
    areas = dict.fromkeys(place.address for place in (connection.first_area, connection.second_area) if place)
    stdout.print(
        printable("\n" * (rank > 1) + f"{rank}. {tie}", "bold") + printable(f"  {' ↔ '.join(areas)}", "not bold green")
    )
    for quote in (connection.first, connection.second):
        _marked(quote, connection.shared)


def _marked(quote: Quote, names: Iterable[str]) -> None:
    text = printable(collapse_whitespace(quote.text))
    for span in matching_words(" ".join(names), text.plain):
        text.stylize("bold", *span)
    quoted(text, quote)


def _indented(text: Text) -> None:
    for line in text.wrap(stdout, max(stdout.width - 4, 20)) if text else ():
        line.rstrip()
        stdout.print(Text("    ") + line, soft_wrap=True)
