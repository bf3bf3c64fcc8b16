"""Puts the commands together."""

import io
import sys
from typing import Annotated

import typer

from cortex.cli import (
    checking,
    claims,
    encrypting,
    engine,
    focus,
    forgetting,
    mapping,
    models,
    moving,
    reading,
    serving,
    settings,
    timeline,
    witnessing,
    writing,
)

app = typer.Typer(
    help="Ask your own files and get an answer with verified quotes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(reading.commands)
app.add_typer(writing.commands)
app.add_typer(mapping.commands)
app.add_typer(timeline.commands)
app.add_typer(claims.commands)
app.add_typer(checking.commands)
app.add_typer(moving.commands)
app.add_typer(forgetting.commands)
app.add_typer(encrypting.commands)
app.add_typer(witnessing.commands)
app.add_typer(engine.commands)
app.add_typer(models.commands, rich_help_panel="Engine")
app.add_typer(serving.commands)
app.add_typer(settings.commands)
app.add_typer(focus.commands, rich_help_panel="Focus")


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"cortex {version('one-cortex')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None: ...


def main() -> None:
    # Windows gives a pipe or a file its old code page, which cannot hold a quote's text or its frame.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    app(prog_name="cortex")
