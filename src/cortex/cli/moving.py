"""The commands that move and back up a whole memory."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cortex.cli.shell import AsJson, Config, MemoryFolder, Overrides, command, open_memory, settings_from, show
from cortex.errors import InputError

if TYPE_CHECKING:
    from cortex.memory.backup import Copied, Restored

commands = typer.Typer()

_SHOWN = 20
_WITHOUT_KEY = ", unencrypted, and no signing key: its import signs with a new one, unless you export with --key."


@commands.command(rich_help_panel="Protection")
@command
def export(
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="A new file, or - for standard output.")] = None,
    files: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the original files here instead.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="With --files: as they were then.")] = None,
    key: Annotated[bool, typer.Option(help="Include the key that signs certificates.")] = False,
    decrypt: Annotated[bool, typer.Option("--decrypt", help="Write an encrypted memory out as plain text.")] = False,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Write the whole memory as JSON Lines, or give its original files back."""
    if (file is None) == (files is None):
        raise InputError("Name a new file for the export, or a folder with --files for the original files.")
    if as_of and not files:
        raise InputError("--as-of goes with --files. An export holds the whole history.")
    if file == "-" and (as_json or sys.stdout.isatty()):
        raise InputError("With -, the export is the output. Pipe it somewhere, and leave out --json.")
    with open_memory(memory, settings_from(config, overrides)) as opened:
        if file is None:
            show(opened.export_files(str(files), as_of=as_of, decrypt=decrypt), _restored, as_json)
        elif file == "-":
            opened.export(sys.stdout.buffer, signing_key=key, decrypt=decrypt)
        else:
            advice = "It holds all the text" + (" and the signing key, unencrypted." if key else _WITHOUT_KEY)
            copied = opened.export(file, signing_key=key, decrypt=decrypt)
            show(copied, lambda result: _copied("Exported", result, advice), as_json)


@commands.command("import", rich_help_panel="Protection")
@command
def import_(
    file: Annotated[str, typer.Argument(metavar="FILE", help="An export, or - for standard input.")],
    memory: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to make it, if not the default.")] = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Make a new memory from an export, with the same root."""
    from cortex.cli import render
    from cortex.memory import Memory

    source = sys.stdin.buffer if file == "-" else file
    with Memory.import_from(source, memory, settings=settings_from(config, overrides)) as opened:
        show(opened.status(), render.status, as_json)


@commands.command(rich_help_panel="Protection")
@command
def backup(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Copy the memory as it is now, even during a write. An encrypted one stays encrypted."""
    with open_memory(memory, settings_from(config, overrides)) as opened:
        copied = opened.backup(folder)
    show(copied, lambda result: _copied("Copied", result, "The copy is a memory: open it with --memory."), as_json)


def _copied(verb: str, result: Copied, advice: str) -> None:
    from rich.filesize import decimal

    from cortex.cli.terminal import stdout

    summary = f"{verb} {result.entries:,} entries ({decimal(result.bytes)}). {advice}\nRoot {result.root}"
    stdout.print(summary, soft_wrap=True)


def _restored(result: Restored) -> None:
    from rich.filesize import decimal

    from cortex.cli.terminal import printable, stdout

    stdout.print(f"Wrote {result.files:,} file{'s' * (result.files != 1)} ({decimal(result.bytes)}).")
    remarks = [f"No original of {each.source}: {each.cause}" for each in result.missing]
    remarks += (f"{source} is at {name}" for name, source in result.renamed.items())
    for remark in remarks[:_SHOWN]:
        stdout.print(printable(f"  {remark}"), soft_wrap=True)
    if len(remarks) > _SHOWN:
        stdout.print(f"  and {len(remarks) - _SHOWN:,} more, which --json lists")
