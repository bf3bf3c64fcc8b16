"""The commands that check a memory or a certificate."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from cortex.cli import shell
from cortex.cli.shell import AsJson, Config, MemoryFolder, Overrides, Scopes, command, open_memory, settings_from
from cortex.errors import InputError

commands = typer.Typer()


@commands.command(rich_help_panel="Checks")
@command
def verify(
    file: Annotated[Path, typer.Argument(help="A certificate, or an answer saved from --json.")],
    root: Annotated[str | None, typer.Option(metavar="HEX", help="The root that you expect.")] = None,
    key: Annotated[str | None, typer.Option(metavar="HEX", help="The public key that you expect.")] = None,
    consistency: Annotated[Path | None, typer.Option(metavar="PROOF", help="From `cortex prove`.")] = None,
    memory: Annotated[Path | None, typer.Option(metavar="DIR", help="Expect this memory's key and root.")] = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Re-check a certificate. It needs no memory."""
    from cortex import verify as verifier
    from cortex.cli.terminal import printable, stdout

    proof = _load(consistency) if consistency else None
    if memory or scopes:
        with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
            status = opened.status()
            root, key = root or status.root, key or status.key
            with suppress(InputError):  # the verdict then says what is wrong
                proof = proof or opened.consistency_proof(_load(file))
    result = verifier.verdict(file, root, key, proof)
    if as_json:
        shell.print_json(result)
    else:
        text = printable(verifier.describe(result))
        text.highlight_regex(r"\AVALID", "bold green")
        text.highlight_regex(r"\ANOT VALID", "bold red")
        text.highlight_regex(r"(?m)^(Proved|Not proven|Only attested)", "bold")
        stdout.print(text, soft_wrap=True)
    if not result["valid"]:
        raise typer.Exit(shell.REFUSED)


@commands.command(rich_help_panel="Checks")
@command
def prove(
    file: Annotated[Path, typer.Argument(help="An earlier certificate.")],
    memory: MemoryFolder = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Print, as JSON, the proof that today's root extends a certificate's."""
    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        shell.print_json(opened.consistency_proof(_load(file)))


@commands.command(rich_help_panel="Checks")
@command
def status(
    memory: MemoryFolder = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Say what the memory holds, with its root and its public key."""
    from cortex.cli import render
    from cortex.memory import cached_memories, plain

    with open_memory(memory, settings := settings_from(config, overrides), scopes=scopes) as opened:
        held, cached = opened.status(), [] if opened.scopes else cached_memories(settings)
    if as_json:
        shell.print_json(plain(held) | {"cached": list(map(plain, cached))})
    else:
        render.status(held, cached)


@commands.command(rich_help_panel="Checks")
@command
def audit(
    memory: MemoryFolder = None,
    scopes: Scopes = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Re-hash the whole tape, name anything damaged, and make a damaged index again."""
    from cortex.cli import render

    with open_memory(memory, settings_from(config, overrides), scopes=scopes) as opened:
        result = opened.audit()
    shell.show(result, render.audit, as_json)
    if not result.ok:
        raise typer.Exit(shell.REFUSED)


def _load(file: Path) -> dict[str, Any]:
    from cortex import verify as verifier

    try:
        return verifier.load(file)
    except verifier.Invalid as problem:
        raise InputError(f"Cannot use {file}: {problem}.") from None
