"""Commands that map the whole memory."""

import typer

commands = typer.Typer()
