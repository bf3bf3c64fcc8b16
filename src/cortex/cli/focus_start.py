"""The focus commands that start a session: now, or at each login."""

import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from cortex import focus, progress
from cortex.cli.focus_actions import report
from cortex.cli.shell import AsJson, Config, Overrides, command, settings_from
from cortex.errors import InputError, ModelError

commands = typer.Typer()

Source = Annotated[Path | None, typer.Option(metavar="FILE", help="A video or CSV trace, in place of the camera.")]
UseCamera = Annotated[bool, typer.Option("--camera/--no-camera", help="Without it, only input is read.")]

_KEEP_HISTORY = "Keep a week of your states, pulse, and time by application and site on this computer, for the report?"
_NEXT_STEPS = """
  cortex focus status     what it sees now
  cortex focus report     your day and week
  cortex focus break      help when you want it; also breathe, block and tidy
  cortex focus autostart  start it at each login
  cortex focus stop"""


@commands.command()
@command
def start(
    source: Source = None,
    camera: UseCamera = True,
    demo: Annotated[bool, typer.Option("--demo", help="See it all in a minute, on a simulated person.")] = False,
    background: Annotated[
        bool | None,
        typer.Option(
            "--background/--foreground",
            help="In the foreground it shows your state live, until Ctrl+C. --demo, --source and --json imply that.",
            show_default=False,
        ),
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="In the foreground, show no live view.")] = False,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Watch how you work and offer help, in the background, until `cortex focus stop`."""
    from cortex.cli.focus_view import LiveView, show_report

    if demo and source:
        raise InputError("--demo plays its own simulation, so it takes no --source.")
    if background and (demo or source):
        raise InputError("--demo and --source are for watching, so they do not run in the background.")
    settings = settings_from(config, overrides)
    if source:
        progress.note("A recording teaches your policy nothing. `cortex focus report --replay` shows what it led to.")
    elif settings.focus.work_log and not demo:
        progress.note(f'Ask your work log with: cortex ask QUESTION --memory "{focus.focus_folder() / focus.WORK_LOG}"')
    if background or (background is None and not (demo or source or as_json)):
        if camera and not focus.Control().status()["running"]:
            with suppress(ModelError):  # the session says so, and goes on with input alone
                focus.face_models(settings.focus.face_models)  # here, where a download can show its progress
        return _start_in_background(_options(camera, config, overrides), as_json)

    status: dict[str, Any] = {}
    view = LiveView()
    statuses = focus.demonstrate(view.say) if demo else focus.assist(settings, source, camera=camera)
    with suppress(KeyboardInterrupt), ended_by_signals(), closing(view), closing(statuses):
        for status in statuses:
            if not quiet:
                view.show(status)
    if "report" in status and not as_json:
        show_report(status["report"])
        typer.echo("\nThat was simulated, and nothing was kept. For real: `cortex focus start`.")
    return report(status | {"running": False, "camera_on": False}, as_json, "Stopped. The camera is off.")


@commands.command()
@command
def autostart(
    off: Annotated[bool, typer.Option("--off", help="Do not start it at login any more.")] = False,
    camera: UseCamera = True,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Start focus whenever you log in, with these options."""
    if off:
        entry, words = focus.set_autostart(None), "Focus does not start at login."
    else:
        settings_from(config, overrides)  # at login, nobody would see that a setting is wrong
        entry = focus.set_autostart(_options(camera, config, overrides))
        words = f"Focus will start at each login, {'with' if camera else 'without'} the camera.\n"
        words += f"The entry is {entry}. `cortex focus autostart --off` removes it."
    report({"autostart": not off, "entry": entry}, as_json, words)


@contextmanager
def ended_by_signals() -> Iterator[None]:
    """Make Ctrl+Z, `kill` and logging out act as Ctrl+C does. A frozen session would keep the camera on."""
    names = ("SIGTSTP", "SIGTERM", "SIGHUP")  # Windows has only the second
    taken = [kind for kind in signal.Signals if kind.name in names and signal.getsignal(kind) != signal.SIG_IGN]
    handlers = {kind: signal.signal(kind, signal.default_int_handler) for kind in taken}
    try:
        yield
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)


def _options(camera: bool, config: Path | None, overrides: list[str] | None) -> list[str]:
    folder = [f"--config={config.resolve()}"] if config else []
    return [*["--no-camera"] * (not camera), *folder, *(f"--set={override}" for override in overrides or [])]


def _start_in_background(options: list[str], as_json: bool) -> None:
    first_time = not (focus.focus_folder() / "session.log").exists()
    status = focus.start_in_background(options)
    camera = "THE CAMERA IS ON" if status["camera_on"] else "The camera is off"
    lines = [f"Focus is running in the background. {camera}.", *status["notices"]]
    lines += [] if status["calibrated"] else ["It learns what is usual for you as you work."]
    report(status, as_json, "\n".join([*lines, _NEXT_STEPS]))
    timesheet = focus.Timesheet(focus.focus_folder())
    if first_time and not (as_json or timesheet.kept) and sys.stdin.isatty() and sys.stdout.isatty():
        timesheet.keep(typer.confirm(f"\n{_KEEP_HISTORY}"))
