"""The breathing rate, from the three things that a breath moves: the pulse's pace, its strength, and the head."""

from dataclasses import dataclass

import numpy as np

from cortex.focus.sense.beats import FOLLOWED_SHARE, SIDEBAND, Pulse
from cortex.focus.sense.signals import RATE, TINY, Floats, spectrum

BREATH_SECONDS = 40
_COUNT = BREATH_SECONDS * RATE
_PER_MINUTE = np.arange(4, 33)
_FASTEST = 28  # a minute. Noise in the pulse's pace grows with frequency, and passes for anything faster
_PEAK = np.ones(5)  # 2 breaths a minute either side
_LEAST_CONFIDENCE = 0.48
_OVER_NOISE = 12  # in power


@dataclass(frozen=True)
class Breath:
    rate: float  # a minute
    confidence: float  # the share of the power that lies at that rate


def breathing(pulse: Pulse | None, head_height: Floats | None) -> Breath | None:
    """Add up the witnesses' spectra, each weighted by how sure it is of one rate."""
    witnesses = [] if head_height is None else [np.diff(head_height)]  # as speed, since a head also drifts
    if not is_steady(pulse):
        pulse = None
    if pulse is not None:
        # The ends, which the filter spoils, fall under the taper.
        witnesses += [np.diff(pulse.cycles[-_COUNT:]), pulse.strength[-_COUNT:]]
    # Blood pressure has a rhythm of its own near 6 a minute, so a slow breath must be that much clearer.
    spectra = [_power(each) * np.minimum(_PER_MINUTE, 12) ** 2 for each in witnesses]
    shares = [np.convolve(power / power.sum(), _PEAK, "same") for power in spectra if power.sum() > TINY]
    if not shares:
        return None
    fused = np.average(shares, axis=0, weights=np.max(shares, axis=1) ** 2)
    best = int(fused.argmax())
    # A lone witness must be surer, and a peak at the band's end is the skirt of something outside it.
    if fused[best] < _LEAST_CONFIDENCE + 0.3 * (len(shares) == 1) or best < 2 or _PER_MINUTE[best] > _FASTEST:
        return None
    around = slice(best - 2, best + 3)
    if pulse is not None and not _moved_beyond_noise(pulse, around):
        return breathing(None, head_height)
    return Breath(float(np.average(_PER_MINUTE[around], weights=fused[around])), float(fused[best]))


def is_steady(pulse: Pulse | None) -> bool:
    """Whether it was trusted for enough of the breathing window to show a breath."""
    return pulse is not None and bool(pulse.good[-_COUNT:].sum() >= 0.9 * _COUNT)


def _moved_beyond_noise(pulse: Pulse, rates: slice) -> bool:
    """Filtered noise has peaks too. It shakes phase and strength alike, so the strength's usual power measures it."""
    pace, strength = np.diff(pulse.cycles[-_COUNT:]) * 60 * RATE, _power(pulse.strength[-_COUNT:])
    phase = _power(pace) / _PER_MINUTE**2
    noise = np.median(strength[FOLLOWED_SHARE * pace.mean() >= _PER_MINUTE])
    filter_gain = np.interp(_PER_MINUTE - SIDEBAND * pace.mean(), (-6, 6), (1, 0.1))  # it falls off over 12 a minute
    return bool(np.any((np.maximum(phase, strength) >= _OVER_NOISE * noise * filter_gain**2)[rates]))


def _power(witness: Floats) -> Floats:
    power: Floats = np.abs(spectrum(witness - witness.mean(), taper=0.6)[_PER_MINUTE]) ** 2
    return power
