"""LeetCode mode: works out the stage of a problem from edits, runs and verdicts, and knows what helps at each."""

import math
import re
from collections import deque
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from cortex.focus.act.browser import Browser, ProblemEvent, View
from cortex.focus.act.proposal import Advice, Deed, Hold, Proposal
from cortex.focus.plan import one_line
from cortex.focus.sense import ramp

Stage = Literal["read", "plan", "implement", "debug", "reflect"]

_READ_SECONDS = 120
_EDITS_OF_A_START = 5  # each stands for up to two seconds of typing
_STUCK_SECONDS = 300
_SPIKE_BPM, _SPIKE_SECONDS = 12, 30
_SHORTEST_LOCK, _LONGEST_LOCK = 90, 180
_RUSH_SECONDS, _GUARD_SECONDS = 180, 600
_FAILURES_A_HINT = 3

_RESTATE = "In one sentence of your own: what goes in, what must come out, and how large can it get?"
_CHECKLIST = "Run it on the last failing case.", "Try an empty input, a single item and the largest one."
_HINTS = {
    "Wrong Answer": (
        "Shrink the failing input until one more cut makes it pass.",
        "Walk through that input on paper. Find the first line where your code and your hand disagree.",
        "Write down what must be true at the top of each loop, and check the first and last time round.",
    ),
    "Limit Exceeded": (
        "Read the limits again. About 10⁸ simple steps fit: how many does your code take?",
        "Find the work that is done more than once. What would you keep so as not to repeat it?",
        "Would sorting first, a hash map or two pointers remove the inner loop?",
    ),
    "Error": (
        "Read the whole message, then only the line that it names.",
        "Print each value that the line uses, just before it runs.",
        "Check that line against an empty input, the last index and a missing node.",
    ),
    "": (
        "Solve the smallest example by hand, and note each thing that you look at.",
        "Write the slow, obvious solution first. It gives you something to test against.",
        "If you had the answer for a smaller input, how would you get this one?",
    ),
}


def problem_at(url: str, site: str) -> str | None:
    """The problem's name, if this is the address of one."""
    found = site and re.match(rf"https?://{re.escape(site)}(?::\d+)?/problems/([\w-]+)", url)
    return found[1] if found else None


@dataclass
class Problem:
    name: str
    tab: int
    opened_at: float
    _edits: int = 0
    _submitted: bool = False  # whether the awaited verdict is a submit's, not a run's
    _verdict: str = ""
    _solved: bool = False
    _failures: int = 0  # since the last hint
    _failed_submits: list[float] = field(default_factory=list)  # since the last run
    _wrong_at: float = -math.inf
    _pulse: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=300))
    _topics: tuple[str, ...] = ()
    _restated: bool = False
    _hints: int = 0
    _helped_at: float = -math.inf

    def stage(self, now: float) -> Stage:
        if self._solved:
            return "reflect"
        if self._verdict:
            return "debug"
        if self._edits >= _EDITS_OF_A_START:
            return "implement"
        return "plan" if self._edits or now - self.opened_at > _READ_SECONDS else "read"

    def note(self, now: float, news: ProblemEvent) -> Proposal | None:
        """Only a held submit gets an answer at once."""
        self._topics = news.topics or self._topics
        self._edits += news.event == "edit"
        if news.event in ("run", "submit"):
            self._submitted = news.event == "submit"
            self._failed_submits = self._failed_submits if self._submitted else []
        elif news.verdict == "Accepted":
            self._solved, self._verdict = self._solved or self._submitted, ""
        elif news.verdict:
            self._solved, self._verdict, self._failures = False, news.verdict, self._failures + 1
            self._failed_submits += [now] * self._submitted
            if self._submitted and news.verdict == "Wrong Answer":
                self._wrong_at = now
        elif news.event == "held":
            checks = tuple(Advice("guard_submit", check) for check in _CHECKLIST)
            return Proposal("Not submitted yet", "Submit again when you have done these.", checks)
        return None

    def set_aside(self, seconds: float) -> None:
        """Time spent elsewhere is not time spent stuck."""
        self.opened_at += seconds
        self._helped_at += seconds

    def note_pulse(self, now: float, heart_rate: float | None) -> None:
        if heart_rate:
            self._pulse.append((now, heart_rate))

    def help(self, now: float, overloaded: bool, stress: float) -> Proposal | None:
        """What is called for just now. Each occasion is given once."""
        stage = self.stage(now)
        if now - self._wrong_at <= _SPIKE_SECONDS and (overloaded or self._spiked()):
            self._wrong_at, self._failed_submits = -math.inf, []
            seconds = round(_SHORTEST_LOCK + (_LONGEST_LOCK - _SHORTEST_LOCK) * ramp(stress, 0, 500))
            lock = Hold("lock_editor", f"Rest the editor for {seconds} seconds", self.tab, seconds)
            return self._given(now, "Step back before the next try", "That wrong answer seems to have stung.", lock)
        if sum(now - t <= _RUSH_SECONDS for t in self._failed_submits) >= 2:
            self._failed_submits = []
            guard = Hold("guard_submit", "Hold my next submit for a quick check", self.tab, _GUARD_SECONDS)
            return self._given(now, "Check before you submit?", "Two submits failed with no run between.", guard)
        stuck = now - max(self.opened_at, self._helped_at) > _STUCK_SECONDS
        if stage in ("read", "plan") and not self._restated and (stuck or overloaded):
            self._restated = True
            return self._given(now, "Restate the problem", "", Advice("restate_problem", _RESTATE))
        if self._failures >= _FAILURES_A_HINT or (stuck and stage in ("plan", "debug")):
            self._failures, self._helped_at, self._hints = 0, now, self._hints + 1
            return self._ladder(self._hints - 1)
        return None

    def _given(self, now: float, title: str, text: str, deed: Deed) -> Proposal:
        self._helped_at = now
        return Proposal(title, text, (deed,))

    def _spiked(self) -> bool:
        before = [rate for t, rate in self._pulse if t <= self._wrong_at]
        return bool(before) and self._pulse[-1][1] - median(before) >= _SPIKE_BPM

    def _ladder(self, rung: int) -> Proposal | None:
        """Each rung gives more away, and none gives the solution."""
        hints = list(next(hints for ending, hints in _HINTS.items() if self._verdict.endswith(ending)))
        if self._topics:
            hints.append(f"The problem is filed under: {one_line(', '.join(self._topics), 200)}.")
        if rung >= len(hints):
            return None
        title = f"Hint {rung + 1} of {len(hints)}"
        return Proposal(title, "", (Advice("hint", hints[rung]),), sequel=self._ladder(rung + 1))


class Problems:
    """The problems that are open, by tab."""

    def __init__(self, site: str) -> None:
        self._site = site
        self._open: dict[int, Problem] = {}
        self._watched: View | None = None
        self._followed_at = 0.0

    def follow(self, now: float, browser: Browser | None, heart_rate: float | None) -> Problem | None:
        """The one in front, if any is."""
        view = browser.view if browser else View()
        tab, away, self._followed_at = view.front, now - self._followed_at, now
        name = problem_at(tab.url, self._site) if tab and view.focused else None
        still_open = {each.id for each in view.tabs} if self._open else set()
        self._open = {key: problem for key, problem in self._open.items() if key in still_open}
        for problem in self._open.values():
            if not (tab and name and problem.tab == tab.id):
                problem.set_aside(away)
        if not (browser and tab and name):
            return None
        if view is not self._watched:  # the page may have been loaded afresh, and lost its script
            self._watched = view
            browser.tell("watch_problem", tab=tab.id)
        if tab.id not in self._open or self._open[tab.id].name != name:
            self._open[tab.id] = Problem(name, tab.id, now)
        self._open[tab.id].note_pulse(now, heart_rate)
        return self._open[tab.id]

    def note(self, now: float, news: ProblemEvent) -> Proposal | None:
        return self._open[news.tab].note(now, news) if news.tab in self._open else None
