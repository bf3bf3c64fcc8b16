"""Commands that map the whole memory."""

from typing import Annotated

import typer

from cortex.cli.shell import (
    REFUSED,
    AsJson,
    Config,
    MemoryFolder,
    Overrides,
    Scopes,
    command,
    open_memory,
    settings_from,
    show,
)

commands = typer.Typer()

Limit = Annotated[int, typer.Option("--limit", "-k", metavar="N", min=1, max=1000, help="The most to list.")]


@commands.command("map", rich_help_panel="Memory")
@command
def map_(
    topic: Annotated[str | None, typer.Argument(metavar="[TOPIC]", help="Words, or an address such as @1.4.")] = None,
    limit: Limit = 60,
    depth: Annotated[int, typer.Option(metavar="N", help="2 lists each region's communities too.")] = 1,
    memory: MemoryFolder = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Show what is in the memory, or in it about a topic, and drill down to the text."""
    from cortex.cli import mapping_view

    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        show(opened.map(topic, limit=limit, depth=depth), mapping_view.drawn, as_json)


@commands.command(rich_help_panel="Memory")
@command
def connections(
    a: Annotated[str | None, typer.Argument(metavar="[A]", help="A name or a subject.")] = None,
    b: Annotated[str | None, typer.Argument(metavar="[B]", help="Another, to find the way from the first.")] = None,
    limit: Limit = 20,
    memory: MemoryFolder = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Quote the path between two things, or list ties between distant parts of the memory."""
    from cortex.cli import mapping_view

    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        found = opened.connections(a, b, limit=limit)
    show(found, mapping_view.connected, as_json)
    if found.refusal:
        raise typer.Exit(REFUSED)


@commands.command(rich_help_panel="Memory")
@command
def consolidate(
    model: Annotated[str | None, typer.Option(metavar="M", help="Have this model write each community's gist.")] = None,
    memory: MemoryFolder = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Bring the map and the timeline up to date. It can be interrupted."""
    from cortex.cli import mapping_view

    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        show(opened.consolidate(model), mapping_view.consolidated, as_json)
