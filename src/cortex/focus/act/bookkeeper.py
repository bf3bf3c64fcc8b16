"""Keeps a session's records up to date: the journal's states, the timesheet, the work log and the policy's report."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from cortex.errors import CortexError
from cortex.focus.act.browser import OpenTab
from cortex.focus.act.proposal import for_plans
from cortex.focus.act.records import Records
from cortex.focus.act.timesheet import Timesheet
from cortex.focus.act.worklog import WorkLog
from cortex.focus.activitywatch import ActivityWatch
from cortex.focus.plan import Error
from cortex.focus.policy import report_due, write_report
from cortex.settings import Settings

_REPORT_CHECK_SECONDS, _SAVE_SECONDS = 60, 300


class Bookkeeper:
    """What is slow runs off the loop's thread, and a failure goes to `on_trouble` and stops nothing."""

    def __init__(
        self, settings: Settings, records: Records, rewards: int, on_trouble: Callable[[str], None], replay: bool
    ) -> None:
        self._records, self._reported, self._on_trouble = records, rewards, on_trouble
        self._chores = ThreadPoolExecutor(1)
        self._work_log = WorkLog(records.folder, settings) if settings.focus.work_log and not replay else None
        self._activitywatch = ActivityWatch(0 if replay else settings.focus.activitywatch_port)
        self._tracked_elsewhere = set[str]()
        self._report_checked_at = self._saved_at = -math.inf
        self._page: tuple[OpenTab | None, str] = None, ""  # the last one, and its site
        self.timesheet = Timesheet(records.history)

    def note_state(
        self, now: float, state: str | None, pulse: float | None, application: str, page: OpenTab | None
    ) -> None:
        if self._saved_at == -math.inf:
            self.timesheet.resume(now, self._records.journal.day(now))
        if page is not self._page[0]:
            self._page = page, for_plans(page).site if page else ""
        self._records.journal.note_state(now, state)
        application = "" if "applications" in self._tracked_elsewhere else application
        self.timesheet.note(now, state, pulse, application, "" if "sites" in self._tracked_elsewhere else self._page[1])
        if abs(now - self._saved_at) >= _SAVE_SECONDS:
            self._saved_at = now
            self.attempt(lambda: self.timesheet.save(now))
            self._later(self._look_for_activitywatch)

    def note_work(self, now: float, goal: str, page: OpenTab | None, errors: Iterable[Error]) -> None:
        if self._work_log:
            self._later(self._work_log.note(now, goal, page, errors))

    def refresh_report(self, now: float, rewards: int) -> None:
        if abs(now - self._report_checked_at) >= _REPORT_CHECK_SECONDS:
            self._report_checked_at = now
            if rewards > self._reported or report_due(self._records.history, now):
                self._reported = rewards
                self._later(lambda: write_report(self._records.history, now))

    def close(self, now: float) -> None:
        with self._chores:
            self._records.journal.flush()
            self.attempt(lambda: self.timesheet.save(now))
            if self._work_log:
                self._later(self._work_log.finish())

    def attempt(self, chore: Callable[[], object]) -> None:
        try:
            chore()
        except (CortexError, OSError) as error:
            self._on_trouble(str(error))

    def _later(self, chore: Callable[[], object] | None) -> None:
        if chore:
            self._chores.submit(self.attempt, chore)

    def _look_for_activitywatch(self) -> None:
        self._tracked_elsewhere = self._activitywatch.tracks()
