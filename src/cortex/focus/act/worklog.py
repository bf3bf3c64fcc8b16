"""The opt-in work log: goals, page titles and errors, in a memory of their own. It is never given a reading.

Each part of a day is one record, in the words in which people ask about it, since an answer must be a quotation.
The last two days are worded as today and yesterday, and reworded as they age, so that a question needs no date.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from cortex.errors import StorageError
from cortex.focus.act.browser import OpenTab
from cortex.focus.act.proposal import for_plans
from cortex.focus.act.records import WORK_LOG
from cortex.focus.files import write_whole
from cortex.focus.plan import Error, redact
from cortex.folders import make_private
from cortex.memory import Memory
from cortex.settings import Settings

_PARTS = {5: "at night", 13: "in the morning", 18: "in the afternoon", 24: "in the evening"}  # by the hour they end
_LUNCH = {"in the morning": ", before lunch", "in the afternoon": ", after lunch"}
_WRITE_SECONDS, _NEWS_SECONDS = 300, 15  # a new subject is written sooner
_LONGEST_STEP = 5
_MOST_NAMED, _MOST_TALLIED = 5, 100

Age = Literal["today", "yesterday", "earlier"]
Chore = Callable[[], None]


class _Part(BaseModel):
    when: str
    first: float
    last: float
    goals: dict[str, float] = Field(default_factory=dict)  # seconds spent on each
    pages: dict[str, float] = Field(default_factory=dict)
    errors: list[str] = Field(default_factory=list)

    @property
    def subjects(self) -> list[str]:
        return _most(self.goals) or _most(self.pages)[:1]

    def sentences(self, age: Age) -> str:
        first, last = datetime.fromtimestamp(self.first), datetime.fromtimestamp(self.last)
        day, (main, *others) = f"{first:%A} {first.day} {first:%B %Y}", self.subjects
        part, lunch = self.when.split()[-1], _LUNCH.get(self.when, "")
        when = {
            "today": f"Today, {day}, {'this' if lunch else 'in the'} {part}{lunch}",
            "yesterday": f"Yesterday {part}, {day}{lunch}",
            "earlier": f"On {day} {self.when}",
        }[age]
        sentences = [f"{when}, I was working on {main}.", f"That was from {first:%H:%M} to {last:%H:%M}."]
        lists = {"I also spent time on": others, "The pages that I read were": _most(self.pages)}
        lists["The errors that I hit were"] = self.errors[-_MOST_NAMED:]
        return " ".join(sentences + [f"{lead} {'; '.join(items)}." for lead, items in lists.items() if items])


class _Record(BaseModel):
    """A line of a day's file. The memory reads the first four fields, and a restarted daemon the last."""

    id: str
    title: str
    time: str
    text: str
    tally: _Part


class WorkLog:
    """`note` and `finish` return the slow part, if any, for the caller to run off the loop's thread."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._days, self._memory, self._settings = folder / "work-days", folder / WORK_LOG, settings
        self._file: Path | None = None
        self._parts: dict[str, _Part] = {}
        self._noted_at = self._written_at = 0.0
        self._written: list[str] = []  # the subjects, as last written

    def note(self, now: float, goal: str, page: OpenTab | None, errors: Iterable[Error]) -> Chore | None:
        moment = datetime.fromtimestamp(now)
        if (file := self._days / f"{moment:%Y-%m-%d}.jsonl") != self._file:
            yesterday, self._file, self._parts = self.finish(), file, _read(file)
            if yesterday:
                return yesterday
        before, self._noted_at = self._noted_at, now
        title = for_plans(page).name if page and page.url.startswith("http") else ""
        if not (goal or title):
            return None
        when = next(words for end, words in _PARTS.items() if moment.hour < end)
        part = self._parts.setdefault(when, _Part(when=when, first=now, last=now))
        part.last, seconds = now, now - before if 0 <= now - before <= _LONGEST_STEP else 0
        for tally, text in ((part.goals, goal), (part.pages, title)):
            if name := redact(text).rstrip("."):
                tally[name] = tally.get(name, 0) + seconds
            if len(tally) > _MOST_TALLIED:  # some pages change their title every second
                del tally[min(tally.keys() - {name}, key=tally.__getitem__)]
        gists = (redact(error.text.strip().splitlines()[-1]) for error in errors if error.t > before)
        part.errors = list(dict.fromkeys([*part.errors, *gists]))[-_MOST_NAMED:]
        is_news = not set(part.subjects) <= set(self._written)
        if abs(now - self._written_at) >= (_NEWS_SECONDS if is_news else _WRITE_SECONDS):
            self._written, self._written_at = part.subjects, now
            return self.finish()
        return None

    def finish(self) -> Chore | None:
        parts = [part.model_copy(deep=True) for part in self._parts.values() if part.subjects]
        return partial(self._write, self._file, parts) if self._file and parts else None

    def _write(self, today: Path, parts: list[_Part]) -> None:
        make_private(self._days)
        days = {day: list(_read(day).values()) for day in sorted(self._days.glob("????-??-??.jsonl"))[-3:]} | {
            today: parts
        }
        for day, its_parts in days.items():
            ago = (date.fromisoformat(today.stem) - date.fromisoformat(day.stem)).days
            age: Age = "today" if ago == 0 else "yesterday" if ago == 1 else "earlier"
            # "Yesterday" is true only of a record that is dated today.
            write_whole(day, "".join(_line(part, age, parts[0].first if ago == 1 else part.last) for part in its_parts))
        with Memory(self._memory, settings=self._settings) as memory:
            memory.add(*days)


def _line(part: _Part, age: Age, written: float) -> str:
    name, time = f"{date.fromtimestamp(part.first)} {part.when}", datetime.fromtimestamp(round(written)).astimezone()
    record = _Record(id=name, title="Work log", time=time.isoformat(), text=part.sentences(age), tally=part)
    return record.model_dump_json() + "\n"


def _read(file: Path) -> dict[str, _Part]:
    try:
        parts = (
            [_Record.model_validate_json(line).tally for line in file.read_bytes().splitlines()]
            if file.exists()
            else []
        )
    except ValidationError:
        raise StorageError(f"{file} is damaged. Delete it to start that day's work log afresh.") from None
    return {part.when: part for part in parts}


def _most(seconds: dict[str, float]) -> list[str]:
    return [name for name, _ in Counter(seconds).most_common(_MOST_NAMED)]
