"""The command that shows how things changed."""

from typing import Annotated

import typer

from cortex.cli import shell
from cortex.cli.shell import AsJson, Config, MemoryFolder, Overrides, Scopes, command, open_memory, settings_from

commands = typer.Typer()


@commands.command(rich_help_panel="Memory")
@command
def timeline(
    topic: Annotated[str | None, typer.Argument(help="A few words. Without them, the whole memory.")] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-k", metavar="N", min=1, max=1000, help="The most changes to show.")
    ] = 40,
    memory: MemoryFolder = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Show what appeared, changed, was contradicted and ended, in time order."""
    from cortex.cli import render_timeline

    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        result = opened.timeline(topic, limit=limit)
    shell.show(result, render_timeline.timeline, as_json)
