"""The commands that have the tape witnessed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cortex.cli import shell
from cortex.cli.shell import AsJson, Config, MemoryFolder, Overrides, command, open_memory, settings_from

if TYPE_CHECKING:
    from cortex.memory import WitnessCheck, Witnessed

witness = typer.Typer(help="Keep signed checkpoints elsewhere, to expose a rewritten tape.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(witness, name="witness", rich_help_panel="Protection")

Place = Annotated[str, typer.Argument(metavar="PLACE", help="A folder, or the address of an RFC 3161 authority.")]
Certificate = Annotated[Path | None, typer.Option(metavar="FILE", help="The authority's root certificate.")]


@witness.command()
@command
def add(
    place: Place,
    certificate: Certificate = None,
    receipts: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the authority's timestamps here.")] = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Send a checkpoint to a place, now and after every write."""
    with open_memory(memory, settings_from(config, overrides)) as opened:
        shell.show(opened.witnesses.add(place, certificate=certificate, receipts=receipts), _witnessed, as_json)


@witness.command()
@command
def now(
    memory: MemoryFolder = None, as_json: AsJson = False, config: Config = None, overrides: Overrides = None
) -> None:
    """Send a checkpoint to every witness, as after one was out of reach."""
    with open_memory(memory, settings_from(config, overrides)) as opened:
        shell.show(opened.witnesses.checkpoint(), _witnessed, as_json)


@witness.command()
@command
def check(
    folder: Annotated[str | None, typer.Argument(help="A folder of checkpoints, in place of every witness.")] = None,
    certificate: Certificate = None,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Find out whether the tape was rewritten or rolled back since a witness saw it."""
    with open_memory(memory, settings_from(config, overrides)) as opened:
        checked = opened.witnesses.check(folder, certificate=certificate)
    shell.show(checked, _checked, as_json)
    if not checked.ok:
        raise typer.Exit(shell.REFUSED)


@witness.command("list")
@command
def list_witnesses(
    memory: MemoryFolder = None, as_json: AsJson = False, config: Config = None, overrides: Overrides = None
) -> None:
    """Name the memory's witnesses."""
    with open_memory(memory, settings_from(config, overrides)) as opened:
        listed = list(opened.witnesses)
    if as_json:
        shell.print_json({"witnesses": [{"place": each.place, "folder": each.folder} for each in listed]})
    else:
        lines = [each.place + f", with timestamps in {each.folder}" * bool(each.authority) for each in listed]
        _say(*lines or ["This memory has no witness."])


@witness.command()
@command
def remove(
    place: Place,
    memory: MemoryFolder = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Send no more checkpoints to a place. Those that it has are left."""
    with open_memory(memory, settings_from(config, overrides)) as opened:
        opened.witnesses.remove(place)
    if as_json:
        shell.print_json({"removed": place})
    else:
        _say(f"{place} gets no more checkpoints.")


def _witnessed(result: "Witnessed") -> None:
    _say(*(f"{place} has seen {result.entries:,} entries, with root {result.root}." for place in result.places))


def _checked(result: "WitnessCheck") -> None:
    if result.ok and result.erased:
        _say("Apart from what was erased, the tape has only grown since it was first witnessed.", style="bold yellow")
    elif result.ok:
        _say("The tape has only grown since it was first witnessed.", style="bold green")
    else:
        _say("The tape does not pass.", style="bold red")
    if not result.audit.ok:
        _say(f"It does not match its own hashes in {len(result.audit.damaged):,} place(s). `cortex audit` names them.")
    if result.erased:
        _say(f"Erased entries: {result.erased:,}. A witness vouches for their hashes, and cannot tell who erased them.")
    for each in result.witnesses:
        _say("", each.place, style="bold")
        if each.first_seen:
            _say(f"  {each.checkpoints:,} checkpoint(s), from {each.first_seen} to {each.last_seen}.")
            _say(f"  They vouch for {each.entries:,} of the tape's {result.audit.entries:,} entries.")
        _say(*(f"  {objection.message}" for objection in each.objections), style="red")


def _say(*lines: str, style: str = "") -> None:
    from cortex.cli.terminal import printable, stdout

    for line in lines:
        stdout.print(printable(line, style), soft_wrap=True)
