"""A live session: joins the camera and the desktop to the loop, and decides when the camera may be on."""

import math
import shutil
from collections.abc import Generator
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path

from cortex.focus.act import REPLAY, Coach
from cortex.focus.control import Control, Status
from cortex.focus.feeds import CameraFeed, Clock, Feed, open_feed
from cortex.focus.files import focus_folder
from cortex.focus.loop import FocusLoop, Reading
from cortex.focus.policy import Receptivity
from cortex.focus.profile import Profile
from cortex.focus.sense import WINDOW_SECONDS, Desktop
from cortex.settings import FocusSettings, Settings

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
        Desktop(clock.now) as desktop,
    ):
        coach = _coach(everything, control, clock, replay=source is not None) if everything else None
        baseline = profile.baseline()
        session = Session(settings, FocusLoop(settings, baseline, profile.classifier()), feed, desktop, clock, coach)
        facts = {"source": str(source) if source else None, "calibrated": bool(baseline.personal)}
        yield from session.run(control, facts)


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
        self._rests = 0  # those that have been credited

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
        listening = not (halted or desktop.input_problem)
        reading = self._loop.step(
            self._now,
            sample,
            events if listening else None,
            sees_windows=desktop.sees_windows,
            complexity=coach.workspace.complexity if coach and not halted else None,
            browsing=coach.browsing if coach and not halted else None,
        )
        if reading is None:
            return None
        acting = self._act(coach, reading, paused=bool(halted)) if coach else {}
        notices = [
            unwatched or feed.problem or _picture_problem(reading),
            desktop.input_problem,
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
        status = coach.step(reading, Receptivity(self._desktop.in_call, self._desktop.full_screen, typing, paused))
        while coach.dialogue.rests > self._rests:
            self._rests += 1
            self._loop.engine.stress.credit()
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
