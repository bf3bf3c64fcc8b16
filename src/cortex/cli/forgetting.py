"""The command that erases."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from cortex.cli.lines import decoded
from cortex.cli.shell import (
    REFUSED,
    AsJson,
    Config,
    MemoryFolder,
    Overrides,
    command,
    open_memory,
    print_json,
    settings_from,
    show,
)
from cortex.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from cortex.memory import Forgotten, Memory

commands = typer.Typer()

_FILES_SHOWN = 20
_NAMES = "Record ids, files, folders, notes, SOURCE:LINE, or SOURCE#ID, #PAGE or #MEMBER."
_CONTAINING = "Erase every row, mail and sentence with this text. With -, ask for the text."


@commands.command(rich_help_panel="Protection")
@command
def forget(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME...]", help=_NAMES)] = None,
    containing: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help=_CONTAINING),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would go, and erase nothing.")] = False,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="N|all", help="Erase nothing, and let `add` take in again what erasure N took."),
    ] = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Erase text for good, from the tape and from all that was made from it."""
    if allow and (names or containing is not None or dry_run):
        raise InputError("--allow erases nothing. Give it by itself.")
    if containing == "-":  # keeps the text out of the shell's history and the list of processes
        if _has_terminal():
            containing = typer.prompt("Text to erase", hide_input=True, err=True)
        else:
            containing = decoded(sys.stdin.buffer.read(), "Standard input")
    with open_memory(memory, settings_from(config, overrides)) as opened:
        if allow:
            return _allow(opened, allow, as_json)
        confirm = (lambda _: False) if dry_run else None if yes else _ask
        forgotten = opened.forget(*names or (), containing=containing, confirm=confirm)
    show(forgotten, lambda result: _report(result, dry_run), as_json)
    if not (forgotten.done or dry_run):
        raise typer.Exit(REFUSED)
    return None


def _allow(memory: Memory, erasures: list[str], as_json: bool) -> None:
    from cortex.cli.terminal import stdout

    if not all(each == "all" or (each.isdecimal() and len(each) < 10) for each in erasures):
        raise InputError("--allow takes the number of an erasure, or all.")
    lifted = memory.allow(*() if "all" in erasures else map(int, erasures))
    if as_json:
        print_json({"allowed": lifted})
    elif lifted:
        stdout.print(f"What erasure {', '.join(map(str, lifted))} took may be added again. Run `cortex add` to do so.")
    else:
        stdout.print("Nothing was being kept out.")


def _ask(plan: Forgotten) -> bool:
    from cortex.cli.terminal import stderr

    _list(plan, stderr)
    if not _has_terminal():
        raise InputError("Nothing was erased: there is no terminal to ask at. To erase without being asked, add --yes.")
    question = "Erase this? It cannot be undone." if plan.files else "Clear it from questions and gists all the same?"
    return typer.confirm(question, err=True)


def _report(result: Forgotten, dry_run: bool) -> None:
    from cortex.cli.terminal import stdout

    if dry_run:
        _list(result, stdout)
    if not result.done:
        stdout.print("Nothing was erased.")
    elif result.erasure is None:
        stdout.print("No record holds that text. Stored questions were cleared, and any gist that held it.")
    else:
        stdout.print(
            f"Erased {_count(len(result.records), 'record')} from {_count(len(result.files), 'file')}. "
            f"`add` keeps the text out, until `cortex forget --allow {result.erasure}`.\n"
            "Your own files, and any backup, export or certificate made earlier, still hold it.",
            soft_wrap=True,
        )


def _list(plan: Forgotten, console: Console) -> None:
    from cortex.cli.terminal import printable

    if not plan.files:
        console.print("No record holds that text.")
    for file in plan.files[:_FILES_SHOWN]:
        what = f"{_count(file.records, 'record')} in {_count(file.versions, 'version')}"
        fate = f"all of it, with its name ({what})" if file.whole else f"{what}, and its stored original"
        if file.trimmed:
            fate += f". Only the lines and sentences with the text go from {_count(file.trimmed, 'served record')}"
        console.print(printable(file.source, "bold") + printable(f": {fate}"), soft_wrap=True)
        for excerpt in file.excerpts:
            console.print(printable(f"    {excerpt}", "dim"), soft_wrap=True)
    if len(plan.files) > _FILES_SHOWN:
        console.print(f"and {len(plan.files) - _FILES_SHOWN:,} more files. --dry-run --json lists them all.")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _has_terminal() -> bool:
    return sys.stdin.isatty()
