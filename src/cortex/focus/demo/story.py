"""The demo's script. Only the person is simulated: the sensing, policy, plan, consent and undo are the real ones."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cortex.errors import CortexError
from cortex.focus.act import Answer, Coach, PretendBrowser, install_extension
from cortex.focus.control import Control, Status
from cortex.focus.demo import stage
from cortex.focus.demo.person import Hands, Pace, Person
from cortex.focus.loop import FocusLoop
from cortex.focus.policy import write_report
from cortex.focus.session import Session
from cortex.settings import Settings

# None of the user's own settings is read, so no model of theirs is called and no work log is written.
_SETTINGS = {
    "focus": {
        "trigger": {"start_hour": 0, "end_hour": 0, "cards_an_hour": 1},
        "planner": {"model": "rules"},
        "activitywatch_port": 0,
    },
    "eval": {"arms": ["simplify_workspace"], "window_seconds": 120},
}
_FAST = 20
_LAUNCH_SECONDS = 15

Scene = Generator[Status, None, None]


def demonstrate(say: Callable[[str], None], patience: float | None = None) -> Scene:
    """Give statuses as `assist` does, and narrate through `say`. The last one has the `report`.

    A button that the user has not pressed within `patience` seconds is pressed for them.
    """
    settings, control, pace = Settings.model_validate(_SETTINGS), Control(), Pace(_FAST)
    with control.session(), ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="cortex-demo-", ignore_cleanup_errors=True)))
        coach = Coach(settings, folder, pace.clock.now, partial(control.request, "pause"), simulated=True)
        coach.records.choices.set_goal(stage.GOAL, pace.clock.now())
        person = Person(pace.clock)
        session = Session(
            settings.focus, FocusLoop(settings.focus), person, Hands(pace.clock, person), pace.clock, coach
        )
        say("This is a simulation, played fast. It uses no camera, and none of your data or tabs.")
        program = stage.find_browser()
        browser = program and stack.enter_context(stage.opened(program, install_extension(folder), folder / "browser"))
        statuses = stack.enter_context(closing(session.run(control, {"source": None, "calibrated": True})))
        story = _Story(statuses, coach, pace, say)
        with suppress(_Stopped):
            say(f"1. A made-up person works calmly on “{stage.GOAL}”.")
            yield from story.until(lambda status: status["heart_rate"])
            if browser:
                ready = len(stage.pretend_tabs())
                yield from story.until(
                    lambda status: status["tabs"] >= ready or browser.poll() is not None, _LAUNCH_SECONDS
                )
            if not coach.browsers.all:
                say("   No Chrome, Edge or Chromium could be opened here, so the tabs are simulated too.")
                coach.browsers.all = [PretendBrowser(stage.pretend_tabs())]
                patience = 3 if patience is None else patience
            yield from story.play(person, 10 if patience is None else patience)
            yield story.status | {"report": write_report(folder, pace.clock.now()).markdown}


class _Stopped(Exception):
    """The user ran `cortex focus stop`."""


class _Story:
    def __init__(self, statuses: Iterator[Status], coach: Coach, pace: Pace, say: Callable[[str], None]) -> None:
        self._statuses, self._coach, self._pace, self._say = statuses, coach, pace, say
        self.status: Status = {}

    def play(self, person: Person, patience: float) -> Scene:
        say, policy = self._say, self._coach.policy
        person.overloaded = True
        say("2. Their pulse climbs, they stop blinking, and the mouse darts between windows.")
        yield from self.until(lambda status: status["card"], seconds=30)
        if card := self.status["card"]:
            self._pace.speed = 1
            say(f"3. That has lasted, so a card appears: “{card['title']}”. {card['text']}")
            say("\n".join(f"     {offer['label']}" for offer in card["offers"]))
            yield from self._press("accept", "Tidy up", patience)
        person.overloaded = False
        if self._coach.records.undo and (card := self.status["card"]):
            say(f"4. {card['text']}")
            yield from self._press("undo", "Undo", patience)
            say("5. The tabs stay tidy." if self._coach.records.undo else "5. Every tab is back in its place.")
        self._pace.speed = _FAST
        yield from self.until(lambda status: not policy.pending, seconds=30)
        for reward in policy.rewards.values():
            say(f"6. Two minutes on, the outcome is logged as a reward of {reward.reward:.2f}, and the policy learns.")

    def until(self, condition: Callable[[Status], object], seconds: float = float("inf")) -> Scene:
        deadline = time.monotonic() + seconds
        for status in self._statuses:
            self.status = status
            yield status
            if condition(status) or time.monotonic() >= deadline:
                return
        raise _Stopped

    def _press(self, choice: str, label: str, patience: float) -> Scene:
        card = self.status["card"]["id"]
        self._say(f"   Press “{label}”, or the demo will in {patience:g} s.")
        yield from self.until(lambda status: (status["card"] or {}).get("id") != card, patience)
        with suppress(CortexError):  # the user has answered, or closed the browser
            self._coach.answer(Answer(card=card, choice=choice))
        yield from self.until(lambda status: True)
