"""The command that erases."""

import typer

commands = typer.Typer()
