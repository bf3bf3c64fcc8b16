"""The command that checks a statement."""

import typer

commands = typer.Typer()
