"""Each day's states, pulse, and time by application and site. It goes to disk only if the user has agreed to that."""

import shutil
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from cortex import progress
from cortex.focus.files import write_whole
from cortex.folders import make_private

DAYS_KEPT = 7
_PULSE_SECONDS = 300  # one mean for each stretch this long
_HOLE_SECONDS = 10
_MOST_NAMES = 500


class Day(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    date: date
    states: list[tuple[float, float, str]] = []  # start, end and state, while the user was there
    pulse: dict[int, tuple[float, float]] = {}  # by the time at which a stretch starts: its mean bpm, and its seconds
    applications: dict[str, float] = {}  # seconds
    sites: dict[str, float] = {}


class Timesheet:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "history"
        self._days: dict[date, Day] | None = None
        self._stored = set[date]()  # the days that have had a file
        self._noted_at = 0.0

    @property
    def kept(self) -> bool:
        """The folder is the user's agreement, so nothing can be stored without one."""
        return self._folder.is_dir()

    def keep(self, wanted: bool) -> None:
        """To stop keeping it deletes what was kept."""
        if wanted:
            make_private(self._folder)
        elif self.kept:
            shutil.rmtree(self._folder)
            for report in self._folder.parent.glob("reports/report.*"):  # it shows the same week
                report.unlink()

    def days(self, now: float) -> list[Day]:
        """Those of the last week, oldest first."""
        week = self._week(now)
        return [week[day] for day in sorted(week)]

    def resume(self, now: float, stretches: list[dict[str, Any]]) -> None:
        """Take today's states from the journal, which has them with or without an agreement."""
        if stretches:
            self._today(now).states = [(stretch["start"], stretch["end"], stretch["state"]) for stretch in stretches]

    def note(self, now: float, state: str | None, pulse: float | None, application: str, site: str) -> None:
        """`state` is None while nobody is there or nothing is read."""
        before, self._noted_at = self._noted_at, now
        if state is None or not 0 < now - before <= _HOLE_SECONDS:
            return
        day, seconds = self._today(now), now - before
        if day.states and day.states[-1][1:] == (before, state):
            day.states[-1] = day.states[-1][0], now, state
        else:
            day.states.append((before, now, state))
        if pulse:
            stretch = int(now - now % _PULSE_SECONDS)
            mean, measured = day.pulse.get(stretch, (0.0, 0.0))
            day.pulse[stretch] = (mean * measured + pulse * seconds) / (measured + seconds), measured + seconds
        for tally, name in ((day.applications, application), (day.sites, site)):
            if name and (name in tally or len(tally) < _MOST_NAMES):
                tally[name] = tally.get(name, 0) + seconds

    def save(self, now: float) -> None:
        week = self._week(now)
        for deleted in [day for day in self._stored - {date.fromtimestamp(now)} if not self._file(day).exists()]:
            week.pop(deleted, None)  # what the user has deleted must not come back from here
        if not self.kept:
            return
        files, self._stored = {self._file(day.date): day for day in week.values()}, set(week)
        for file, day in files.items():
            if day.date >= date.fromtimestamp(now) - timedelta(1) or not file.exists():
                write_whole(file, day.model_dump_json())
        for file in set(self._folder.glob("*.json")) - files.keys():
            file.unlink()

    def _file(self, day: date) -> Path:
        return self._folder / f"{day}.json"

    def _today(self, now: float) -> Day:
        week, today = self._week(now), date.fromtimestamp(now)
        if today not in week:
            week[today] = Day(date=today)
        return week[today]

    def _week(self, now: float) -> dict[date, Day]:
        if self._days is None:
            self._days = {day.date: day for file in sorted(self._folder.glob("*.json")) if (day := _read(file))}
            self._stored = set(self._days)
        for old in [when for when in self._days if when <= date.fromtimestamp(now) - timedelta(DAYS_KEPT)]:
            del self._days[old]
        return self._days


def _read(file: Path) -> Day | None:
    try:
        return Day.model_validate_json(file.read_bytes())
    except ValidationError:
        progress.note(f"{file} is damaged, and was left out.")
        return None
