"""What all commands share: the common options, settings, JSON output and the exit status."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, TypeVar

import typer

from cortex import progress
from cortex.errors import CortexError, InputError

if TYPE_CHECKING:
    from cortex.memory import Memory
    from cortex.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")

REFUSED, FAILED = 1, 2

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
MemoryFolder = Annotated[Path | None, typer.Option(metavar="DIR", help="The memory to use, if not the default one.")]
Scopes = Annotated[
    list[str] | None, typer.Option("--scope", metavar="NAME", help="See only this scope's text. Repeat for more.")
]
Config = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="A folder with settings.yaml and settings.local.yaml.", rich_help_panel="Settings"
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting for this run.", rich_help_panel="Settings"),
]


def settings_from(config: Path | None, overrides: list[str] | None) -> Settings:
    from cortex.settings import load_settings

    pairs = [override.partition("=") for override in overrides or []]
    if not all(equals for _, equals, _ in pairs):
        raise InputError("--set takes KEY=VALUE, as in --set memory.max_file_mb=200.")
    return load_settings(config, {key: value for key, _, value in pairs})


def open_memory(
    folder: Path | None, settings: Settings, create: bool = False, scopes: list[str] | None = None
) -> Memory:
    from cortex.memory import Locked, Memory, cached_memories, has_passphrase

    with suppress(OSError):  # nothing runs in the background, so any command lets the cache expire
        cached_memories(settings, check_files=False)
    is_empty = folder and folder.is_dir() and not any(folder.iterdir())
    if folder and not (create or is_empty or Memory.exists(folder)):
        raise InputError(f"There is no memory at {folder}. `cortex add --memory {folder} PATH` makes one.")
    opening = functools.partial(Memory, folder, settings=settings, scopes=scopes or None)
    try:
        return opening()
    except Locked:
        if has_passphrase(settings) or not sys.stdin.isatty():
            raise
    return opening(passphrase=typer.prompt("Passphrase", hide_input=True, err=True))


def show(result: T, render: Callable[[T], None], as_json: bool) -> None:
    """Print one of the memory's results."""
    from cortex.memory import plain

    if as_json:
        print_json(plain(result))
    else:
        render(result)


def print_json(document: Any) -> None:
    """Print pure ASCII, which any pipe decodes and in which no control character can reach a terminal."""
    sys.stdout.write(json.dumps(document, indent=2).replace("\x7f", "\\u007f") + "\n")


def command(function: Callable[P, None]) -> Callable[P, None]:
    """Draw progress on stderr while a command runs, and turn its errors into a message and exit status 2."""

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        from cortex.cli.terminal import Bars, printable, stderr

        try:
            with progress.watched_by(Bars()):
                function(*args, **kwargs)
        except BrokenPipeError:
            raise  # the reader left, as `head` does; Typer ends quietly
        except (CortexError, OSError) as error:
            if kwargs.get("as_json"):
                print_json({"error": {"kind": type(error).__name__, "message": str(error)}})
            stderr.print(printable("Error: ", "bold red") + printable(str(error)), soft_wrap=True)
            raise typer.Exit(FAILED) from None

    return run
