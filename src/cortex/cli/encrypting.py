"""The commands for encryption at rest. A passphrase is never an argument, which other users can see."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cortex.cli.shell import AsJson, Config, MemoryFolder, Overrides, command, print_json, settings_from

commands = typer.Typer()

_SOURCES = "Type it at a terminal, put it in CORTEX_PASSPHRASE, or name a file with the setting memory.passphrase_file."


@commands.command(rich_help_panel="Protection")
@command
def encrypt(
    memory: MemoryFolder = None, as_json: AsJson = False, config: Config = None, overrides: Overrides = None
) -> None:
    """Encrypt a memory in place, or make an empty encrypted one."""
    from cortex.memory import encryption
    from cortex.memory.tape import vault

    settings = settings_from(config, overrides)
    folder = encryption.folder_of(memory, settings)
    passphrase = vault.find_passphrase(settings) or _typed("New passphrase", _SOURCES, twice=True)
    encryption.encrypt(folder, passphrase=passphrase, settings=settings)
    _report(folder, True, "is encrypted. Without its passphrase, nothing in it can be recovered.", as_json)


@commands.command(rich_help_panel="Protection")
@command
def decrypt(
    memory: MemoryFolder = None, as_json: AsJson = False, config: Config = None, overrides: Overrides = None
) -> None:
    """Make an encrypted memory a plain one, in place."""
    from cortex.memory import encryption
    from cortex.memory.tape import vault

    settings = settings_from(config, overrides)
    folder = encryption.existing(memory, settings)
    passphrase = vault.find_passphrase(settings) or _typed("Passphrase", _SOURCES)
    encryption.decrypt(folder, passphrase=passphrase, settings=settings)
    _report(folder, False, "is no longer encrypted.", as_json)


@commands.command("passphrase", rich_help_panel="Protection")
@command
def change_passphrase(
    new_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Read the new passphrase from here.")] = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Change the passphrase of an encrypted memory."""
    from cortex.memory import encryption
    from cortex.memory.tape import vault

    settings = settings_from(config, overrides)
    folder = encryption.existing(memory, settings)
    passphrase = vault.find_passphrase(settings) or _typed("Passphrase", _SOURCES)
    if new_file:
        new = vault.read_passphrase(new_file)
    else:
        new = _typed("New passphrase", "Type it at a terminal, or give --new-file FILE.", twice=True)
    encryption.change_passphrase(folder, passphrase=passphrase, new=new, settings=settings)
    _report(folder, True, "has its new passphrase. A backup made earlier still has the old one.", as_json)


def _typed(what: str, advice: str, twice: bool = False) -> str:
    from cortex.memory import Locked

    if not sys.stdin.isatty():
        raise Locked(f"No {what.lower()} was given. {advice}")
    return str(typer.prompt(what, hide_input=True, confirmation_prompt=twice, err=True))


def _report(folder: Path, encrypted: bool, outcome: str, as_json: bool) -> None:
    from cortex.cli.terminal import printable, stdout

    if as_json:
        print_json({"folder": str(folder), "encrypted": encrypted})
    else:
        stdout.print(printable(f"The memory at {folder} {outcome}"), soft_wrap=True)
