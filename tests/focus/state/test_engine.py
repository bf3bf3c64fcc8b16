import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.focus.state import Baseline, Browsing, State, StateEngine
from cortex.focus.state.baseline import SIGNAL_NAMES
from cortex.focus.state.machine import StateMachine
from cortex.focus.state.stress import WARNING

CALM_INPUT = {"active_share": 0.9, "mouse_reversals": 8, "switch_rate": 1, "correction_rate": 0.06}
FRANTIC_INPUT = {"active_share": 1, "mouse_reversals": 70, "switch_rate": 12, "correction_rate": 0.1}
CALM = CALM_INPUT | {"heart_rate": 64, "rmssd": 45, "blink_rate": 14, "perclos_60s": 0.03, "slump": 0, "lean": 0}
OVERLOADED = CALM | FRANTIC_INPUT | {"heart_rate": 80, "rmssd": 25, "blink_rate": 5}
DROWSY = CALM | {"blink_rate": 28, "perclos_60s": 0.25, "slump": 0.4, "active_share": 0.1}
PERSONAL = Baseline.measure([CALM] * 60)


class Day:
    def __init__(self, baseline=PERSONAL, hour=10, learn=False):
        self.engine, self.now = StateEngine(baseline, learn=learn), time.mktime((2027, 3, 2, hour, 0, 0, 0, 0, -1))

    def spend(self, seconds, signals, **more):
        for _ in range(round(2 * seconds)):
            self.now += 0.5
            estimate = self.engine.update(signals, self.now, **more)
        return estimate


@pytest.mark.parametrize(
    ("signals", "state", "dwell"),
    [
        (CALM, State.FLOW, 120),
        (OVERLOADED, State.HYPER, 30),
        (DROWSY, State.HYPO, 60),
        (CALM_INPUT, State.FLOW, 120),
        (FRANTIC_INPUT, State.HYPER, 30),
        (CALM | {"correction_rate": 0.33, "switch_rate": 12}, State.HYPER, 30),
        (CALM | {"perclos_60s": 0.25, "blink_duration": 0.4}, State.HYPO, 60),
        ({"heart_rate": 80, "blink_rate": 5, "lean": 0}, State.HYPER, 30),
    ],
)
def test_each_state_is_reached_after_its_dwell_time_from_whatever_signals_there_are(signals, state, dwell):
    day = Day()
    waiting = day.spend(dwell, signals)
    assert (waiting.state, waiting.candidate) == (State.UNKNOWN, state)
    assert day.spend(6, signals).state is state


@pytest.mark.parametrize("signals", [{}, {"heart_rate": 130}, {"lean": 0.5, "slump": 0.5}])
def test_too_few_signals_are_unknown(signals):
    day = Day()
    day.spend(130, CALM)
    estimate = day.spend(130, signals)
    assert (estimate.state, estimate.probabilities[State.UNKNOWN]) == (State.UNKNOWN, pytest.approx(1))


@pytest.mark.parametrize("others", [CALM, CALM_INPUT], ids=["camera", "input alone"])
@pytest.mark.parametrize("value", [-1000, 1000])
def test_no_signal_alone_is_a_state_however_wild(others, value):
    for name in SIGNAL_NAMES:
        estimate = Day().spend(10, others | {name: value})
        assert max(estimate.probabilities[state] for state in (State.HYPER, State.HYPO)) < 0.75, name


@pytest.mark.parametrize("looking_down", [{}, {"perclos_60s": 0.3, "slump": 0.4, "pitch": 35}])
def test_reading_is_not_drowsiness(looking_down):
    assert Day().spend(300, CALM_INPUT | {"active_share": 0.1} | looking_down).state is State.UNKNOWN


def test_a_racing_pulse_at_a_still_keyboard_leans_to_overload():
    chances = Day().spend(60, {"heart_rate": 133, "blink_rate": 14, "active_share": 0}).probabilities
    assert max(chances, key=chances.get) is State.HYPER


@pytest.mark.parametrize(
    ("state", "change"),
    [
        *((State.HYPER, {name: 0}) for name in ("sdnn", "pnn50", "sd1", "sd2", "sample_entropy")),
        (State.HYPER, {"lf_hf": 9}),
        *((State.HYPO, {name: 60}) for name in ("pitch", "yaw", "roll", "blink_duration", "ear_variance")),
    ],
)
def test_the_finer_measures_count_towards_a_state(state, change):
    typical = {"sdnn": 50, "pnn50": 20, "sd1": 30, "sd2": 65, "sample_entropy": 1.5}
    usual = CALM_INPUT | {name: typical.get(name, 0) for name in change}
    without, shown = (Day(Baseline.measure([usual] * 60)).spend(9, usual | more) for more in ({}, change))
    assert shown.probabilities[state] > 1.2 * without.probabilities[state]


@pytest.mark.parametrize("change", [{"heart_rate": 130}, {"rmssd": 15}, {"active_share": 0, "mouse_reversals": 0}])
def test_a_racing_pulse_collapsed_hrv_or_no_input_is_not_flow(change):
    assert Day().spend(130, CALM | change).state is State.UNKNOWN


def test_what_is_overload_for_one_person_is_not_assumed_of_a_stranger():
    tense = CALM | {"heart_rate": 80, "rmssd": 25, "blink_rate": 7}
    assert Day().spend(130, tense).state is State.HYPER
    stranger = Day(Baseline())
    assert (stranger.spend(1800, tense).state, stranger.engine.stress.value) == (State.FLOW, 0)


def test_varied_work_does_not_hide_a_frantic_spell():
    baseline = Baseline()
    for switches, corrections in [(1, 0.04), (9, 0.22)] * 500:
        baseline = baseline.learn({"switch_rate": switches, "correction_rate": corrections}, 10)
    engine, frantic = StateEngine(baseline), {"active_share": 1, "switch_rate": 11, "correction_rate": 0.3}
    assert [engine.update(frantic, second) for second in range(60)][-1].state is State.HYPER


def test_the_baseline_is_learnt_from_ordinary_work_and_hardly_from_overload():
    day = Day(Baseline(), learn=True)
    day.spend(3600, CALM | {"heart_rate": 56})
    learnt = day.engine.baseline.personal["heart_rate"]
    assert (learnt.centre, learnt.spread < 9) == (pytest.approx(58, abs=1), True)
    assert day.spend(600, OVERLOADED).state is State.HYPER
    assert day.engine.baseline.personal["heart_rate"].centre < learnt.centre + 1


@pytest.mark.parametrize(("pause", "minutes_left"), [(30, 46.5), (110, 47), (180, 23.5), (240, 0)])
def test_time_at_work_brings_a_break_and_only_a_real_pause_earns_it_back(pause, minutes_left):
    day = Day()
    assert day.spend(44 * 60, CALM_INPUT).alerts == ["stress_rising"]
    assert day.spend(2 * 60, CALM_INPUT).alerts == ["break_due"]
    assert day.spend(pause, {"complexity": 0.3}).work_seconds / 60 == pytest.approx(minutes_left, abs=0.1)


def test_the_stillness_of_a_slow_reader_is_no_rest_until_it_is_longer_than_usual():
    day = Day()
    for _ in range(10):
        day.spend(60, CALM_INPUT)
        day.spend(50, {})
    assert day.spend(300, {}).work_seconds >= 1100
    assert day.spend(420, {}).work_seconds == 0


def test_a_call_is_time_at_work_and_no_rabbit_hole():
    day = Day()
    estimate = day.spend(900, CALM_INPUT, browsing=Browsing(off_goal=True), in_call=True)
    assert (estimate.alerts, day.spend(300, {}, in_call=True).work_seconds) == ([], pytest.approx(1200, abs=1))


def test_recovery_follows_overload_and_gives_way_to_flow():
    day = Day()
    day.spend(60, OVERLOADED)
    assert day.spend(30, CALM).state is State.RECOVERY
    assert day.spend(400, CALM).state is State.FLOW


def test_between_the_two_thresholds_the_state_stays_as_it_was():
    machine = StateMachine()
    for share, expected in ((0.8, State.UNKNOWN), (0.9, State.HYPER), (0.75, State.HYPER), (0.65, State.UNKNOWN)):
        for _ in range(100):
            machine.update(dict.fromkeys(State, 0.0) | {State.HYPER: share, State.UNKNOWN: 1 - share}, 0.5)
        assert machine.state is expected


@given(st.lists(st.tuples(st.dictionaries(st.sampled_from(SIGNAL_NAMES), st.floats(0, 300)), st.floats(-20, 20))))
def test_probabilities_sum_to_one_and_stress_is_bounded_whatever_the_signals_and_the_clock_do(steps):
    engine, now = StateEngine(PERSONAL), 1.8e9
    for signals, seconds in steps:
        estimate = engine.update(signals, now := now + seconds)
        assert sum(estimate.probabilities.values()) == pytest.approx(1)
        assert 0 <= estimate.stress <= 600


@pytest.mark.parametrize("strained", [{"rmssd": 33, "heart_rate": 64}, {"heart_rate": 72}], ids=["hrv", "pulse"])
def test_stress_adds_up_in_spreads_times_seconds_and_rest_pays_it_off(strained):
    day = Day()
    assert day.spend(210, strained).alerts == ["stress_rising"]
    estimate = day.spend(50.5, strained)
    assert (estimate.stress, estimate.alerts) == (pytest.approx(520), ["break_due"])
    day.engine.stress.credit()
    assert day.spend(300, CALM).stress == pytest.approx(280)


def test_a_calm_noisy_hour_raises_nothing_but_the_time_at_work():
    day, rng = Day(), np.random.default_rng(0)
    for _ in range(360):
        wobble = {name: usual.centre + usual.spread * rng.normal() for name, usual in PERSONAL.personal.items()}
        estimate = day.spend(10, CALM | wobble)
        assert estimate.state is not State.HYPER
        assert day.engine.stress.value < WARNING and set(estimate.alerts) <= {"stress_rising", "break_due"}


def test_no_state_outlasts_a_sleep():
    day = Day()
    assert day.spend(200, OVERLOADED).stress > 400
    day.now += 3600
    estimate = day.spend(0.5, OVERLOADED)
    assert (estimate.state, estimate.stress) == (State.UNKNOWN, 0)


def test_screen_apnea_takes_half_a_minute_of_slow_breath_and_few_blinks():
    day, held = Day(), CALM | {"breath_rate": 6, "blink_rate": 3}
    assert day.spend(40, held | {"blink_rate": 14}).alerts == day.spend(25, held).alerts == []
    assert day.spend(10, held).alerts == ["screen_apnea"]


@pytest.mark.parametrize(("hour", "alerts"), [(23, ["shutdown"]), (15, [])])
def test_shutdown_is_only_for_the_night(hour, alerts):
    assert Day(hour=hour).spend(310, CALM | {"slump": 0.4, "correction_rate": 0.3}).alerts == alerts
