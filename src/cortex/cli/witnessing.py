"""The commands that have the tape witnessed."""

import typer

commands = typer.Typer()
