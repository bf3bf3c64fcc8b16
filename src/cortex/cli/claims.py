"""The command that checks a statement."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cortex.cli import shell
from cortex.cli.reading import AsOf, Model
from cortex.cli.saving import check_overwritable, save_certificate
from cortex.cli.shell import AsJson, Config, MemoryFolder, Overrides, Scopes, command, open_memory, settings_from

commands = typer.Typer()


@commands.command(rich_help_panel="Memory")
@command
def check(
    claim: str,
    model: Model = None,
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the certificate here.")] = None,
    as_of: AsOf = None,
    scopes: Scopes = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Say whether your text bears a statement out, and quote what does or what contradicts it."""
    from cortex.cli import render

    if certificate:
        check_overwritable(certificate)
    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        answer = opened.check(claim, model=model, as_of=as_of)
    if certificate:
        save_certificate(answer.certificate, certificate)
    shell.show(answer, partial(render.answer, refusing="Not borne out.", granting="Borne out: "), as_json)
    if answer.refusal:
        raise typer.Exit(shell.REFUSED)
