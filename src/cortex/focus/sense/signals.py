"""The small signal tools that the senses share."""

from functools import cache

import numpy as np
import scipy  # it loads a part when that is first used, and commands that sense nothing start a second sooner
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Image = NDArray[np.uint8]  # rows, columns, then blue, green and red, as OpenCV has them

RATE = 30  # samples a second, after resampling
WINDOW_SECONDS = 10
WINDOW = RATE * WINDOW_SECONDS
LONGEST_FRAME_GAP = 0.2  # seconds; anything longer is a hole in the signal
TINY = 1e-20


def resample(times: Floats, values: Floats, start: float, count: int) -> Floats:
    """Put readings taken at `times` on the even grid. Time is the first axis going in and the last coming out."""
    # Two points a sample, averaged, so that no frame of a 60 fps camera is wasted.
    grid = start + (np.arange(2 * count) - 0.5) / (2 * RATE)
    rows = np.array([np.interp(grid, times, column) for column in values.reshape(len(times), -1).T])
    return ((rows[:, ::2] + rows[:, 1::2]) / 2).reshape(*values.shape[1:], count)


def coverage(times: Floats, start: float, end: float) -> float:
    """The share of the span that lies between closely spaced readings."""
    close = np.diff(times) <= LONGEST_FRAME_GAP
    return float(np.diff(times.clip(start, end))[close].sum() / (end - start))


def band_pass(window: Floats) -> Floats:
    """Keep the frequencies of a pulse. It has no delay, and sees nothing outside the window."""
    return np.asarray(window @ _band_pass_matrix())


@cache
def _band_pass_matrix() -> Floats:
    # Detrending and filtering are linear, so for a fixed length they are one matrix: ten times faster to apply.
    sections = scipy.signal.butter(2, (0.45, 5), "bandpass", fs=RATE, output="sos")
    return np.array(
        scipy.signal.sosfiltfilt(sections, scipy.signal.detrend(np.eye(WINDOW)), padtype="even", padlen=2 * RATE)
    )


def local_rms(values: Floats, seconds: float) -> Floats:
    rms: Floats = np.sqrt(scipy.ndimage.uniform_filter1d(values * values, round(seconds * RATE)).clip(TINY))
    return rms


def spectrum(values: Floats, taper: float) -> NDArray[np.complexfloating]:
    """The amplitude and phase at 0, 1, 2... cycles a minute, of up to a minute of signal."""
    return np.fft.rfft(values * _tukey(values.shape[-1], taper), 60 * RATE)


@cache
def _tukey(length: int, taper: float) -> Floats:
    return np.asarray(scipy.signal.windows.tukey(length, taper))


def ramp(value: float, zero: float, one: float) -> float:
    """0 at `zero`, 1 at `one`, straight in between and level outside. It may rise or fall."""
    return float(min(1.0, max(0.0, (value - zero) / (one - zero))))
