"""A live session: joins the camera and the desktop to the loop, and decides when the camera may be on."""

import math
import shutil
from collections.abc import Generator
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path

from cortex.focus.act import REPLAY, Answer, Coach
from cortex.focus.control import Control, Status
from cortex.focus.feeds import CameraFeed, Clock, Feed, RecordingFeed, open_feed
from cortex.focus.files import focus_folder
from cortex.focus.loop import FocusLoop, Reading
from cortex.focus.plan import Break
from cortex.focus.policy import Receptivity
from cortex.focus.profile import Profile
from cortex.focus.sense import WINDOW_SECONDS, Desktop, InputEvent
from cortex.focus.tray import Tray
from cortex.settings import FocusSettings, Settings

_BASELINE_SECONDS = 300  # between saves
_PAUSED = "Paused. Nothing is read until `cortex focus resume`."
_LOCKED = "The screen is locked, so nothing is read."
_IN_CALL = "The microphone is in use, so the camera is left to your call."
_AWOKE = "The computer slept or its clock jumped, so the readings start afresh."
_UNCLEAR = "The pulse is not clear enough to show. It helps to sit still, facing a steady light."


def watch(
    settings: FocusSettings, source: Path | None = None, *, camera: bool = True, clock: Clock | None = None
) -> Generator[Status, None, None]:
    """Run until stopped, or to the end of `source`, and give the status twice a second. It only watches."""
    return _live(settings, None, source, camera, clock or Clock())


def assist(
    settings: Settings, source: Path | None = None, *, camera: bool = True, clock: Clock | None = None
) -> Generator[Status, None, None]:
    """The whole loop: `watch`, and also decide, plan, act and learn. From a `source`, it learns nothing of the user."""
    return _live(settings.focus, settings, source, camera, clock or Clock())


def _live(
    settings: FocusSettings, everything: Settings | None, source: Path | None, camera: bool, clock: Clock
) -> Generator[Status, None, None]:
    control, profile = Control(), Profile()
    with (
        control.session(),
        closing(open_feed(settings, source, camera, clock)) as feed,
        Desktop(clock.now, reads_input=source is None) as desktop,
        ExitStack() as ending,
    ):
        coach = _coach(everything, control, clock, replay=source is not None) if everything else None
        saved, saved_at, learns = profile.baseline(), clock.now(), coach is not None and source is None
        loop = FocusLoop(settings, saved, profile.classifier(), learn=learns)
        facts: Status = {"source": str(source) if source else None, "calibrated": saved.is_known}

        def save_baseline() -> None:
            nonlocal saved, saved_at
            saved = loop.engine.baseline = profile.keep_learnt(saved, loop.engine.baseline)
            saved_at, facts["calibrated"] = clock.now(), saved.is_known

        if learns:
            ending.callback(save_baseline)
        tray = (
            ending.enter_context(closing(Tray(partial(_chosen, control, coach)))) if coach and settings.tray else None
        )
        statuses = Session(settings, loop, feed, desktop, clock, coach).run(control, facts)
        for status in ending.enter_context(closing(statuses)):
            if learns and abs(status["time"] - saved_at) >= _BASELINE_SECONDS:
                save_baseline()
            if tray and coach:
                tray.show(status, coach.screen.card, coach.toolbar)
            yield status


def _chosen(control: Control, coach: Coach, card: str, choice: str) -> None:
    if choice == "stop":
        control.request("stop")
    else:
        coach.press(Answer(card=card, choice=choice))


def _coach(settings: Settings, control: Control, clock: Clock, replay: bool) -> Coach:
    folder = focus_folder()
    if replay:  # or one recording would shape the choices made for the next
        shutil.rmtree(folder / REPLAY, ignore_errors=True)
    return Coach(settings, folder, clock.now, partial(control.request, "pause"), replay=replay)


class Session:
    def __init__(
        self, settings: FocusSettings, loop: FocusLoop, feed: Feed, desktop: Desktop, clock: Clock, coach: Coach | None
    ) -> None:
        self._loop, self._feed, self._desktop, self._clock, self._coach = loop, feed, desktop, clock, coach
        self._yields_to_calls = settings.release_camera_in_calls and isinstance(feed, CameraFeed)
        self._now, self._woke_at = clock.now(), -math.inf
        # The person in a recording is not the one at the keyboard, so the two must not be judged as one.
        self._is_live = not isinstance(feed, RecordingFeed)
        if coach and self._is_live:
            loop.engine.resume(coach.records.journal.work_since_break(self._now), self._now)

    def run(self, control: Control, facts: Status) -> Generator[Status, None, None]:
        with self._coach.running() if self._coach else nullcontext():
            while not (self._feed.ended or control.requested("stop")):
                if status := self._step(paused=control.requested("pause")):
                    control.publish(status := status | facts)
                    yield status

    def _step(self, paused: bool) -> Status | None:
        feed, desktop, coach = self._feed, self._desktop, self._coach
        halted = _PAUSED if paused else _LOCKED if desktop.locked else None
        unwatched = halted or (_IN_CALL if self._yields_to_calls and desktop.in_call else None)
        if unwatched:
            feed.rest()
        sample, events = None if unwatched else feed.next(), desktop.events()

        before, self._now = self._now, self._clock.now()
        if abs(self._now - before) > WINDOW_SECONDS:
            self._woke_at = self._now
        events += [InputEvent(self._now, "switch")] * (coach.tab_switches() if coach else 0)
        watching = self._is_live and not halted
        reading = self._loop.step(
            self._now,
            sample,
            events if watching and not desktop.input_problem else None,
            sees_windows=desktop.sees_windows or bool(coach and coach.browsers.all),
            complexity=coach.workspace.complexity if coach and watching else None,
            browsing=coach.browsing if coach and watching else None,
            in_call=watching and bool(desktop.in_call),
        )
        if reading is None:
            return None
        acting = self._act(coach, reading, paused=bool(halted)) if coach else {}
        notices = [
            unwatched or feed.problem or _picture_problem(reading),
            desktop.input_problem if self._is_live else None,
            self._blind_spot(),
            self._loop.sensor.method_problem,
            _AWOKE if abs(self._now - self._woke_at) < WINDOW_SECONDS else None,
            acting.pop("trouble", None),
        ]
        return {
            "running": True,
            "paused": paused,
            "camera_on": feed.camera_on,
            "notices": [notice for notice in notices if notice],
            **reading.to_dict(),
            **acting,
        }

    def _act(self, coach: Coach, reading: Reading, paused: bool) -> Status:
        typing = bool(reading.activity and reading.activity.typing_burst)
        signs = Receptivity(self._desktop.in_call, self._desktop.full_screen, typing, paused)
        status = coach.step(reading, signs, self._desktop.application)
        while coach.dialogue.rests:
            rest = coach.dialogue.rests.pop()
            if not (reading.activity and reading.activity.busy):  # or it was worked through
                self._loop.engine.rested(is_break=isinstance(rest, Break))
        return status

    def _blind_spot(self) -> str | None:
        """The user must not count on the camera turning itself off where it cannot."""
        answers = {"the screen is locked": self._desktop.locked, "you are in a call": self._desktop.in_call}
        unknown = " or ".join(event for event, answer in answers.items() if answer is None)
        if unknown and self._feed.camera_on:
            return f"This system does not say when {unknown}. Use `cortex focus pause` to turn the camera off."
        return None


def _picture_problem(reading: Reading) -> str | None:
    if (body := reading.body) is None:
        return None
    return body.problem or (_UNCLEAR if body.window and not body.window.quality.passed else None)
