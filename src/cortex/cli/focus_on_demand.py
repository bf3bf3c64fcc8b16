"""The focus commands that ask for help now: tidy, breathe, break and block."""

import sys
import time
from contextlib import suppress
from itertools import cycle
from typing import Annotated, Any

import typer

from cortex.cli.focus_actions import post_to_session
from cortex.cli.shell import REFUSED, AsJson, command, print_json
from cortex.errors import CortexError

commands = typer.Typer()

Minutes = Annotated[int | None, typer.Argument(min=1, max=60, help="For how long.", show_default=False)]


@commands.command()
@command
def tidy(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False, as_json: AsJson = False
) -> None:
    """Show a plan for tidying your tabs, and carry it out if you agree. `cortex focus undo` takes it back."""
    card = post_to_session("/answer", as_json, choice="tidy")["card"]
    waiting = card["id"].endswith("offer")
    if not as_json:
        _show(card, False)
    if waiting and (yes or (not as_json and sys.stdin.isatty())):
        agreed = yes or typer.confirm("Go ahead?")
        card = post_to_session("/answer", as_json, card=card["id"], choice="accept" if agreed else "dismiss")["card"]
        if not agreed:
            raise typer.Exit(REFUSED)
    elif not as_json:
        return
    _show(card, as_json)


@commands.command()
@command
def breathe(as_json: AsJson = False) -> None:
    """Follow four slow breaths, which takes about a minute."""
    card = post_to_session("/answer", as_json, choice="breathe")["card"]
    _show(card, as_json)
    if as_json or not sys.stdout.isatty():
        return
    left = round(card["seconds"])
    try:
        for words, seconds in cycle(zip(("Breathe in", "Hold", "Breathe out", "Hold"), card["breathing"], strict=True)):
            if (left := left - seconds) < 0:
                break
            typer.echo(f"\r{words:<12}", nl=False)
            time.sleep(seconds)
    except KeyboardInterrupt:
        with suppress(CortexError):  # it has been ended elsewhere
            post_to_session("/answer", False, card=card["id"], choice="finish")
    typer.echo(f"\r{'Done.':<12}")


@commands.command("break")
@command
def take_break(minutes: Minutes = None, as_json: AsJson = False) -> None:
    """Take a break, of 5 minutes unless you say. You are told when it ends."""
    _show(post_to_session("/answer", as_json, choice="break", minutes=minutes)["card"], as_json)


@commands.command()
@command
def block(minutes: Minutes = None, as_json: AsJson = False) -> None:
    """Work with no cards, for 25 minutes unless you say. You are told when it ends."""
    _show(post_to_session("/answer", as_json, choice="block", minutes=minutes)["card"], as_json)


def _show(card: dict[str, Any] | None, as_json: bool) -> None:
    from cortex.cli.focus_view import card_panel
    from cortex.cli.terminal import stdout

    if as_json:
        print_json({"card": card})
    elif card:
        stdout.print(card_panel(card, every_tab=True))
