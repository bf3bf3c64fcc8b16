"""Follows the heart rate from window to window.

One window's highest peak is often noise. A pulse differs in that it stays, so a hidden Markov filter carries a
belief over rates forward, and each window's spectrum is evidence for it.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from cortex.focus.sense.signals import TINY, Floats, local_rms, spectrum

_BPM = np.arange(40, 201)
_PLAUSIBLE = _BPM / (1 + (_BPM / 140) ** 4)  # undoes the usual slope of noise, and doubts a sprinter's rate
_PEAK_BPM = 7  # half the width of a peak in a 10 s window
_JUMP = 1e-4  # the chance, each second, that the rate is suddenly anywhere


@dataclass(frozen=True)
class Tuning:
    """The numbers that were chosen on data. The benchmark chooses them again with each person left out."""

    drift: float = 2.5  # how many bpm the rate moves in a second
    floor_width: int = 61  # the bpm over which the noise floor is a median
    in_step: float = 0.6  # the weight of brightness and colour changing together
    memory: float = 0.93  # the share of past evidence that is kept each second


@dataclass(frozen=True)
class Rate:
    bpm: float
    snr: float  # dB: the peak and its harmonic against the rest, once the noise floor is level
    evidence: float  # recent log-likelihood ratio, a window, of a lasting peak against peaks that come and go


class RateTracker:
    def __init__(self, tuning: Tuning) -> None:
        self._tuning = tuning
        self._belief = np.full(len(_BPM), 1 / len(_BPM))
        self._recent_power: Floats | None = None
        self._evidence = 0.0

    def update(self, wave: Floats, darkness: Floats) -> Rate:
        """Take the window that ends one second after the last one."""
        colour, shade = (spectrum(_without_bursts(each), taper=0.25)[: 2 * _BPM[-1] + 1] for each in (wave, darkness))
        power = np.abs(colour) ** 2
        power /= power[_BPM].mean() + TINY
        floor = self._noise_floor(power)
        contrast = power / floor
        likelihood = (contrast[_BPM] + 0.7) * (contrast[2 * _BPM] + 1) ** 0.45  # a harmonic speaks for the rate below
        # Blood darkens the skin in step with changing its colour. Only the phase counts, so a flickering lamp,
        # however strong, has no more say than chance.
        likelihood *= np.exp(self._tuning.in_step * np.cos(np.angle(colour * shade.conj())[_BPM]))
        belief = (scipy.ndimage.gaussian_filter1d(self._belief, self._tuning.drift) + _JUMP / len(_BPM)) * likelihood
        self._evidence += (1 - self._tuning.memory) * (float(np.log(belief.sum() / likelihood.mean())) - self._evidence)
        # Sheer power gets some say too: a clean pulse's harmonic stands as high over its floor as the pulse does.
        belief *= (floor[_BPM] * _PLAUSIBLE) ** 0.4
        self._belief = belief / belief.sum()

        # The belief lags a changing rate, so it only picks the peak, and this window says where the top is.
        near = np.abs(_BPM - _BPM[self._belief.argmax()]) < _PEAK_BPM
        bpm = _BPM[np.argmax(near * (power[_BPM] + TINY) * self._belief**0.3)]
        on_peak = (np.abs(_BPM - bpm) <= _PEAK_BPM) | (np.abs(_BPM - 2 * bpm) <= 1.5 * _PEAK_BPM)
        snr = (contrast[_BPM][on_peak].mean() + TINY) / (contrast[_BPM][~on_peak].mean() + TINY)
        return Rate(float(bpm), float(10 * np.log10(snr)), self._evidence)

    def _noise_floor(self, power: Floats) -> Floats:
        """Motion and light are strongest at low rates, where they would pass for a slow pulse if left unlevelled."""
        smooth = scipy.ndimage.uniform_filter1d(power, 9)
        smooth[:30] = smooth[:40].max()  # what the band-pass took from below
        past = smooth if self._recent_power is None else self._recent_power
        self._recent_power = 0.85 * past + 0.15 * smooth
        median = scipy.ndimage.median_filter(self._recent_power, self._tuning.floor_width, mode="nearest")
        never_rising: Floats = np.maximum.accumulate(median[::-1])[::-1]
        return never_rising.clip(0.03)


def _without_bursts(wave: Floats) -> Floats:
    """Turn down the loud moments, so that one twitch does not drown nine quiet seconds."""
    loudness = local_rms(wave, 0.6)
    return wave / np.hypot(loudness, 0.55 * np.median(loudness))
