"""The focus commands that steer what it does: the goal, cards, consent, undo, the report and the user's data."""

import sys
import time
from typing import Annotated, Any, Literal

import typer

from cortex import focus
from cortex.cli.shell import REFUSED, AsJson, Config, Overrides, command, print_json, settings_from
from cortex.errors import InputError

commands = typer.Typer()

_MOST_ERROR_CHARACTERS = 8000  # its end, where the message is; even escaped, it fits in a request


@commands.command()
@command
def pair(as_json: AsJson = False) -> None:
    """Set up the browser extension, for Chrome, Edge or Firefox."""
    folder = focus.install_extension(focus.focus_folder())
    for_firefox = focus.install_extension(focus.focus_folder(), firefox=True)
    connected = bool(focus.Control().status().get("browser"))
    report(
        {"folder": str(folder), "firefox_folder": str(for_firefox), "connected": connected},
        as_json,
        "In Chrome or Edge:\n"
        "1. Open chrome://extensions or edge://extensions, and turn on Developer mode.\n"
        f"2. Press “Load unpacked”, and choose this folder:\n\n   {folder}\n\n"
        "In Firefox, which forgets an unsigned extension when it quits:\n"
        "1. Open about:debugging#/runtime/this-firefox.\n"
        f"2. Press “Load Temporary Add-on”, and choose this file:\n\n   {for_firefox / 'manifest.json'}\n\n"
        + ("A browser is connected already." if connected else "It connects whenever `cortex focus start` runs."),
    )


@commands.command()
@command
def goal(
    text: Annotated[
        list[str] | None, typer.Argument(help="What you mean to get done. Without it, the goal is shown.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Have no goal.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say what you are working on, so that plans keep the right tabs and a detour is noticed."""
    if text and clear:
        raise InputError("Give a goal or --clear, not both.")
    choices, now = focus.Records().choices, time.time()
    current = choices.set_goal(" ".join(text or []), now) if text or clear else choices.goal(now)
    report({"goal": current or None}, as_json, f"Your goal: {current}" if current else "You have no goal set.")


@commands.command()
@command
def error(
    text: Annotated[str, typer.Argument(help="The error's text, or - to read it from stdin.")],
    source: Annotated[str, typer.Option(help="Where it came from, such as the command that failed.")] = "",
    as_json: AsJson = False,
) -> None:
    """Tell the running session of an error. For editor and shell hooks."""
    text = sys.stdin.buffer.read().decode(errors="replace") if text == "-" else text
    reply = post_to_session("/error", as_json, text=text[-_MOST_ERROR_CHARACTERS:], source=source[:200])
    report(reply, as_json, "Noted." if reply["noted"] else "Focus is paused, so it was not noted.")


@commands.command()
@command
def answer(
    choice: Annotated[
        str | None, typer.Argument(help="One of the card's choices. Without it, the card is shown.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Answer the card that is showing, from a terminal."""
    from cortex.cli.focus_view import card_panel
    from cortex.cli.terminal import stdout

    card = focus.Control().status().get("card")
    if card is None:
        report({"card": None}, as_json, "No card is showing.")
        raise typer.Exit(REFUSED)
    if not as_json:
        stdout.print(card_panel(card, every_tab=True))
    previewed = any(offer["previewed"] and offer["tabs"] for offer in card["offers"])
    if choice == "accept" and previewed and not as_json and sys.stdin.isatty() and not typer.confirm("Go ahead?"):
        raise typer.Exit(REFUSED)
    if choice:
        card = post_to_session("/answer", as_json, card=card["id"], choice=choice)["card"]
    if as_json:
        print_json({"card": card})
    elif choice:
        stdout.print(card_panel(card) if card else "Noted.")


@commands.command()
@command
def snooze(
    minutes: Annotated[float, typer.Argument(help="For how long. 0 ends a snooze.")] = 30, as_json: AsJson = False
) -> None:
    """Have no cards for a while. Readings go on."""
    until = focus.Records().choices.snooze(time.time(), minutes)
    words = (
        f"No cards until {time.strftime('%A %H:%M', time.localtime(until))}." if until else "Cards may appear again."
    )
    report({"snoozed_until": until}, as_json, words)


@commands.command()
@command
def undo(
    listed: Annotated[bool, typer.Option("--list", help="Only list what can be undone, with each address.")] = False,
    as_json: AsJson = False,
) -> None:
    """Take back the latest change to your tabs. Run it again for the one before."""
    snapshots = focus.Records().undo.newest()
    if not listed and (snapshots or focus.Control().status().get("simulated")):
        undone = post_to_session("/answer", as_json, choice="undo")["undone"]
        return report({"undone": undone}, as_json, "\n".join(f"Undone: {label}" for label in undone))
    lines = [
        line
        for snapshot in snapshots
        for change in snapshot.changes
        for line in (f"{time.ctime(snapshot.t)}: {change.label}", *(f"  {tab.url}" for tab in change.tabs))
    ]
    document = {"undoable": [snapshot.model_dump(include={"t", "decision_id", "changes"}) for snapshot in snapshots]}
    report(document, as_json, "\n".join(lines) or "There is nothing to undo.")
    raise typer.Exit(0 if listed else REFUSED)


@commands.command()
@command
def consent(
    action: Annotated[str | None, typer.Argument(help="A kind of action, or all.")] = None,
    level: Annotated[str | None, typer.Argument(help="observe, suggest, preview, reversible or autonomous.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set how far focus may go with each kind of action."""
    ladder = focus.Records().consent
    if action and not level:
        raise InputError("Give a level too, as in `cortex focus consent close_tabs suggest`.")
    if action and level:
        ladder.set(action, focus.Level.named(level))
    levels = ladder.levels(time.time())
    lines = (f"{kind:<16} {level!s:<11} {level.meaning}" for kind, level in levels.items())
    report({"consent": {kind: str(level) for kind, level in levels.items()}}, as_json, "\n".join(lines))


@commands.command()
@command
def remote(
    agree: Annotated[bool, typer.Option("--agree", help="Show the sample and agree, without being asked.")] = False,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Go back to plans by rule.")] = False,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """See what a remote model would be sent, and agree to it or withdraw. Until you agree, nothing is sent."""
    if agree and withdraw:
        raise InputError("Give --agree or --withdraw, not both.")
    planner, status = focus.Planner(settings_from(config, overrides), focus.focus_folder()), focus.Control().status()
    if withdraw:
        planner.withdraw()
        return report({"agreed": False}, as_json, "Withdrawn. Nothing more is sent, and plans are made by rule.")
    real = status.get("folder") and status["tabs"] and not status["simulated"]  # a sample must show some tabs
    offer = planner.offer(focus.Context.model_validate(focus.post("/context")) if real else None)
    if offer is None:
        return report(
            {"destination": None, "agreed": False}, as_json, "Plans are made on this computer. Nothing is sent."
        )
    if not as_json:
        report({}, False, f"For each plan, a message like this goes to {offer.destination}:\n\n{offer.sample}\n")
    asked = not (agree or offer.agreed or as_json) and sys.stdin.isatty()
    if agree := agree or (asked and typer.confirm(f"Send such messages to {offer.destination}?")):
        planner.agree(offer)
    agreed = agree or offer.agreed
    words = (
        "You have agreed. --withdraw ends that." if agreed else "You have not agreed, so nothing is sent. --agree does."
    )
    return report({"destination": offer.destination, "sample": offer.sample, "agreed": agreed}, as_json, words)


@commands.command("report")
@command
def write_report(
    replay: Annotated[bool, typer.Option("--replay", help="Report on the last `start --source` instead.")] = False,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Write and show the report: your day, your week, and what has helped."""
    from cortex.cli.focus_view import show_report

    replays, now = focus.focus_folder() / focus.REPLAY, time.time()
    if replay and not replays.exists():
        raise InputError("No recording has been played. `cortex focus start --source FILE` plays one.")
    written = (
        focus.write_report(replays, now)
        if replay
        else focus.write_overview(settings_from(config, overrides).focus, now)
    )
    if as_json:
        print_json(written.to_dict())
    else:
        show_report(written.markdown)
        report({}, False, f"\nWritten to {written.file}" + f"\nThe picture is {written.plot}" * bool(written.plot))


@commands.command()
@command
def history(
    switch: Annotated[Literal["on", "off"] | None, typer.Argument(help="off also deletes what was kept.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set whether a week of states, pulse, applications and sites is kept for the report."""
    timesheet = focus.Timesheet(focus.focus_folder())
    if switch:
        timesheet.keep(switch == "on")
    kept = "A week of your states, pulse, and time by application and site is kept, on this computer alone."
    not_kept = "No history is kept beyond a day of states. `cortex focus history on` keeps a week."
    report({"history": timesheet.kept}, as_json, kept if timesheet.kept else not_kept)


@commands.command()
@command
def delete(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False, as_json: AsJson = False
) -> None:
    """Stop focus and delete all that it has stored: baseline, history, consent, undo list and work log."""
    question = "Delete all that focus has stored, including the list of tabs that undo could bring back?"
    if not (yes or (sys.stdin.isatty() and typer.confirm(question, err=True))):
        report({"deleted": []}, as_json, "Nothing was deleted. To delete without being asked, add --yes.")
        raise typer.Exit(REFUSED)
    deleted = focus.erase()
    report({"deleted": deleted}, as_json, f"Deleted {', '.join(deleted)}." if deleted else "Nothing was stored.")


def post_to_session(path: str, as_json: bool, **document: Any) -> dict[str, Any]:
    try:
        return focus.post(path, **document)
    except focus.NotRunning as refusal:
        report({"running": False}, as_json, str(refusal))
        raise typer.Exit(REFUSED) from None


def report(document: dict[str, Any], as_json: bool, words: str) -> None:
    from cortex.cli.terminal import printable, stdout

    if as_json:
        print_json(document)
    else:
        stdout.print(printable(words), soft_wrap=True)
