from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cortex.focus.sense import BodySensor, Sample
from cortex.focus.sense.sample import Head
from cortex.settings import FocusSettings

from ..simulate import SKIN, beat_times, frame_times, painted, trace


def read(samples, method="pos"):
    sensor = BodySensor(FocusSettings(rppg_method=method))
    return [body for sample in samples for body in sensor.add(sample)]


def rates(samples, method="pos"):
    return [body.window.heart_rate for body in read(samples, method) if body.window]


def moving(samples, y, size=lambda t: 200):
    return [
        replace(each, centres=np.array([[0, y(each.t)]]), head=Head(0, 0, 0, y(each.t), size(each.t)))
        for each in samples
    ]


@pytest.mark.parametrize("method", ["pos", "chrom", "green"])
def test_each_method_reads_the_pulse(method):
    assert rates(trace(frame_times(16), beat_times(84, 16)), method)[-3:] == pytest.approx([84] * 3, abs=1)


@settings(max_examples=20)
@given(st.integers(45, 180), st.integers(15, 60), st.floats(0, 0.15))
def test_any_pulse_is_read_at_any_frame_rate_with_frames_dropped(bpm, fps, dropped):
    shown = [rate for rate in rates(trace(frame_times(20, fps, dropped), beat_times(bpm, 20))) if rate]
    assert len(shown) >= 5
    assert shown == pytest.approx([bpm] * len(shown), abs=2)


def test_a_reading_never_depends_on_later_frames():
    samples = trace(frame_times(25), beat_times(70, 25), noise=0.3, blinks=(4, 14.9))
    assert read(samples[:451]) == read(samples)[:15]


def test_a_sudden_change_of_rate_is_followed():
    beats = np.r_[np.arange(-1, 20, 1.0), np.arange(20, 45, 0.6)]
    shown = rates(trace(frame_times(40), beats))
    assert (shown[8], shown[-1]) == pytest.approx((60, 100), abs=1)


@pytest.mark.parametrize("slope", [0, 1, 2])
def test_noise_gives_no_number(slope):
    bodies = [body for seed in range(4) for body in read(trace(frame_times(40), noise=0.3, slope=slope, seed=seed))]
    assert sum(body.window is not None and body.window.quality.passed for body in bodies) <= 1
    assert not any(body.hrv or body.breath or body.blinks for body in bodies)


@pytest.mark.parametrize("colour", [SKIN, np.zeros(3), np.full(3, 255.0), np.full(3, np.nan)])
def test_constant_colour_gives_no_number(colour):
    assert rates([Sample(t, colour[None]) for t in frame_times(12)]) == [None] * 3


def test_a_flickering_lamp_is_not_a_pulse():
    times = frame_times(30)
    flicker = 1 + 0.02 * np.sin(8 * times)[:, None] * (1, 1.03, 1)  # no lamp is quite the colour of the room
    assert not any(rates([Sample(t, (SKIN * light)[None]) for t, light in zip(times, flicker, strict=True)]))


@pytest.mark.parametrize(
    "y", [lambda t: 3 * np.sin(2 * np.pi * 1.2 * t), lambda t: 20 * (np.sin(6 * t) + np.sin(11 * t) + np.sin(13 * t))]
)
def test_rocking_or_moving_a_lot_gives_no_number(y):
    window = read(moving(trace(frame_times(15), beat_times(72, 15)), y))[-1].window
    assert (window.estimate, window.heart_rate) == (72, None)
    assert window.quality.physio_sqi == window.quality.motion


@pytest.mark.parametrize(
    "spoil", [lambda colour, rng: colour + 3 * rng.normal(size=3), lambda *_: np.nan, lambda *_: 255]
)
def test_a_noisy_missing_or_burnt_out_region_does_not_spoil_the_others(spoil):
    samples, rng = trace(frame_times(15), beat_times(90, 15), regions=2), np.random.default_rng(0)
    for sample in samples:
        sample.colours[0] = spoil(sample.colours[0], rng)
    assert rates(samples)[-1] == pytest.approx(90, abs=1)


def test_a_lost_face_closes_the_gate_until_the_hole_has_passed():
    samples = trace(frame_times(35), beat_times(72, 35))
    bodies = read([Sample(each.t, problem="gone") if 15 <= each.t < 19 else each for each in samples])
    assert [bodies[second - 1].window.heart_rate for second in (15, 18, 25, 35)] == [72, None, None, 72]
    assert [body.t for body in bodies if body.problem] == [16, 17, 18, 19]


def test_nothing_from_before_a_sleep_is_reported_after_it():
    before = trace(frame_times(15), beat_times(72, 15))
    after = read(before + [replace(each, t=each.t + 3600) for each in before[:150]])[15:]
    assert [(body.t, body.window) for body in after] == [(3601, None), (3602, None), (3603, None), (3604, None)]


@pytest.mark.parametrize("sway", [0.015, 0.05])
def test_hrv_waits_a_minute_and_counts_each_beat_once(sway):
    beats = beat_times(72, 130, sway)
    bodies = read(trace(frame_times(130), beats, noise=0.02))
    assert not any(body.hrv for body in bodies[:59])
    assert bodies[62].hrv.lf_hf is None
    last = bodies[-1]
    assert last.hrv.beats == pytest.approx(130 * 72 / 60, abs=5)
    assert last.hrv.rmssd == pytest.approx(1000 * np.sqrt(np.mean(np.diff(beats, 2) ** 2)), rel=0.2, abs=4)
    assert last.hrv.lf_hf < 0.3  # the sway is all at the breathing rate


@pytest.mark.parametrize("change", ["missed", "faint", "swayed by the breath"])
def test_beats_of_uneven_strength_are_not_taken_for_noise_in_their_timing(change):
    times, beats = frame_times(100), beat_times(68, 100, 0.025)
    strengths = np.ones(len(beats))
    if change == "swayed by the breath":
        strengths += 0.2 * np.sin(np.pi / 2 * beats + 1)
    else:
        strengths[7::20] = 0 if change == "missed" else 0.5
    wave = np.exp(-0.5 * ((times[:, None] - beats) / 0.12) ** 2) @ strengths
    rmssd = [body.hrv.rmssd for body in read(painted(times, wave)) if body.hrv]
    assert rmssd and rmssd == pytest.approx([1000 * np.sqrt(np.mean(np.diff(beats, 2) ** 2))] * len(rmssd), rel=0.2)


@pytest.mark.parametrize("breaths", [7, 15])
def test_breathing_is_read_from_the_pulse_alone(breaths):
    last = read(trace(frame_times(45), beat_times(72, 45, 0.05, breaths), noise=0.02))[-1]
    assert last.breath.rate == pytest.approx(breaths, abs=1)


def test_a_pulse_too_noisy_to_time_gives_a_rate_and_no_hrv():
    last = read(trace(frame_times(75), beat_times(72, 75), noise=0.2))[-1]
    assert (last.window.heart_rate, last.hrv) == (pytest.approx(72, abs=1), None)


@pytest.mark.parametrize("breaths", [7, 18])
def test_breathing_is_read_from_the_head_alone(breaths):
    samples = moving(trace(frame_times(42)), lambda t: 240 + 2 * np.sin(2 * np.pi * breaths / 60 * t))
    assert read(samples)[-1].breath.rate == pytest.approx(breaths, abs=1)


def test_posture_is_measured_against_the_first_seconds():
    samples = moving(trace(frame_times(30)), lambda t: 240 + 60 * (t > 25), lambda t: 200 + 20 * (t > 25))
    bodies = read(samples)
    assert bodies[5].posture.slump is None
    assert (bodies[-1].posture.slump, bodies[-1].posture.lean) == pytest.approx((0.3, 0.1))


@pytest.mark.parametrize(
    ("bpm", "frames_apart", "shown"), [(120, 15, None), (120, 30, None), (60, 60, None), (66, 30, 66), (60, 1, 60)]
)
def test_a_rhythm_in_step_with_the_keyframes_gives_no_number(bpm, frames_apart, shown):
    samples = trace(frame_times(15), beat_times(bpm, 15))
    assert rates([replace(each, keyframe=n % frames_apart == 0) for n, each in enumerate(samples)])[-1] == shown


@pytest.mark.parametrize("fps", [5.2, 7.5])
def test_too_few_frames_give_a_message_and_not_a_folded_rate(fps):
    samples = trace(frame_times(20, fps), beat_times(180, 20))
    assert not any(rates(samples))
    assert "Too few frames" in read(samples)[-1].problem


def test_noise_on_a_steady_pulse_is_not_a_breath():
    times = frame_times(60)
    bodies = [body for bpm in (60, 70, 80) for body in read(trace(times, beat_times(bpm, 60), noise=0.1, seed=bpm))]
    assert sum(body.breath is not None for body in bodies) <= 1


def test_a_sway_in_the_pulse_faster_than_any_breath_at_a_desk_is_not_a_breath():
    last = read(trace(frame_times(45), beat_times(120, 45, 0.02, breaths=30), noise=0.02))[-1]
    assert (last.window.heart_rate, last.breath) == (pytest.approx(120, abs=2), None)


def test_breathing_too_fast_for_the_pulse_to_follow_gives_no_hrv():
    last = read(trace(frame_times(70), beat_times(55, 70, 0.04, breaths=22), noise=0.01))[-1]
    assert (last.breath.rate, last.hrv) == (pytest.approx(22, abs=1), None)
