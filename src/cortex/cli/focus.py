"""The focus commands."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from cortex import focus, progress
from cortex.cli import focus_actions, focus_on_demand, focus_start
from cortex.cli.focus_actions import report
from cortex.cli.focus_start import Source, UseCamera, ended_by_signals
from cortex.cli.shell import REFUSED, AsJson, Config, Overrides, command, print_json, settings_from
from cortex.errors import InputError

commands = typer.Typer(name="focus", help="Notice overload, and offer one reversible action.", no_args_is_help=True)
_commands = typer.Typer()  # a group of their own, so that `start` heads the list
for group in (focus_start.commands, _commands, focus_on_demand.commands, focus_actions.commands):
    commands.add_typer(group)

_NOT_RUNNING = "Focus is not running, and the camera is off."
_NO_PULSE = "No pulse was measured, so your baseline for it is unchanged. It takes 20 seconds of clear signal. "
_BETTER_PICTURE = (
    "Face a window or a steady lamp, sit still with your forehead in view, and calibrate again. "
    "`cortex focus status --watch` says what is wrong with the picture."
)
_BETTER_RECORDING = (
    "Record a minute of a still face in steady light, with little compression. "
    "`cortex focus analyze FILE` says what is wrong with this one."
)


@_commands.command()
@command
def analyze(
    file: Annotated[Path, typer.Argument(help="A video of a face, or a CSV trace.")],
    plot: Annotated[Path | None, typer.Option(metavar="PICTURE", help="Also draw it, as PNG, SVG or PDF.")] = None,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Read the heart rate, blinks and heart-rate variability in a recording."""
    from cortex.cli.focus_view import show_analysis

    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir()):
        raise InputError(f"--plot takes a .png, .svg or .pdf file in a folder that exists, not {plot}.")
    analysis = focus.analyze(file, settings_from(config, overrides).focus)
    for note in analysis.notes:
        progress.note(note)
    if plot:
        focus.plot(analysis, plot, file.name)
        progress.note(f"Drew {plot}.")
    if as_json:
        print_json(analysis.to_dict())
    else:
        show_analysis(analysis)


@_commands.command()
@command
def calibrate(
    source: Source = None,
    camera: UseCamera = True,
    seconds: Annotated[int, typer.Option(min=60, max=3600, help="How long to watch, when live.")] = 120,
    as_json: AsJson = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Measure what is usual for you now, and not over the first hours. Work calmly while it runs."""
    from cortex.cli.focus_view import LiveView, show_baseline

    settings = settings_from(config, overrides).focus
    with ended_by_signals(), closing(LiveView()) as view:
        measured = focus.calibrate(settings, source, camera=camera, seconds=seconds, show=view.show).model_dump()
    if as_json:
        print_json(measured)
    else:
        show_baseline(measured["personal"])
    if (camera or source) and "heart_rate" not in measured["personal"]:
        progress.note(_NO_PULSE + (_BETTER_RECORDING if source else _BETTER_PICTURE))


@_commands.command()
@command
def status(
    watch: Annotated[bool, typer.Option("--watch", help="Go on showing it, until Ctrl+C.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what the running session sees, and whether the camera is on."""
    from cortex.cli.focus_view import LiveView, status_panel
    from cortex.cli.terminal import stdout

    if watch:
        with suppress(KeyboardInterrupt), closing(LiveView()) as view:
            for current in focus.Control().follow():
                view.show(current)
    current = focus.Control().status()
    if current["running"] and not as_json:
        stdout.print(status_panel(current))
    else:
        report(current, as_json, _NOT_RUNNING)


@_commands.command()
@command
def stop(as_json: AsJson = False) -> None:
    """End the running session."""
    control = focus.Control()
    words = "Stopped. The camera is off." if control.published() else _NOT_RUNNING
    report(control.stop(), as_json, words)


@_commands.command()
@command
def pause(as_json: AsJson = False) -> None:
    """Turn the camera off and ignore input, until you resume."""
    report(_running(focus.Control().pause(), as_json), as_json, "Paused. The camera is off.")


@_commands.command()
@command
def resume(as_json: AsJson = False) -> None:
    """Go on after a pause."""
    report(_running(focus.Control().pause(False), as_json), as_json, "Resumed.")


@_commands.command()
@command
def label(
    state: Annotated[str, typer.Argument(help="flow, hyper, hypo or recovery.")], as_json: AsJson = False
) -> None:
    """Tell the running session how you are now, for `train` to learn from."""
    current = _running(focus.Control().status(), as_json)
    if current.get("simulated"):
        raise InputError("The demo is running, and its signals are not yours to label.")
    signals = current["signals"]
    focus.Profile().label(state, signals)
    report({"state": state.upper(), "signals": signals}, as_json, f"Labelled this moment {state.upper()}.")


@_commands.command()
@command
def train(as_json: AsJson = False) -> None:
    """Fit a classifier to your labels. It joins the rules only if it beats guessing."""
    classifier = focus.Profile().train()
    report(
        classifier.model_dump(mode="json", exclude={"weights", "baseline"}) | {"used": classifier.useful},
        as_json,
        f"Trained on {classifier.labels} labels. Its Brier score on held-out labels is {classifier.brier:.2f}, "
        f"against {classifier.brier_of_guessing:.2f} for guessing (lower is better). "
        + ("It is used from the next start." if classifier.useful else "That is too weak, so it is not used."),
    )


def _running(status: dict[str, Any], as_json: bool) -> dict[str, Any]:
    if not status["running"]:
        report(status, as_json, _NOT_RUNNING)
        raise typer.Exit(REFUSED)
    return status
