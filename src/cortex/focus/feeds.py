"""Where a live session's samples come from: a camera, a recording played at its own pace, or nowhere."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from cortex.errors import ModelError
from cortex.focus.sense import WINDOW_SECONDS, Camera, FrameReader, Sample, read_recording
from cortex.settings import FocusSettings

_IDLE_SECONDS = 0.5  # each waking costs processor time, and readings come no faster than this
_LONGEST_WAIT_SECONDS = 0.1
_LONGEST_HOLE_SECONDS = WINDOW_SECONDS + 1


@dataclass(frozen=True)
class Clock:
    # The wall clock, since the monotonic one stands still while a laptop sleeps, and would hide that it had.
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


class Feed:
    """The feed of a session without a camera, and what the others are built on."""

    ended = False

    def __init__(self, clock: Clock, problem: str | None = None) -> None:
        self._clock, self._problem = clock, problem

    @property
    def camera_on(self) -> bool:
        return False

    @property
    def problem(self) -> str | None:
        return self._problem

    def next(self) -> Sample | None:
        """Wait for the next sample, or for a moment if there is none."""
        self.rest()
        return None

    def rest(self) -> None:
        """Wait for a moment with the camera off."""
        self.close()
        self._clock.sleep(_IDLE_SECONDS)

    def close(self) -> None:
        pass


class CameraFeed(Feed):
    def __init__(self, clock: Clock, settings: FocusSettings) -> None:
        super().__init__(clock)
        self._reader, self._camera = FrameReader(settings, reuse_landmarks=True), Camera(settings.camera)

    @property
    def camera_on(self) -> bool:
        return self._camera.on

    @property
    def problem(self) -> str | None:
        return self._camera.problem

    def next(self) -> Sample | None:
        frame = self._camera.read(self._clock.now())
        return super().next() if frame is None else self._reader.read(frame, self._clock.now())

    def close(self) -> None:
        self._camera.release()


class RecordingFeed(Feed):
    def __init__(self, clock: Clock, path: Path, settings: FocusSettings) -> None:
        super().__init__(clock)
        self._samples = read_recording(path, settings, show_progress=False)
        self._upcoming = next(self._samples, None)
        self._offset: float | None = None  # from the recording's time to the clock's

    def next(self) -> Sample | None:
        if (sample := self._upcoming) is None:
            self.ended = True
            return None
        now = self._clock.now()
        if self._offset is None or now - (sample.t + self._offset) > 1:  # after a pause
            self._offset = now - sample.t
        if (wait := sample.t + self._offset - now) > _LONGEST_WAIT_SECONDS:
            # A hole is played as one, since beats spliced across it would be made up. A long one is cut short.
            self._offset -= max(0.0, wait - _LONGEST_HOLE_SECONDS)
            self._clock.sleep(_LONGEST_WAIT_SECONDS)
            return None
        self._clock.sleep(max(0.0, wait))
        self._upcoming = next(self._samples, None)
        return replace(sample, t=sample.t + self._offset)


def open_feed(settings: FocusSettings, source: Path | None, camera: bool, clock: Clock) -> Feed:
    if source:
        return RecordingFeed(clock, source, settings)
    try:
        return CameraFeed(clock, settings) if camera else Feed(clock)
    except ModelError as error:
        return Feed(clock, f"The camera is not used. {error}")
