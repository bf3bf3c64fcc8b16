"""Commands that serve Cortex to other programs."""

import typer

commands = typer.Typer()
