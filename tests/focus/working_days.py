"""Simulated working days for the tests and the benchmark. The numbers are plausible guesses, not measurements.

Input is scripted event by event. The camera is scripted as what the body sensor would report, errors and gaps included,
because a day of frames would take minutes. Both go through the real loop and the real policy.
"""

import math
import random
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle

from cortex.focus import FocusLoop
from cortex.focus.plan import Context, Tab, survey
from cortex.focus.policy import Arm, Decision, Policy, Receptivity
from cortex.focus.sense import Body, Hrv, InputEvent, Sample, Window
from cortex.focus.sense.breath import Breath
from cortex.focus.sense.eyes import Eyes
from cortex.focus.sense.posture import Posture
from cortex.focus.sense.quality import Quality
from cortex.focus.state import Baseline, Browsing, State
from cortex.settings import EvalSettings, FocusSettings

STEP = 3  # seconds between readings
BREAKS = (Arm.NATURE_BREAK, Arm.CIRCUIT_BREAKER)
_CLEAR = Quality(1, 1, 1, 1, 1, 1, 1)


@dataclass(frozen=True)
class Task:
    """Rates are a minute. The body's figures are changes from the person's own."""

    minutes: tuple[float, float]
    typing: float = 0  # the share of the time spent in bursts of keys
    corrections: float = 1  # times the person's usual share
    held_deletes: float = 0  # Backspace held down
    scrolls: float = 0
    strokes: float = 0  # of the pointer
    shakes: float = 0  # the pointer thrown back and forth
    switches: float = 0  # of windows or tabs
    pulse: float = 0  # bpm
    blinks: float = 1  # times the usual rate
    eyes_closed: float = 0
    slump: float = 0
    pitch: float = 0
    browser: bool = False
    off_goal: float = 0.3  # the chance that a page has no word of the goal, though it is work
    call: bool = False
    away: bool = False
    label: str = "calm"


WRITE = Task((4, 20), typing=0.6, held_deletes=0.5, scrolls=1, strokes=2, switches=0.4, pulse=2, blinks=0.7)
TYPE_ON = replace(WRITE, typing=0.97, strokes=0.2, scrolls=0)
CODE = Task((3, 15), typing=0.35, corrections=1.4, held_deletes=0.4, scrolls=3, strokes=6, switches=2, blinks=0.7)
READ = Task((3, 15), scrolls=2.4, strokes=0.3, switches=0.2, pulse=-2, blinks=0.5, slump=0.1, browser=True)
STUDY = replace(READ, minutes=(5, 25), scrolls=0.9, strokes=0.1, browser=False)
NOTES = Task((1, 5), scrolls=0.5, blinks=0.6, eyes_closed=0.15, slump=0.2, pitch=20)  # on paper: the eyes look shut
DEBUG = Task((3, 15), typing=0.15, corrections=1.5, held_deletes=0.2, scrolls=6, strokes=12, switches=5, pulse=3)
SEARCH = Task((1, 6), typing=0.06, scrolls=9, strokes=12, switches=4, blinks=0.8, browser=True)
REVIEW = Task((5, 20), typing=0.08, scrolls=10, strokes=6, switches=1.5, blinks=0.6, browser=True)
MAIL = Task((2, 8), typing=0.3, held_deletes=0.2, scrolls=4, strokes=12, switches=3, browser=True, off_goal=1)
DRAW = Task((5, 20), typing=0.02, scrolls=4, strokes=30, shakes=2, switches=0.7, blinks=0.6)
CALL = Task((15, 45), typing=0.02, strokes=1, switches=0.4, pulse=6, blinks=1.5, browser=True, off_goal=1, call=True)
TALK = Task((2, 8), pulse=6, blinks=1.7)  # with someone at the desk
EAT = Task((15, 30), scrolls=1, strokes=1, pulse=8, blinks=1.2, slump=0.15, pitch=10, browser=True, off_goal=1)
AWAY = Task((5, 12), away=True)
LUNCH = Task((30, 60), away=True)
DOZE = Task((6, 12), scrolls=0.7, pulse=-5, blinks=1.7, eyes_closed=0.2, slump=0.3, pitch=10, label="drowsy")
FRANTIC = Task(
    (5, 10), typing=0.35, corrections=4, scrolls=10, strokes=20, shakes=6, switches=12, pulse=16, blinks=0.6,
    label="frantic",
)  # fmt: skip
FRANTIC_KEYS = replace(FRANTIC, typing=0.6, scrolls=0, strokes=0, shakes=0)
FRANTIC_MOUSE = replace(FRANTIC, typing=0.03, strokes=30, shakes=12, browser=True)
FRANTIC_UNMOVED = replace(FRANTIC, pulse=3, blinks=1)  # the hands show it, and the face does not


@dataclass(frozen=True)
class Kind:
    tasks: tuple[Task, ...]  # drawn at random
    inserts: tuple[Task, ...] = (AWAY,)  # these take turns, one every `every` minutes
    every: tuple[float, float] = (50, 110)
    start: float = 9
    hours: float = 8


CALM = {
    "reading": Kind((READ, READ, READ, SEARCH)),
    "studying a paper": Kind((STUDY, STUDY, NOTES)),
    "writing": Kind((WRITE, WRITE, WRITE, READ)),
    "coding": Kind((CODE, CODE, SEARCH, READ, MAIL)),
    "debugging calmly": Kind((DEBUG, DEBUG, CODE, SEARCH)),
    "reviewing code": Kind((REVIEW, REVIEW, CODE, MAIL)),
    "video calls": Kind((CALL, CALL, MAIL, WRITE)),
    "drawing": Kind((DRAW, DRAW, SEARCH, MAIL)),
    "an open office": Kind((CODE, TALK, MAIL, WRITE), every=(25, 60)),
    "lunch out": Kind((CODE, WRITE, SEARCH), (AWAY, LUNCH, AWAY, AWAY, AWAY), every=(80, 110)),
    "lunch at the desk": Kind((CODE, WRITE, SEARCH), (AWAY, EAT, AWAY, AWAY, AWAY), every=(80, 110)),
    "late work": Kind((CODE, WRITE, READ), start=18),
}
NO_PAUSE = {
    "typing": Kind((TYPE_ON,), (), hours=4),
    "coding": Kind((CODE, DEBUG, SEARCH, MAIL), (), hours=4),
    "reading": Kind((READ, REVIEW), (), hours=4),
    "studying a paper": Kind((STUDY, STUDY, NOTES), (), hours=4),
    "at night": Kind((CODE, WRITE), (), start=22, hours=4),
}
TROUBLED = {
    "debugging frantically": Kind((DEBUG, CODE, SEARCH), (FRANTIC, AWAY), every=(15, 30), hours=4),
    "frantic at the keyboard": Kind((WRITE, CODE), (FRANTIC_KEYS, AWAY), every=(15, 30), hours=4),
    "a debugger's frantic typing": Kind((DEBUG,), (FRANTIC_KEYS, AWAY), every=(15, 30), hours=4),
    "frantic in the browser": Kind((READ, SEARCH, MAIL), (FRANTIC_MOUSE, AWAY), every=(15, 30), hours=4),
    "frantic with a calm face": Kind((CODE, REVIEW), (FRANTIC_UNMOVED, AWAY), every=(15, 30), hours=4),
    "a drowsy afternoon": Kind((READ, CODE), (DOZE, AWAY), every=(15, 30), start=13, hours=4),
}


class Person:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.pulse, self.blinks, self.rmssd = chance.gauss(72, 9), chance.uniform(9, 24), chance.uniform(25, 60)
        self.keys_a_second, self.corrections = chance.uniform(3, 7), chance.uniform(0.04, 0.12)
        self.restlessness = chance.lognormvariate(0, 0.25)
        self.pitch, self.blink_seconds = chance.gauss(0, 8), chance.uniform(0.12, 0.22)
        self.clear_share, self.gives_hrv = chance.uniform(0.3, 0.95), chance.random() < 0.4
        tabs = [Tab(id=str(tab), url=f"https://site{tab % 9}.example/{tab}") for tab in range(chance.randint(5, 45))]
        self.workspace, self.has_goal = survey(Context(now=0, tabs=tabs)), chance.random() < 0.5

    def schedule(self, kind) -> Iterator[tuple[Task, int]]:
        """Tasks and their seconds. No two spells of a task are alike."""
        chance, inserts, due = self.chance, cycle(kind.inserts), self.chance.uniform(*kind.every)
        while True:
            task = chance.choice(kind.tasks)
            if kind.inserts and due <= 0:
                task, due = next(inserts), chance.uniform(*kind.every)
            minutes = chance.uniform(*task.minutes)
            due -= minutes
            rates = ("corrections", "scrolls", "strokes", "shakes", "switches", "pulse", "blinks")
            varied = {rate: getattr(task, rate) * chance.lognormvariate(0, 0.2) for rate in rates}
            yield replace(task, **varied), round(60 * minutes)


class Hands:
    def __init__(self, person):
        self._person, self._chance = person, person.chance
        self._typing = False

    def events(self, task, start) -> list[InputEvent]:
        """Those of one step."""
        person, chance, events = self._person, self._chance, []
        if chance.random() < 0.4 or not task.typing:
            self._typing = chance.random() < task.typing
        t = start
        while self._typing and (t := t + chance.lognormvariate(-0.2, 0.6) / person.keys_a_second) < start + STEP:
            deletes = chance.random() < min(0.45, person.corrections * task.corrections)
            events.append(InputEvent(t, "correction" if deletes else "key"))
        for t in self._times(task.held_deletes, start):
            events += [InputEvent(t + repeat / 30, "correction") for repeat in range(chance.randint(8, 30))]
        for t in self._times(task.scrolls, start):
            kind = "scroll_back" if chance.random() < 0.25 else "scroll"
            events += [InputEvent(t + notch / 10, kind) for notch in range(chance.randint(2, 6))]
        for t in self._times(task.strokes * person.restlessness, start):
            overshoots = chance.random() < 0.3
            events += self._stroke(t, [0.4, 1, 1.5, 1, 0.4] + [-0.2] * overshoots)
        for t in self._times(task.shakes, start):
            events += self._stroke(t, [1, 1, -1, -1] * chance.randint(2, 4))
        events += [InputEvent(t, "switch") for t in self._times(task.switches * person.restlessness, start)]
        return sorted(events, key=lambda event: event.t)

    def _stroke(self, t, speeds):
        dx, dy = self._chance.gauss(0, 50), self._chance.gauss(0, 35)
        return [InputEvent(t + 0.06 * at, "move", dx * speed, dy * speed) for at, speed in enumerate(speeds)]

    def _times(self, a_minute, start):
        t = start
        while a_minute and (t := t + self._chance.expovariate(a_minute / 60)) < start + STEP:
            yield start + (t - start) * 2 / 3  # leaves room for the gesture to end within the step


class Face:
    """Stands in for the body sensor."""

    def __init__(self, person):
        self._person, self._chance, self.task = person, person.chance, AWAY
        self._drift = dict.fromkeys(("pulse", "hrv", "slump", "lean", "pitch", "yaw", "eyes"), 0.0)
        self._rise = self._digestion = self._climb = 0.0
        self._minute: deque[tuple[int, float]] = deque(maxlen=60 // STEP)
        self._clear = False

    def add(self, sample):
        person, chance, task, drift = self._person, self._chance, self.task, self._drift
        for name, value in drift.items():  # each wanders with a spread of 1 and forgets in five minutes
            drift[name] = 0.99 * value + chance.gauss(0, 0.14)
        # A meal lifts the pulse for an hour or two, and the walk back to the desk for a minute or two.
        self._digestion = 7 if task.minutes in (EAT.minutes, LUNCH.minutes) else self._digestion * (1 - STEP / 5400)
        self._climb = 18 if task.away else self._climb * (1 - STEP / 60)
        self._rise += (task.pulse - self._rise) * STEP / 30
        if task.away:
            self._minute.clear()
            return [Body(sample.t)]
        if chance.random() < 0.1:
            self._clear = chance.random() < person.clear_share
        rise = self._rise + self._digestion + self._climb + 3 * drift["pulse"]
        bpm = person.pulse + rise + chance.gauss(0, 25 if chance.random() < 0.01 else 2)
        blinks = sum(chance.random() < person.blinks * task.blinks / 60 for _ in range(STEP))
        self._minute.append((blinks, max(0, 0.03 + task.eyes_closed + 0.015 * drift["eyes"])))
        settled = len(self._minute) >= 30 // STEP
        pitch, slump = person.pitch + task.pitch + 4 * drift["pitch"], task.slump + 0.08 * drift["slump"]
        return [
            Body(
                sample.t,
                Window(sample.t - 10, sample.t, bpm, _CLEAR if self._clear else Quality()),
                hrv=self._hrv(rise) if self._clear and settled and person.gives_hrv else None,
                breath=Breath(max(6, chance.gauss(15, 3)), 0.6) if self._clear and settled else None,
                eyes=self._eyes() if settled else None,
                posture=Posture(pitch, 10 * drift["yaw"], 0, slump, 0.05 * drift["lean"]),
            )
        ]

    def _hrv(self, rise):
        rmssd = self._person.rmssd * math.exp(-0.025 * rise + 0.15 * self._drift["hrv"])
        return Hrv(rmssd, 1.3 * rmssd, max(0, 0.7 * (rmssd - 18)), 0.71 * rmssd, 1.7 * rmssd, 60 / rmssd, 1.5, 200, 180)

    def _eyes(self):
        blinks, closed = (sum(column) / len(self._minute) for column in zip(*self._minute, strict=True))
        seconds = self._person.blink_seconds * (1.6 if self.task.label == "drowsy" else 1) + 0.02 * self._drift["eyes"]
        return Eyes(60 * blinks / STEP, seconds if blinks else None, closed, 0.0005 + 0.01 * closed, 0.28)


@dataclass
class Spell:
    label: str
    start: float
    noticed: float = math.inf  # seconds until the matching state


@dataclass
class Day:
    start: float
    cards: list[Decision] = field(default_factory=list)
    spells: list[Spell] = field(default_factory=list)  # those that were not calm
    baseline: Baseline | None = None  # as learnt by its end


def live(kind, camera, seed, hours=None, baseline=None):
    """A day under the default settings. The person never answers a card, and takes no break because of one."""
    person, loop = Person(seed), FocusLoop(FocusSettings(), baseline)
    hands, loop.sensor, policy = Hands(person), Face(person), Policy(None, None, EvalSettings(seed=seed))
    now = time.mktime((2027, 3, 2, 0, 0, 0, 0, 0, -1)) + 3600 * kind.start
    day, end, off_goal = Day(now), now + 3600 * (hours or kind.hours), False
    for task, seconds in person.schedule(kind):
        if now + (seconds if task.label != "calm" else 0) >= end:
            break
        loop.sensor.task, spell = task, Spell(task.label, now)
        day.spells += [spell] * (task.label != "calm")
        for step in range(min(seconds, round(end - now)) // STEP or 1):
            events, now = hands.events(task, now), now + STEP
            if step == 0 or any(event.kind == "switch" for event in events):
                off_goal = person.chance.random() < task.off_goal
            reading = loop.step(
                now,
                Sample(now) if camera and not task.call else None,  # the camera is left to a call
                events,
                complexity=person.workspace.complexity,
                browsing=Browsing(off_goal if person.has_goal else None) if task.browser else None,
                in_call=task.call,
            )
            if reading.estimate.state is {"frantic": State.HYPER, "drowsy": State.HYPO}.get(task.label):
                spell.noticed = min(spell.noticed, now - spell.start)
            decision = policy.step(now, reading, Receptivity(in_call=task.call), person.workspace)
            day.cards += [decision] if decision and decision.shows_card else []
    return replace(day, baseline=loop.engine.baseline)
