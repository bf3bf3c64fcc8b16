"""Puts the report into words, and writes it with its picture."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cortex.errors import StorageError
from cortex.focus.act import Records, Timesheet
from cortex.focus.activitywatch import ActivityWatch
from cortex.focus.appearance import STATES, duration
from cortex.focus.files import write_whole
from cortex.focus.plan import counted, one_line
from cortex.focus.policy import Report, write_report
from cortex.focus.report.picture import draw
from cortex.focus.report.totals import Totals, add_up, last_week, midnight
from cortex.settings import FocusSettings

_MOST_NAMED = 5
_TRIALS_NEEDED = "Focus sometimes offers nothing on purpose, and needs several such moments to compare its cards with."
_NOT_KEPT = (
    "When focus stops, it keeps today's states and forgets the rest. To keep a week of states, pulse, applications "
    "and sites on this computer, run `cortex focus history on`."
)


@dataclass(frozen=True)
class Overview:
    file: Path
    plot: Path
    markdown: str
    today: Totals
    week: Totals
    policy: Report

    def to_dict(self) -> dict[str, Any]:
        totals = {"today": asdict(self.today), "week": asdict(self.week)}
        return (
            self.policy.to_dict() | totals | {"file": str(self.file), "plot": str(self.plot), "markdown": self.markdown}
        )


def write_overview(settings: FocusSettings, now: float) -> Overview:
    """Each one replaces the last, so that reports do not pile up into a history that nobody agreed to."""
    records = Records()
    days, policy = last_week(records, now), write_report(records.folder, now)
    elsewhere = ActivityWatch(settings.activitywatch_port).spans(midnight(days[0].date), now)
    today, week = add_up(days[-1:], records, elsewhere), add_up(days, records, elsewhere)
    file = policy.file.with_name("report.md")
    plot, day = file.with_suffix(".png"), days[-1].date
    parts = [
        f"# Today, {day:%A} {day.day} {day:%B}",
        *_in_words(today, "No work has been seen today. `cortex focus start` begins."),
        f"![Time at work on each day, and today's pulse, applications and sites]({plot.name})",
        "# The last seven days",
        *(["Nothing is known of earlier days."] if week == today else _in_words(week, "")),
        f"Time by {' and '.join(name[:-1] for name in elsewhere)} is read from ActivityWatch." if elsewhere else "",
        "" if Timesheet(records.folder).kept else _NOT_KEPT,
        _what_helped(policy),
    ]
    markdown = "\n\n".join(filter(None, parts)).rstrip() + "\n"
    try:
        draw(days, today, plot)
        write_whole(file, markdown)
    except OSError as error:
        raise StorageError(f"The report {file} cannot be written: {error.strerror}.") from error
    return Overview(file, plot, markdown, today, week, policy)


def _what_helped(policy: Report) -> str:
    """The policy's tables join the report once they compare something."""
    if policy.plot:
        return policy.markdown
    return f"# What helped\n\nIt is too early to say. {_TRIALS_NEEDED}" if policy.decisions else ""


def _in_words(totals: Totals, without_work: str) -> list[str]:
    states = {STATES.get(state, STATES["unknown"]).name.lower(): seconds for state, seconds in totals.states.items()}
    pulse, cards = totals.pulse, totals.cards
    lines = {
        "States": _listed(states),
        "Pulse": pulse
        and f"{pulse.mean:.0f} beats a minute on average, from {pulse.lowest:.0f} to {pulse.highest:.0f}",
        "Applications": _listed(totals.applications),
        "Sites": _listed(totals.sites),
        "Cards": cards["offered"] and f"{cards['offered']} offered, of which you took {cards['accepted']}",
        "Help that you asked for": cards["requested"] and counted(cards["requested"], "time"),
    }
    details = "\n".join(f"- {name}: {words}." for name, words in lines.items() if words)
    return [_work(totals) if totals.work_seconds else without_work, details]


def _work(totals: Totals) -> str:
    worked = f"You worked for {duration(totals.work_seconds)}" + f" on {totals.days} days" * (totals.days > 1)
    if not totals.breaks:
        return f"{worked}, with no break."
    return (
        f"{worked}, with {counted(totals.breaks, 'break')} ({duration(totals.break_seconds)} in all). "
        f"Your longest stretch without one was {duration(totals.longest_stretch_seconds)}."
    )


def _listed(seconds: dict[str, float]) -> str:
    named = [f"{_as_text(name)} {duration(total)}" for name, total in list(seconds.items())[:_MOST_NAMED]]
    return ", ".join(named + [f"and {len(seconds) - len(named)} more"] * (len(seconds) > len(named)))


def _as_text(name: str) -> str:
    """Any program may name itself anything, Markdown and terminal codes included."""
    return re.sub(r"([\\`*_\[\]<>&|~!#])", r"\\\1", one_line(name, 40))
