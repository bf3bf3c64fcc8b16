import numpy as np
import pytest
import scipy

from cortex.focus.sense.hrv import HERTZ, lomb_scargle, variability, without_artefacts

from ..simulate import neurokit_hrv


def heartbeat(seed):
    beats = np.arange(260)
    return np.round(
        850 + 40 * np.sin(0.5 * beats) + 25 * np.sin(1.4 * beats) + np.random.default_rng(seed).normal(0, 15, 260)
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_every_measure_is_within_one_percent_of_neurokit(seed):
    peaks = np.cumsum(heartbeat(seed)).astype(int)
    ours, theirs = variability(peaks[1:] / 1000, np.diff(peaks).astype(float)), neurokit_hrv(peaks, 1000)
    assert {name: getattr(ours, name) for name in theirs} == pytest.approx(theirs, rel=0.01)


def test_missed_extra_and_early_beats_are_left_out_and_nothing_else():
    clean = heartbeat(0)
    spoilt = clean.copy()
    spoilt[[40, 100, 101, 180, 181]] = 1700, 400, 450, 550, 1150
    corrected = without_artefacts(spoilt)
    assert np.flatnonzero(np.isnan(corrected)).tolist() == [40, 100, 101, 180, 181]
    times = np.cumsum(clean) / 1000
    assert variability(times, corrected).rmssd == pytest.approx(variability(times, clean).rmssd, rel=0.02)


def test_the_periodogram_is_scipys():
    chance = np.random.default_rng(0)
    times, values = np.cumsum(chance.uniform(0.5, 1.3, 200)), chance.normal(size=200)
    assert lomb_scargle(times, values) == pytest.approx(scipy.signal.lombscargle(times, values, 2 * np.pi * HERTZ))
