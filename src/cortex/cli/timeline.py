"""The command that shows how things changed."""

import typer

commands = typer.Typer()
