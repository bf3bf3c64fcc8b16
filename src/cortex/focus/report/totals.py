"""Gathers the week from wherever it is held, and adds up a run of days."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from statistics import fmean

from cortex.focus.act import DAYS_KEPT, Day, Records, Timesheet
from cortex.focus.activitywatch import Span
from cortex.focus.client import NotRunning, post
from cortex.focus.control import Control

_LEAST_BREAK_SECONDS = 120  # beyond the two minutes of stillness that still count as work
_LONGEST_BREAK_SECONDS = 3 * 3600  # any longer, such as the night after late work, is time off
_LEAST_PULSE_SECONDS = 30  # behind a mean


@dataclass(frozen=True)
class Pulse:
    mean: float
    lowest: float  # of the five-minute means
    highest: float


@dataclass(frozen=True)
class Totals:
    days: int  # those with any work
    work_seconds: float
    breaks: int
    break_seconds: float
    longest_stretch_seconds: float
    states: dict[str, float]  # seconds, like the two below, the most first
    applications: dict[str, float]
    sites: dict[str, float]
    pulse: Pulse | None
    cards: dict[str, int]


def midnight(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


def last_week(records: Records, now: float) -> list[Day]:
    """Seven days, today last. A running session knows the most; the journal alone knows only today's states."""
    timesheet, status = Timesheet(records.folder), Control().status()
    timesheet.resume(now, records.journal.day(now))
    known = timesheet.days(now)
    if status.get("folder") and not (status["source"] or status["simulated"]):
        with suppress(NotRunning):
            known = [Day.model_validate(day) for day in post("/days")["days"]]
    dates = [date.fromtimestamp(now) - timedelta(ago) for ago in reversed(range(DAYS_KEPT))]
    by_date = {day.date: day for day in known}
    return [by_date.get(day) or Day(date=day) for day in dates]


def add_up(days: Sequence[Day], records: Records, elsewhere: dict[str, list[Span]]) -> Totals:
    """What ActivityWatch has, `elsewhere`, is used in place of focus's own tally, and never added to it."""
    since = midnight(days[0].date)
    tallies = {name: Counter[str]() for name in ("states", "applications", "sites")}
    stretches, pauses = [], []
    for day in days:
        tallies["applications"].update(day.applications)
        tallies["sites"].update(day.sites)
        for start, end, state in day.states:
            tallies["states"].update({state: end - start})
        unbroken = _unbroken(day)
        stretches += [end - start for start, end in unbroken]
        gaps = (later[0] - earlier[1] for earlier, later in pairwise(unbroken))
        pauses += [gap for gap in gaps if gap <= _LONGEST_BREAK_SECONDS]
    for name, spans in elsewhere.items():
        if recent := [span for span in spans if span.end > max(since, span.start)]:
            tallies[name].clear()
            for span in recent:
                tallies[name].update({span.name: span.end - max(since, span.start)})
    return Totals(
        days=sum(bool(day.states) for day in days),
        work_seconds=tallies["states"].total(),
        breaks=len(pauses),
        break_seconds=sum(pauses),
        longest_stretch_seconds=max(stretches, default=0),
        states=dict(tallies["states"].most_common()),
        applications=dict(tallies["applications"].most_common()),
        sites=dict(tallies["sites"].most_common()),
        pulse=_pulse(days),
        cards=records.journal.tally(since),
    )


def pulse_means(day: Day) -> dict[int, tuple[float, float]]:
    return {start: mean for start, mean in day.pulse.items() if mean[1] >= _LEAST_PULSE_SECONDS}


def _unbroken(day: Day) -> list[tuple[float, float]]:
    """The start and end of each stretch of work between breaks."""
    stretches: list[tuple[float, float]] = []
    for start, end, _ in sorted(day.states):
        if stretches and start - stretches[-1][1] < _LEAST_BREAK_SECONDS:
            stretches[-1] = stretches[-1][0], max(end, stretches[-1][1])
        else:
            stretches.append((start, end))
    return stretches


def _pulse(days: Sequence[Day]) -> Pulse | None:
    if not (means := [mean for day in days for mean in pulse_means(day).values()]):
        return None
    rates, seconds = zip(*means, strict=True)
    return Pulse(fmean(rates, seconds), min(rates), max(rates))
