"""One timeline of the pulse, joined from the overlapping windows, so that each beat counts once."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
import scipy

from cortex.focus.sense.hrv import LEAST_SECONDS, Hrv, variability, without_artefacts
from cortex.focus.sense.quality import Quality
from cortex.focus.sense.signals import RATE, TINY, WINDOW, Flags, Floats

_SPAN = 180 * RATE
_FADE = np.hanning(WINDOW + 2)[1:-1]
_TAP_SECONDS, _HAMMING = np.linspace(-5, 5, 10 * RATE + 1), np.hamming(10 * RATE + 1)
SIDEBAND = 0.4  # beat-to-beat changes lie within this share of the heart rate, either side of it
FOLLOWED_SHARE = 0.35  # changes up to this share come through the filter with most of their size
_MOST_TIMING_NOISE = 35  # ms of RMSSD
_MOST_ARTEFACTS = 0.05
_SMEARED_BEATS = 2  # on either side
_PEAK_POWER = 6  # times the median; noise passes it at 2% of frequencies
_SAME_TRACK_BPM = 6


@dataclass(frozen=True)
class Pulse:
    """The last minutes of the pulse, as a wave whose strength and pace vary."""

    cycles: Floats  # beats since the timeline began
    strength: Floats  # the logarithm of the amplitude
    good: Flags  # whether a trusted window covers the sample


class Timeline:
    def __init__(self) -> None:
        # Running sums, over the windows that cover each sample, of the wave, the rate and the weight.
        self._sums: Floats = np.zeros((3, WINDOW - RATE))
        # The gate takes a few seconds to trust a peak. These are the windows that it is waiting on, newest first.
        self._unconfirmed: deque[tuple[Floats, float]] = deque(maxlen=8)

    def extend(self, wave: Floats, bpm: float, quality: Quality) -> None:
        """Move on a second. A window that passed is laid over the end, along with those that led up to it."""
        self._sums = np.hstack([self._sums[:, RATE - _SPAN :], np.zeros((3, RATE))])
        if self._unconfirmed and abs(self._unconfirmed[0][1] - bpm) > _SAME_TRACK_BPM:
            self._unconfirmed.clear()
        self._unconfirmed.appendleft((wave, bpm))
        if not replace(quality, persistence=1, snr=1).passed:  # spoilt, and not merely faint
            self._unconfirmed.clear()
        elif quality.passed:
            for age, (wave, bpm) in enumerate(self._unconfirmed):
                end = self._sums.shape[1] - age * RATE
                self._sums[:, end - WINDOW : end] += _FADE * [wave, np.full(WINDOW, bpm / 60), np.ones(WINDOW)]
            self._unconfirmed.clear()

    def pulse(self) -> Pulse:
        """Filter along the tracked rate: shift that rate to zero, and keep what changes slowly."""
        waves, rates, weights = self._sums
        good = weights > 0
        ticks = np.arange(len(good))
        hertz = np.interp(ticks, ticks[good], rates[good] / weights[good])
        carrier = np.cumsum(hertz) / RATE
        shifted = waves / (weights + TINY) * np.exp(-2j * np.pi * carrier)
        low_pass = _HAMMING * np.sinc(2 * SIDEBAND * hertz.mean() * _TAP_SECONDS)
        slow = scipy.signal.fftconvolve(shifted, low_pass / low_pass.sum(), "same")
        cycles = np.maximum.accumulate(carrier + np.unwrap(np.angle(slow)) / (2 * np.pi))
        return Pulse(cycles, np.log(np.abs(slow) + TINY), good)


def reliable_hrv(pulse: Pulse) -> Hrv | None:
    """HRV, if there is a minute of beats and noise moves them little enough."""
    if pulse.good.sum() < LEAST_SECONDS * RATE:
        return None
    ticks = np.arange(len(pulse.cycles))
    beats = np.interp(np.arange(np.ceil(pulse.cycles[0]), pulse.cycles[-1]), pulse.cycles, ticks)
    # The filter rings for about a second where the signal starts or stops.
    good = scipy.ndimage.minimum_filter1d(pulse.good, 2 * RATE, mode="constant")[beats.astype(int)]
    strengths = np.interp(beats, ticks, pulse.strength)
    good &= ~_near_odd_beats(strengths, good)
    measured = np.where(good[:-1] & good[1:], np.diff(beats) * 1000 / RATE, np.nan)
    if np.nansum(measured) < 0.85 * LEAST_SECONDS * 1000:
        return None
    intervals = without_artefacts(measured)
    paired = ~np.isnan(np.diff(intervals))
    if np.sum(np.isnan(intervals) & ~np.isnan(measured)) > _MOST_ARTEFACTS * good.sum():
        return None

    # Noise shakes a wave's amplitude exactly as much as its phase, so the amplitude tells how much of the
    # beat-to-beat change is noise. That share is taken out of each interval's departure from the local mean.
    wobble = np.mean(np.diff(strengths, 2)[paired] ** 2) * _broadband_share(strengths, good)
    noise = np.sqrt(wobble) * np.nanmean(intervals) / (2 * np.pi)
    if noise > _MOST_TIMING_NOISE:
        return None
    real_share = np.sqrt(max(0.1, 1 - noise**2 / (np.mean(np.diff(intervals)[paired] ** 2) + TINY)))
    known = ~np.isnan(intervals)
    trend = scipy.ndimage.gaussian_filter1d(intervals[known], 2)
    intervals[known] = trend + real_share * (intervals[known] - trend)
    return variability(beats[1:] / RATE, intervals)


def _near_odd_beats(strengths: Floats, good: Flags) -> Flags:
    """A beat that was missed, faint or jolted, and its neighbours, into which the filter smears it."""
    departures = np.abs(strengths - scipy.ndimage.median_filter(strengths, 15, mode="mirror"))
    limit = np.clip(5 * np.median(departures[good]), np.log(1.2), np.log(2))  # it follows the usual wobble
    return np.asarray(scipy.ndimage.binary_dilation(good & (departures > limit), iterations=_SMEARED_BEATS))


def _broadband_share(strengths: Floats, good: Flags) -> float:
    """How much of the amplitude's wobble is noise. The breath sways it too, but at one frequency."""
    power = np.abs(np.fft.rfft(np.where(good, strengths - strengths[good].mean(), 0) * np.hanning(len(good)))) ** 2
    per_beat = np.fft.rfftfreq(len(good))
    broadband = np.minimum(power, _PEAK_POWER * np.median(power[per_beat <= FOLLOWED_SHARE]))
    gain = np.sin(np.pi * per_beat) ** 4  # of a second difference
    return float(broadband @ gain / (power @ gain + TINY))
