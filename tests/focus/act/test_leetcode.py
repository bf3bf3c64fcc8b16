import pytest

from cortex.focus.act.browser import ProblemEvent
from cortex.focus.act.leetcode import Problem, problem_at


def happen(problem, now, *events):
    for event in events:
        verdict = event if event[0].isupper() else None
        problem.note(now, ProblemEvent(tab=1, event="verdict" if verdict else event, verdict=verdict, topics=["Heap"]))
    return problem.stage(now)


@pytest.fixture
def problem():
    return Problem("two-sum", 1, opened_at=0)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://leetcode.com/problems/two-sum/description/?x=1", "two-sum"),
        ("https://leetcode.com/problemset/", None),
        ("https://leetcode.com.other.example/problems/two-sum/", None),
        ("http://[broken/problems/two-sum/", None),
    ],
)
def test_only_the_sites_own_problem_pages_count(url, name):
    assert problem_at(url, "leetcode.com") == name


def test_the_stage_follows_the_work(problem):
    moments = [(10,), (130,), (140, *["edit"] * 5), (200, "run", "Wrong Answer"), (220, "run", "Accepted")]
    stages = [happen(problem, *moment) for moment in [*moments, (230, "submit", "Accepted")]]
    assert stages == ["read", "plan", "implement", "debug", "implement", "reflect"]
    assert problem.help(5000, overloaded=True, stress=0) is None


def test_someone_stuck_is_asked_to_restate_and_then_led_up_the_hints(problem):
    assert problem.help(299, False, 0) is None
    assert problem.help(301, False, 0).title == "Restate the problem"
    assert problem.help(302, False, 0) is None
    happen(problem, 310, *["run", "Time Limit Exceeded"] * 3)
    hint, said = problem.help(311, False, 0), []
    while hint:
        said, hint = [*said, hint.deeds[0].label], hint.sequel
    assert (len(said), "limits" in said[0], "Heap" in said[-1]) == (4, True, True)


@pytest.mark.parametrize(("rise", "stress", "seconds"), [(5, 0, None), (15, 0, 90), (15, 600, 180)])
def test_a_lock_out_needs_a_spike_after_a_wrong_answer(problem, rise, stress, seconds):
    problem.note_pulse(50, 70)
    happen(problem, 60, *["edit"] * 5, "submit", "Wrong Answer")
    problem.note_pulse(70, 70 + rise)
    offered = problem.help(70, False, stress)
    assert (offered and offered.deeds[0].seconds) == seconds


@pytest.mark.parametrize(("between", "guarded"), [((), True), (("run", "Accepted"), False)])
def test_two_hasty_submits_bring_the_guard(problem, between, guarded):
    happen(problem, 60, "submit", "Runtime Error", *between, "submit", "Runtime Error")
    offered = problem.help(61, False, 0)
    assert bool(offered and offered.deeds[0].kind == "guard_submit") == guarded
