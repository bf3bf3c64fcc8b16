from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from cortex.errors import InputError
from cortex.focus import FocusLoop
from cortex.focus.policy import ARMS, REST_ARMS, Arm, Policy, Receptivity, Workspace
from cortex.focus.policy.bandit import Bandit, _design
from cortex.focus.sense import Activity, InputEvent
from cortex.focus.state import State
from cortex.settings import EvalSettings, FocusSettings, TriggerSettings, load_settings

from . import people, trials
from .people import MORNING, reading

HOUR = 3600
TYPING = Activity(0.2, 1, 240, None, None, None, 0, None, None, typing_burst=True)


def only(*arms, limits=None, window=600):
    return Policy(None, limits, EvalSettings(arms=arms, window_seconds=window, seed=0))


@pytest.mark.parametrize(
    ("hours", "signs", "activity", "reason"),
    [
        (0, Receptivity(in_call=True), None, "call"),
        (0, Receptivity(fullscreen=True), None, "fills the screen"),
        (0, Receptivity(paused=True), None, "paused"),
        (0, Receptivity(snoozed=True), None, "snoozed"),
        (0, Receptivity(), TYPING, "typing"),
        (13, Receptivity(), None, "work hours"),
        (-2.5, Receptivity(), None, "work hours"),
    ],
)
def test_a_bad_time_holds_back_even_full_strain(hours, signs, activity, reason):
    policy = Policy(None, TriggerSettings(rest_after_hours=False))
    assert policy.step(MORNING + hours * HOUR, reading(alerts=["break_due"], activity=activity), signs) is None
    assert reason in policy.held
    paused_typing = reading(activity=replace(TYPING, typing_burst=False))
    assert policy.step(MORNING + 1, paused_typing, Receptivity(in_call=None)) and policy.held is None


def test_late_at_night_only_rest_is_offered_and_once_an_hour():
    policy, worn_out = Policy(None, None, EvalSettings(arms=ARMS[1:])), reading(State.HYPO, alerts=["shutdown"])
    drawn = [card for minute in range(120) if (card := policy.step(MORNING + 14 * HOUR + 60 * minute, worn_out))]
    assert [(card.trigger, set(card.probabilities)) for card in drawn] == [("shutdown", REST_ARMS)] * 2


def test_a_break_waits_five_minutes_for_a_lull_and_is_not_pressed_on_someone_calm():
    policy, offered = Policy(None), {}
    for minute in range(45, 100):
        typing_on = reading(State.FLOW, alerts=["break_due"], activity=TYPING, worked=minute)
        if card := policy.step(MORNING + 60 * minute, typing_on):
            offered[minute] = set(card.probabilities)
            policy.react(card.t, card.decision_id, "dismissed")
    assert offered == dict.fromkeys((50, 95), frozenset({Arm.NATURE_BREAK, Arm.CIRCUIT_BREAKER}))
    assert policy.threshold == 0.85


@pytest.mark.parametrize(("reaction", "again"), [("accepted", True), ("dismissed", False)])
def test_a_detour_is_pointed_out_again_only_to_someone_who_took_the_card(reaction, again):
    policy, adrift = only("flow_shield"), reading(State.FLOW, alerts=["rabbit_hole"])
    policy.react(MORNING, policy.step(MORNING, adrift).decision_id, reaction)
    assert [bool(policy.step(MORNING + hours * HOUR, adrift)) for hours in (0.5, 2, 11)] == [False, again, True]


def test_work_hours_may_span_midnight():
    night = TriggerSettings(start_hour=22, end_hour=6)
    open_at = [hour for hour in range(24) if Policy(None, night).step(MORNING + (hour - 9) * HOUR, reading())]
    assert open_at == [0, 1, 2, 3, 4, 5, 22, 23]


@pytest.mark.parametrize(
    ("sensed", "trigger"),
    [
        (reading(State.HYPO), "HYPO"),
        (reading(sure=0.8), None),
        (reading(State.FLOW, alerts=["stress_rising"]), None),
        (reading(State.FLOW, alerts=["rabbit_hole"]), "rabbit_hole"),
        (reading(alerts=["screen_apnea", "break_due"]), "break_due"),
    ],
)
def test_what_calls_for_a_decision(sensed, trigger):
    decision = Policy(None).step(MORNING, sensed)
    assert (decision and decision.trigger) == trigger


def test_a_long_overload_has_one_draw_and_one_reward_for_each_window():
    policy = Policy(None, None, EvalSettings(policy="uniform", arms=("no_action", "nature_break"), seed=1))
    drawn = [decision for step in range(2 * HOUR) if (decision := policy.step(MORNING + step / 2, reading()))]
    assert [decision.t - MORNING for decision in drawn] == [0, 660, 1320, 1980, 2640, 3300]
    assert {decision.arm for decision in drawn} == {Arm.NO_ACTION, Arm.NATURE_BREAK}
    assert [reward.t for reward in policy.rewards.values()] == [decision.ends for decision in drawn[:-1]]
    assert policy.pending == drawn[-1]


def test_the_reward_is_the_same_for_any_arm_and_any_reaction():
    rewards = {}
    for seed in range(40):
        policy = Policy(None, None, EvalSettings(policy="uniform", seed=seed))
        decision = policy.step(MORNING, reading(), workspace=Workspace(0.8))
        if decision.shows_card:
            policy.react(MORNING + 5, decision.decision_id, ("helpful", "undone")[seed % 2])
        for second, sure in ((100, 1), (400, 0.5), (600, 0)):
            policy.step(MORNING + second, reading(sure=sure), workspace=Workspace(0.6))
        rewards[decision.arm] = policy.rewards[decision.decision_id].reward
    assert rewards == pytest.approx(dict.fromkeys(ARMS, 0.8 * 0.75 + 0.2 * 0.7))


@pytest.mark.parametrize(
    ("seconds", "after", "signs"),
    [
        (500, reading(State.UNKNOWN, 1), Receptivity()),
        (500, reading(State.FLOW), Receptivity(paused=True)),
        (86_400, reading(State.FLOW), Receptivity()),
        (-86_400, reading(State.FLOW), Receptivity()),
    ],
    ids=["away", "paused", "asleep", "clock set back"],
)
def test_an_outcome_that_was_not_seen_counts_as_no_change(seconds, after, signs):
    policy = Policy(None)
    policy.step(MORNING, reading(sure=1))
    policy.step(MORNING + seconds, after, signs)
    policy.step(MORNING + 601, reading(State.FLOW))
    assert [(reward.reward, reward.readings) for reward in policy.rewards.values()] == [(0.1, 0)]


@pytest.mark.parametrize("seed", range(6))
def test_no_promise_is_broken_whatever_happens(seed):
    broken, triggers = trials.violations(reading, MORNING, 600, seed)
    assert not broken and triggers["break_due"] > 10 and triggers["HYPER"]


def test_full_strain_with_no_rest_allowed_offers_nothing_else():
    policy, workspace = Policy(None), Workspace(possible=frozenset(ARMS) - REST_ARMS)
    assert policy.step(MORNING, reading(alerts=["break_due"]), workspace=workspace) is None


def test_arms_are_drawn_as_often_as_their_logged_propensity_says():
    policy = Policy(None, None, EvalSettings(seed=3))
    drawn, promised, variance = Counter(), Counter(), Counter()
    for decision, _ in people.live(people.PEOPLE["depends on the state"], policy, 1500, seed=3):
        assert min(decision.probabilities.values()) >= 0.01
        drawn[decision.arm] += 1
        promised.update(decision.probabilities)
        variance.update({arm: chance * (1 - chance) for arm, chance in decision.probabilities.items()})
    assert all(abs(drawn[arm] - promised[arm]) < 3.5 * variance[arm] ** 0.5 for arm in ARMS)


def test_the_fixed_points_give_the_probabilities_of_real_thompson_sampling():
    bandit, rng, features = Bandit(), np.random.default_rng(0), {"hyper": 1.0}
    for arm in ARMS * 3:
        bandit.learn(features, arm, rng.random())
    weights = rng.multivariate_normal(bandit._mean, bandit._covariance, 20_000)
    softened = np.exp(weights @ _design(features, ARMS).T / 0.02)
    sampled = (softened / softened.sum(axis=1, keepdims=True)).mean(axis=0)
    assert bandit._thompson(features, ARMS) == pytest.approx(sampled, abs=0.025)


def test_it_learns_a_different_card_for_each_state():
    policy = Policy(None, None, EvalSettings(seed=0))
    late = [decision for decision, _ in people.live(people.PEOPLE["depends on the state"], policy, 500, seed=0)][350:]
    favourites = {state: Counter(each.arm for each in late if each.trigger == state) for state in ("HYPER", "HYPO")}
    assert [arms.most_common(1)[0][0] for arms in favourites.values()] == [Arm.BOX_BREATHING, Arm.NATURE_BREAK]


def test_the_policy_is_chosen_by_the_environment(monkeypatch):
    monkeypatch.setenv("CORTEX_EVAL__POLICY", "greedy")
    monkeypatch.setenv("CORTEX_EVAL__ARMS", "no_action, box_breathing")
    first, second = (
        decision for decision, _ in people.live(people.UNMOVED, Policy(None, None, load_settings().eval), 2, 0)
    )
    assert (first.propensity, second.propensity) == (0.5, 1)


def test_three_dismissals_bring_quiet_and_a_higher_threshold():
    policy = only("box_breathing", window=60)
    for minute in (0, 2, 4):
        decision = policy.step(MORNING + 60 * minute, reading())
        for _ in range(2):
            policy.react(decision.t + 1, decision.decision_id, "dismissed")
    assert policy.step(MORNING + 60 * 33, reading()) is None and "dismissed" in policy.held
    assert policy.threshold == pytest.approx(0.91)
    assert policy.step(MORNING + 60 * 35, reading(sure=0.9)) is None
    assert policy.step(MORNING + 60 * 35, reading(sure=0.92))


def test_a_card_that_is_always_dismissed_is_held_back_after_the_warm_up_and_later_tried_again():
    policy = Policy(None, trials.ANY_HOUR, EvalSettings(policy="uniform", arms=("nature_break", "flow_shield"), seed=0))
    offered = []
    for hour in range(40):
        decision = policy.step(MORNING + hour * HOUR, reading())
        offered.append(set(decision.probabilities))
        policy.react(decision.t, decision.decision_id, "dismissed" if decision.arm is Arm.NATURE_BREAK else "accepted")
    assert offered[:10] == [{Arm.NATURE_BREAK, Arm.FLOW_SHIELD}] * 10 and offered[-10:] == [{Arm.FLOW_SHIELD}] * 10
    assert policy.step(MORNING + 41 * HOUR, reading(alerts=["break_due"])).arm is Arm.NATURE_BREAK
    assert Arm.NATURE_BREAK in policy.step(MORNING + 30 * 24 * HOUR, reading()).probabilities


def test_a_reaction_must_name_a_card_and_be_one():
    policy = only("box_breathing")
    decision = policy.step(MORNING, reading())
    with pytest.raises(InputError, match="No card"):
        policy.react(MORNING, "other", "dismissed")
    with pytest.raises(InputError, match="one of accepted"):
        policy.react(MORNING, decision.decision_id, "loved")


@pytest.mark.parametrize("frantic", [False, True])
def test_the_loops_own_readings_reach_a_decision_only_when_input_is_frantic(frantic):
    loop, policy = FocusLoop(FocusSettings()), Policy(None)
    for step in range(400):
        now = MORNING + step / 2
        events = [InputEvent(now, "key")]
        if frantic:
            events = [
                InputEvent(now, "move", 40 * (-1) ** step),
                InputEvent(now + 0.25, "move", -40),
                InputEvent(now, "switch"),
            ]
        policy.step(now, loop.step(now, None, events, complexity=0.9 if frantic else 0.3))
    assert [decision.trigger for decision in policy.decisions.values()] == ["HYPER"] * frantic
