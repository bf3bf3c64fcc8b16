"""The commands for encryption at rest."""

import typer

commands = typer.Typer()
