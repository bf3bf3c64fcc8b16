"""The commands that put text into a memory."""

import sys
from typing import Annotated

import typer

from cortex.cli.shell import AsJson, Config, MemoryFolder, Overrides, Scopes, command, open_memory, settings_from, show
from cortex.errors import InputError

commands = typer.Typer()

Scope = Annotated[str | None, typer.Option(metavar="NAME", help="Put it in this scope.")]


@commands.command(rich_help_panel="Memory")
@command
def add(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files and folders, or - for standard input.")],
    name: Annotated[str | None, typer.Option(help="What to call standard input. Its ending gives the format.")] = None,
    scope: Scope = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Put files and folders on the tape. Run it again to take in changes."""
    from cortex.cli import render

    settings = settings_from(config, overrides)
    if "-" in paths and len(paths) > 1:
        raise InputError("Add standard input (-) by itself, and the files in another run.")
    with open_memory(memory, settings, create=True) as opened:
        if paths == ["-"]:
            added = opened.add_bytes(sys.stdin.buffer.read((settings.memory.max_file_mb << 20) + 1), name, scope=scope)
        else:
            added = opened.add(*paths, scope=scope)
    show(added, render.added, as_json)


@commands.command(rich_help_panel="Memory")
@command
def remember(
    text: str,
    title: str | None = None,
    author: str | None = None,
    time: Annotated[str | None, typer.Option(metavar="DATE", help="When it was written, if not now.")] = None,
    model_written: Annotated[bool, typer.Option("--model-written", help="A model wrote this.")] = False,
    scope: Scope = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Put a note on the tape."""
    from cortex.cli import render

    with open_memory(memory, settings_from(config, overrides), create=True) as opened:
        added = opened.remember(text, title=title, author=author, time=time, model_written=model_written, scope=scope)
    show(added, render.added, as_json)


@commands.command(rich_help_panel="Memory")
@command
def retire(
    path: str,
    scopes: Scopes = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Stop serving a file, folder or note. It stays on the tape as history."""
    from cortex.cli import render

    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        show(opened.retire(path), render.added, as_json)
