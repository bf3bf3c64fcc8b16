"""Puts the commands together."""

import typer

from cortex.cli import (
    checking,
    claims,
    encrypting,
    engine,
    focus,
    forgetting,
    mapping,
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
app.add_typer(serving.commands)
app.add_typer(settings.commands)
app.add_typer(focus.commands, rich_help_panel="Focus")


def main() -> None:
    app(prog_name="cortex")
