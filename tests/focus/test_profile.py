import numpy as np
import pytest

from cortex.errors import InputError, StorageError
from cortex.focus import Profile
from cortex.focus.state import Baseline, State, StateEngine


def labelled(shift):
    """Someone who, when overloaded, scrolls back more by `shift` and shows nothing else."""
    profile, rng = Profile(), np.random.default_rng(0)
    for state in ["flow", "hyper"] * 20:
        scrolls_back = 0.2 + shift * (state == "hyper") + rng.normal(0, 0.07)
        profile.label(state, {"scroll_back_rate": scrolls_back, "switch_rate": rng.normal(2, 2)})
    return profile


def chance_of_overload(classifier):
    engine, signals = (
        StateEngine(Baseline(), classifier),
        {"scroll_back_rate": 0.75, "switch_rate": 2, "active_share": 1},
    )
    probabilities = [engine.update(signals, 1.8e9 + second).probabilities for second in range(20)][-1]
    assert sum(probabilities.values()) == pytest.approx(1)
    return probabilities[State.HYPER]


def test_a_classifier_learns_what_the_rules_miss():
    classifier = labelled(0.5).train()
    assert classifier.brier < 0.1 < classifier.brier_of_guessing == 0.5
    assert chance_of_overload(Profile().classifier()) > chance_of_overload(None) + 0.4


def test_one_that_learnt_nothing_is_not_used():
    assert chance_of_overload(labelled(0).train()) == chance_of_overload(None)


def test_training_on_too_few_labels_says_how_many_there_are():
    Profile().label("flow", {"switch_rate": 1})
    with pytest.raises(InputError, match="you have 1 FLOW"):
        Profile().train()


def test_a_new_baseline_keeps_what_it_did_not_measure():
    Profile().update_baseline(Baseline.measure([{"heart_rate": 60, "switch_rate": 1}] * 30))
    Profile().update_baseline(Baseline.measure([{"switch_rate": 4}] * 30 + [{"heart_rate": 90}]))
    assert Profile().baseline().standardise({"heart_rate": 68, "switch_rate": 4}) == {"heart_rate": 2, "switch_rate": 0}


def test_what_a_session_learns_is_saved_and_yields_to_a_calibration_made_meanwhile():
    learnt = Baseline().learn({"heart_rate": 80, "switch_rate": 5}, 600)
    Profile().update_baseline(Baseline.measure([{"heart_rate": 60}] * 30))
    Profile().keep_learnt(Baseline(), learnt)
    assert {name: usual.centre for name, usual in Profile().baseline().personal.items()} == {
        "heart_rate": 60,
        "switch_rate": 3.5,
    }


def test_a_damaged_baseline_is_named(home):
    profile = Profile()
    (home / "data" / "focus" / "baseline.json").write_text("{")
    with pytest.raises(StorageError, match=r"baseline\.json is damaged"):
        profile.baseline()
