"""How the focus commands look in a terminal."""

from __future__ import annotations

import math
from statistics import median
from typing import TYPE_CHECKING, Any

from rich.console import Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from cortex.cli.terminal import printable, stderr, stdout

if TYPE_CHECKING:
    from cortex.focus import Analysis

Status = dict[str, Any]

_MOST_ROWS = 30
_STATES = {
    "FLOW": ("engaged and steady", "green"),
    "HYPER": ("overloaded", "red"),
    "HYPO": ("disengaged or drowsy", "blue"),
    "RECOVERY": ("calming down", "cyan"),
    "unknown": ("too few signals so far, or no clear pattern", "default"),
}
_ALERTS = {
    "stress_rising": "Strain is building up, and a break will soon be due.",
    "break_due": "A break is due.",
    "screen_apnea": "Your breathing has slowed and you hardly blink.",
    "shutdown": "It is late and you seem worn out.",
    "zombie_reading": "You have been looking at this page without taking much in.",
    "rabbit_hole": "You have been away from your goal for ten minutes.",
}
_WEAKNESSES = {
    "face": "skin seen in too few frames",
    "motion": "too much movement",
    "light": "flickering light",
    "compression": "in step with the video's keyframes",
    "nsqi": "spiky signal",
    "snr": "weak pulse",
    "persistence": "no steady pulse yet",
}
_SIGNALS = {
    "heart_rate": "Heart rate (bpm)",
    "rmssd": "Heart-rate variability (RMSSD, ms)",
    "breath_rate": "Breaths a minute",
    "blink_rate": "Blinks a minute",
    "perclos_60s": "Share of time with eyes closed",
    "open_ear": "Eye height over width",
    "key_variability": "Unevenness of typing",
    "correction_rate": "Share of keys that delete",
    "mouse_variability": "Unevenness of mouse speed",
    "mouse_reversals": "Mouse reversals a minute",
    "scroll_back_rate": "Share of scrolling that goes back",
    "switch_rate": "Window and tab switches a minute",
}


def show_analysis(analysis: Analysis) -> None:
    windows = analysis.windows
    table = Table("Seconds", "Heart rate", "Quality", "", box=None)
    for window in windows[:: max(5, math.ceil(len(windows) / _MOST_ROWS))]:
        weakest = min(_WEAKNESSES, key=lambda name: round(getattr(window.quality, name), 1))
        rate, why = (f"{window.heart_rate:.0f} bpm", "") if window.heart_rate else ("-", _WEAKNESSES[weakest])
        table.add_row(f"{window.start:.0f}-{window.end:.0f}", rate, f"{window.quality.physio_sqi:.2f}", why)
    if windows:
        stdout.print(table, "")
    rates = [window.heart_rate for window in windows if window.heart_rate]
    clear = f"{len(rates)} of {len(windows)} windows were clear enough" if windows else "the recording is too short"
    hrv = analysis.hrv
    summary = {
        "Heart rate": f"{median(rates):.0f} bpm (median; {clear})" if rates else f"not measured: {clear}",
        "Variability": f"RMSSD {hrv.rmssd:.0f} ms, SDNN {hrv.sdnn:.0f} ms, pNN50 {hrv.pnn50:.0f}%"
        if hrv
        else "not measured: it needs a minute of very clear pulse",
        "Breathing": f"{analysis.breath_rate:.0f} a minute"
        if analysis.breath_rate
        else "not measured: it needs 40 s in which the breath clearly moves the head or sways the pulse",
        "Blinks": f"{len(analysis.blinks)} in {analysis.eye_seconds} s"
        if analysis.eye_seconds
        else "not measured: the eyes were not seen",
    }
    stdout.print(_grid(summary))


def show_baseline(personal: dict[str, dict[str, float]]) -> None:
    rows = {
        words: f"{usual['centre']:.3g} ± {usual['spread']:.2g}" if (usual := personal.get(name)) else "not measured"
        for name, words in _SIGNALS.items()
    }
    saved = "Saved as your baseline" if "heart_rate" in personal else "Saved these signals, but no pulse"
    stdout.print(_grid(rows), f"\n{saved}. The rest keeps its earlier value, and is learnt as you work.")


def status_panel(status: Status) -> Panel:
    rows: dict[str, str | Text] = {
        "State": _state(status),
        "Fit": "  ".join(f"{state} {share:.0%}" for state, share in status["probabilities"].items()),
        "Pulse": _filled("{heart_rate:.0f} bpm", status) + _filled("  (quality {physio_sqi:.2f})", status, ""),
        "Variability": _filled("RMSSD {rmssd:.0f} ms", status["hrv"]),
        "Breathing": _filled("{rate:.0f} a minute", status["breath"]),
        "Eyes": _filled("{blink_rate:.0f} blinks a minute, closed {perclos_60s:.0%} of the time", status["eyes"]),
        "Head": _filled("pitch {pitch:z.0f}°, yaw {yaw:z.0f}°, roll {roll:z.0f}°", status["posture"])
        + _filled(", slump {slump:z.0%}, lean {lean:z.0%}", status["posture"], ""),
        "Input": _filled("{key_rate:.0f} keys, {mouse_reversals:.0f} mouse reversals", status["input"])
        + _filled(", {switch_rate:.0f} switches", status["input"], "")
        + _filled(" a minute", status["input"], ""),
        "Strain": f"{status['stress']:.0f}, after {status['work_seconds'] / 60:.0f} min at work without a rest",
    }
    if "browser" in status:
        rows["Browser"] = f"{status['tabs']} tabs" if status["browser"] else "not connected: see `cortex focus pair`"
        rows["Goal"] = printable(status["goal"] or "-")
    lines = [printable(line, "yellow") for line in _remarks(status)]
    if "seconds_left" in status:
        del rows["Fit"], rows["Strain"]
        rows["State"] = f"calibrating for {status['seconds_left']} s more: work calmly, as you normally do"
    elif not (status["calibrated"] or status["source"]):
        lines.append(Text("Still learning what is usual for you.", "dim"))
    style = "bold red" if status["camera_on"] else "default"
    title = printable(_camera(status), style)
    card = [card_panel(status["card"])] if status.get("card") else []
    return Panel(Group(_grid(rows), *lines, *card), title=title, title_align="left", border_style=style, width=90)


def card_panel(card: dict[str, Any], every_tab: bool = False) -> Panel:
    lines = [printable(line) for line in (card["text"], *(f"- {step}" for step in card["steps"])) if line]
    for offer in card["offers"]:
        lines.append(printable(f"- {offer['label']}"))
        lines += [printable(f"    {tab['title']} ({tab['site']})", "dim") for tab in offer["tabs"] if every_tab]
    if card["seconds"]:
        lines.append(Text("{}:{:02} left".format(*divmod(math.ceil(card["seconds"]), 60))))
    if card["buttons"]:
        choices = " | ".join(button["choice"] for button in card["buttons"] + card["links"])
        lines.append(Text(f"cortex focus answer [{choices}]", "dim"))
    return Panel(Group(*lines), title=printable(card["title"], "bold"), title_align="left", border_style="cyan")


def show_report(markdown: str) -> None:
    from rich.markdown import Markdown

    stdout.print(Markdown("\n".join(line for line in markdown.splitlines() if not line.startswith("!["))))


class LiveView:
    """A panel on a terminal, and elsewhere a line whenever something changes. Both go to stderr."""

    def __init__(self) -> None:
        self._live = Live(console=stderr, auto_refresh=False, transient=True, redirect_stdout=False)
        self._headline = ""

    def show(self, status: Status) -> None:
        headline = f"{_camera(status)} | {status['state']}"
        card = [f"Card: {status['card']['title']}"] if status.get("card") else []
        if stderr.is_interactive:
            self._live.start()
            self._live.update(status_panel(status), refresh=True)
            # The title still shows when the window is covered.
            stderr.set_window_title(f"{_camera(status | {'source': None})} | Cortex")
        elif (headline := " | ".join([headline, *_remarks(status), *card])) != self._headline:
            stderr.print(printable(headline), soft_wrap=True)
        self._headline = headline

    def say(self, words: str) -> None:
        """Above the panel, where it stays."""
        stderr.print(printable(words, "bold"))

    def close(self) -> None:
        if self._live.is_started:
            self._live.stop()
            stderr.set_window_title("")


def _camera(status: Status) -> str:
    if status.get("simulated"):
        return "SIMULATED, camera off"
    playing = f", playing {status['source']}" if status["source"] else ""
    return "● CAMERA ON" if status["camera_on"] else f"Camera off{playing}"


def _state(status: Status) -> Text:
    meaning, colour = _STATES[status["state"]]
    if status["candidate"]:
        meaning = f"looks like {status['candidate']}, waiting to see if it lasts"
    return Text.assemble((status["state"], f"bold {colour}"), f": {meaning}")


def _remarks(status: Status) -> list[str]:
    held = [f"No card for now. {status['held']}"] if status.get("held") else []
    return [*(_ALERTS[alert] for alert in status["alerts"]), *status["notices"], *held]


def _filled(template: str, values: dict[str, Any] | None, otherwise: str = "-") -> str:
    """The template, if every value that it names was measured."""
    try:
        return template.format_map(values) if values else otherwise
    except TypeError:  # None takes no number format
        return otherwise


def _grid(rows: dict[str, Any]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold")
    for name, value in rows.items():
        grid.add_row(name, value)
    return grid
