"""Opens a recording, be it a video or a CSV trace, as a stream of samples."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path
from statistics import median

from cortex import progress
from cortex.errors import InputError
from cortex.focus.sense.sample import Sample
from cortex.focus.sense.trace import read_trace
from cortex.settings import FocusSettings

_TRACE_SUFFIXES = (".csv", ".tsv", ".txt")
_SLOWEST_FRAME_SECONDS = 1


def read_recording(path: Path, settings: FocusSettings, *, show_progress: bool = True) -> Iterator[Sample]:
    if not path.is_file():
        raise InputError(f"{path} is a folder. Name a video or a CSV trace." if path.is_dir() else f"No file {path}.")
    if path.suffix.lower() in _TRACE_SUFFIXES:
        return _checked(read_trace(path), path)
    from cortex.focus.sense.frames import FrameReader
    from cortex.focus.sense.video import Video

    video, reader = Video(path), FrameReader(settings)
    samples = (replace(reader.read(frame, t), keyframe=keyframe) for t, frame, keyframe in video)
    return _with_progress(samples, f"Reading {path.name}", video.frame_count) if show_progress else samples


def _checked(samples: Iterator[Sample], path: Path) -> Iterator[Sample]:
    opening = list(islice(samples, 100))
    if not opening:
        raise InputError(f"{path} holds no frames.")
    gaps = [later.t - earlier.t for earlier, later in pairwise(opening)]
    if gaps and median(gaps) >= _SLOWEST_FRAME_SECONDS:
        raise InputError(f"{path} has a frame every {median(gaps):g} s, and needs 15 a second. Is t in seconds?")
    return chain(opening, samples)


def _with_progress(samples: Iterator[Sample], description: str, total: int) -> Iterator[Sample]:
    with progress.task(description, total or None) as advance:
        for sample in samples:
            yield sample
            advance(1)
