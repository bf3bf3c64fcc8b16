"""The commands that move and back up a whole memory."""

import typer

commands = typer.Typer()
