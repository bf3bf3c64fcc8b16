"""Heart-rate variability from the intervals between beats."""

from dataclasses import dataclass

import numpy as np
import scipy

from cortex.focus.sense.signals import TINY, Floats

LEAST_SECONDS = 60
_LEAST_SECONDS_FOR_LF_HF = 120
_STEP = 0.001
HERTZ = np.arange(0.0405, 0.4, _STEP)  # the middle of each step
_LOW_BAND = HERTZ < 0.15


@dataclass(frozen=True)
class Hrv:
    rmssd: float  # ms, like sdnn, sd1 and sd2
    sdnn: float
    pnn50: float  # percent
    sd1: float
    sd2: float
    lf_hf: float | None
    sample_entropy: float | None
    beats: int
    seconds: float  # of signal that went into it


def without_artefacts(intervals: Floats) -> Floats:
    """Blank the intervals that a missed, extra or misplaced beat has put far from their neighbours."""
    known = ~np.isnan(intervals)
    usual = scipy.ndimage.median_filter(intervals[known], 11, mode="mirror")
    departure = np.abs(intervals[known] - usual)
    # The limit follows the person's own spread, between 10% and 30% of a beat.
    limit = np.clip(7 * np.median(departure), 0.1 * usual, 0.3 * usual)
    cleaned = intervals.copy()
    cleaned[known] = np.where(departure > limit, np.nan, intervals[known])
    return cleaned


def variability(times: Floats, intervals: Floats) -> Hrv:
    """`intervals` are in ms and end at `times`, in seconds. No difference is taken across a NaN."""
    known = ~np.isnan(intervals)
    normal, seconds = intervals[known], float(np.nansum(intervals) / 1000)
    paired = known[:-1] & known[1:]
    steps, sums = np.diff(intervals)[paired], (intervals[:-1] + intervals[1:])[paired]
    return Hrv(
        rmssd=float(np.sqrt(np.mean(steps**2))),
        sdnn=float(normal.std(ddof=1)),
        pnn50=float(100 * np.sum(np.abs(steps) > 50) / (len(steps) + 1)),
        sd1=float(steps.std(ddof=1) / np.sqrt(2)),
        sd2=float(sums.std(ddof=1) / np.sqrt(2)),
        lf_hf=_lf_hf(times[known], normal) if seconds >= _LEAST_SECONDS_FOR_LF_HF else None,
        sample_entropy=_sample_entropy(normal),
        beats=len(normal),
        seconds=seconds,
    )


def _lf_hf(times: Floats, intervals: Floats) -> float | None:
    power = lomb_scargle(times - times[0], intervals - intervals.mean())
    high = power[~_LOW_BAND].sum()
    return float(power[_LOW_BAND].sum() / high) if high > 0 else None


def lomb_scargle(times: Floats, values: Floats) -> Floats:
    """The power at each of HERTZ. It takes the beats where they fall, so holes need no filling.

    The frequencies are evenly spaced, so each one's phasors are the last one's turned by a step, and need no sines.
    """
    phasors = np.tile(np.exp(2j * np.pi * _STEP * times), (len(HERTZ), 1))
    phasors[0] = np.exp(2j * np.pi * HERTZ[0] * times)
    np.cumprod(phasors, axis=0, out=phasors)
    doubled = np.einsum("ft,ft->f", phasors, phasors)
    # Turned by this much, the sines and the cosines are orthogonal.
    fit = np.einsum("ft,t->f", phasors, values.astype(complex)) * np.exp(-0.5j * np.angle(doubled))
    count, skew = len(times), np.abs(doubled)
    return np.asarray(fit.real**2 / (count + skew) + fit.imag**2 / (count - skew + TINY))


def _sample_entropy(intervals: Floats) -> float | None:
    """How rarely runs that match for two beats match for a third (Richman and Moorman, 2000)."""
    alike = np.abs(intervals[:, None] - intervals) <= 0.2 * intervals.std(ddof=1)
    for_two = alike[:-2, :-2] & alike[1:-1, 1:-1]
    # Each run matches itself, which does not count.
    two, three = (np.count_nonzero(runs) - len(runs) for runs in (for_two, for_two & alike[2:, 2:]))
    return float(np.log(two / three)) if three else None
