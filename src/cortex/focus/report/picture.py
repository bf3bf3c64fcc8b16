"""Draws the day and the week."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from cortex.focus.act import Day
from cortex.focus.appearance import STATES, duration
from cortex.focus.plan import one_line
from cortex.focus.report.totals import Totals, midnight, pulse_means

_MOST_BARS = 6


def draw(week: Sequence[Day], today: Totals, file: Path) -> None:
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    layout = [["week", "week"], ["pulse", "pulse"], ["applications", "sites"]]
    axes = figure.subplot_mosaic(layout, height_ratios=(3, 1.6, 2))  # type: ignore[arg-type]
    axes["pulse"].sharex(axes["week"])
    _week(axes["week"], week)
    _pulse(axes["pulse"], week[-1])
    _bars(axes["applications"], "Applications today", today.applications)
    _bars(axes["sites"], "Sites today", today.sites)
    for part in axes.values():
        part.spines[["top", "right"]].set_visible(False)
    key = [Patch(color=colour, label=name) for name, colour in STATES.values()]
    figure.legend(handles=key, loc="outside upper right", ncols=len(key), frameon=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks is still in the text
        figure.savefig(file, dpi=110)


def _week(axes: Axes, week: Sequence[Day]) -> None:
    hours = []
    for row, day in enumerate(week):
        spans = [(_hour(day, start), (end - start) / 3600) for start, end, _ in day.states]
        colours = [STATES.get(state, STATES["unknown"]).colour for *_, state in day.states]
        axes.broken_barh(spans, (row - 0.35, 0.7), facecolors=colours)
        hours += [hour for start, length in spans for hour in (start, start + length)]
    worked = [sum(end - start for start, end, _ in day.states) for day in week]
    labels = [
        f"{day.date:%a} {day.date.day}" + f": {duration(total)}" * bool(total)
        for day, total in zip(week, worked, strict=True)
    ]
    axes.set_yticks(range(len(week)), labels)
    axes.set(ylim=(len(week) - 0.5, -0.5), xlim=(int(min(hours, default=8)), int(max(hours, default=17)) + 1))
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(lambda hour, _: f"{hour:02.0f}:00")
    axes.set_title("Time at work", loc="left")


def _pulse(axes: Axes, day: Day) -> None:
    means = pulse_means(day)
    axes.plot([_hour(day, start) for start in means], [mean for mean, _ in means.values()], ".", color="tab:red")
    axes.set_title("Pulse today, in beats a minute", loc="left")
    if not means:
        _say_empty(axes)


def _bars(axes: Axes, title: str, seconds: dict[str, float]) -> None:
    top = dict(list(seconds.items())[:_MOST_BARS])
    bars = axes.barh(range(len(top)), list(top.values()), color="#5b7fa6")
    axes.bar_label(bars, [duration(total) for total in top.values()], padding=4)
    axes.set_yticks(range(len(top)), [one_line(name, 24) for name in top], parse_math=False)
    axes.set(xticks=[], ylim=(_MOST_BARS - 0.5, -0.5), xlim=(0, 1.35 * max(top.values(), default=1)))
    axes.set_title(title, loc="left")
    if not top:
        _say_empty(axes)


def _say_empty(axes: Axes) -> None:
    axes.text(0.5, 0.5, "Not recorded", ha="center", color="0.5", transform=axes.transAxes)
    axes.set_yticks([])


def _hour(day: Day, t: float) -> float:
    return (t - midnight(day.date)) / 3600
