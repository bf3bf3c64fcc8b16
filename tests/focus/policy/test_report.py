import json

import numpy as np
import pytest

from cortex.focus.policy import ARMS, Logged, Policy, effects, estimates, report_due, write_report
from cortex.settings import EvalSettings

from . import people
from .people import MORNING, reading


def two_arms(chances, rewards, drawn, expected=0.5):
    """No action against the first card, which has these chances."""
    probabilities = np.zeros((len(chances), len(ARMS)))
    probabilities[:, 0], probabilities[:, 1] = 1 - chances, chances
    return Logged(drawn.astype(int), rewards.astype(float), probabilities, np.full(probabilities.shape, expected))


def test_the_three_estimates_on_an_example_small_enough_to_work_out():
    logged = two_arms(np.array([0.5, 0.25, 0.8]), np.array([1, 0.5, 0.3]), np.array([1, 1, 0]))
    always = np.tile(people.SIMPLIFY, (3, 1))
    assert estimates(logged, always) == pytest.approx(((2 + 2) / 3, (2 + 2) / 6, (1.5 + 0.5 + 0.5) / 3))


def test_arms_are_compared_only_where_both_were_possible():
    rng = np.random.default_rng(0)
    chances = np.tile([0.5, 1, 0], 200)  # the card is forced at the worst moments, and impossible at the best
    _, effect, *others = effects(two_arms(chances, np.tile([0.5, 0, 1], 200), rng.random(600) < chances))
    assert (effect.decisions, effect.verdict, effect.snips, effect.doubly_robust) == (200, "unclear", 0, 0)
    assert {(other.verdict, other.low) for other in others} == {("too little data", None)}


@pytest.mark.parametrize("expected", [0.0, 0.5, 1.0])
def test_intervals_hold_with_drift_lopsided_chances_and_bad_predictions(expected):
    rng, misses, widths = np.random.default_rng(0), 0, []
    turn = np.arange(600)
    means = np.array([0.2 + 0.6 * turn / 600, 0.5 + 0.4 * np.sin(turn / 40)])
    chances = np.where(means[1] > means[0], 0.85, 0.05)  # the card is mostly drawn where it does best
    for _ in range(30):
        drawn = rng.random(600) < chances
        logged = two_arms(chances, rng.random(600) < means[drawn.astype(int), turn], drawn, expected)
        found = {end: effects(logged.rows(slice(end)))[1] for end in range(120, 601, 120)}
        misses += any(not each.low <= (means[1] - means[0])[:end].mean() <= each.high for end, each in found.items())
        widths.append(found[600].high - found[600].low)
    assert misses <= 1 and max(widths) < 1


@pytest.mark.parametrize(
    ("person", "summary"),
    [
        (people.BREATHER, "Better than no action: any card, box breathing."),
        (people.PEOPLE["best left alone"], "Worse than no action: any card."),
        (people.UNMOVED, "No card has yet been shown to do better or worse than no action."),
    ],
)
def test_a_months_report_says_what_is_so(tmp_path, monkeypatch, person, summary):
    monkeypatch.setattr("os.fsync", lambda _: None)
    *_, (last, _) = people.live(person, Policy(tmp_path, None, EvalSettings(seed=0)), 240, seed=0)
    report = write_report(tmp_path, last.t)
    assert report.summary == summary and summary in report.file.read_text()
    assert report.file == tmp_path / "reports" / "causal_2026-03-31.md"
    assert f"]({report.plot.name})" in report.markdown and report.plot.read_bytes().startswith(b"\x89PNG")
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["rewarded"] == 240


def test_a_report_is_due_once_a_day_and_owns_up_to_too_little_data(tmp_path):
    assert not report_due(tmp_path, MORNING)
    assert "too little data" in write_report(tmp_path, MORNING - 86_400).summary
    policy = Policy(tmp_path, None, EvalSettings(arms=["box_breathing"]))
    policy.react(MORNING, policy.step(MORNING, reading()).decision_id, "undone")
    policy.step(MORNING + 600, reading(sure=0))
    assert report_due(tmp_path, MORNING)
    report = write_report(tmp_path, MORNING)
    assert "too little data" in report.summary and "| Box breathing | 1 | 0 | 0 | 1 | 0 | 0 | 0.90 |" in report.markdown
    assert not report_due(tmp_path, MORNING) and report_due(tmp_path, MORNING + 86_400)
