import os
import shutil
from pathlib import Path

import pytest

from cortex.errors import StorageError
from cortex.focus.policy import Arm, Policy, read_log
from cortex.focus.state import State
from cortex.settings import EvalSettings

from . import people, trials
from .people import MORNING, reading

SEEDED = EvalSettings(seed=0)


@pytest.fixture
def file(tmp_path):
    """A day's log, of two decisions with their rewards."""
    list(people.live(people.BREATHER, Policy(tmp_path, None, SEEDED), 2, seed=0))
    return tmp_path / "policy_log" / "2026-03-02.jsonl"


def test_a_restart_changes_no_choice(tmp_path):
    def choices(policy_at):
        for hour in range(30):
            policy = policy_at()
            decision = policy.step(MORNING + 3600 * hour, reading())
            if decision and decision.shows_card:
                policy.react(decision.t, decision.decision_id, "dismissed" if hour % 3 else "helpful")
            policy_at().step(MORNING + 3600 * hour + 600, reading(sure=hour % 5 / 5))
            yield decision and (decision.arm, decision.probabilities), policy.threshold

    unbroken = Policy(tmp_path / "unbroken", trials.ANY_HOUR, SEEDED)
    assert list(choices(lambda: Policy(tmp_path / "broken", trials.ANY_HOUR, SEEDED))) == list(
        choices(lambda: unbroken)
    )
    assert len(unbroken.rewards) > 10


def test_a_line_torn_anywhere_loses_nothing_before_it_and_is_made_good(tmp_path, file, capsys):
    whole = file.read_bytes()
    for end in (*range(whole.rindex(b"\n", 0, -1), len(whole), 23), len(whole) - 1):
        file.write_bytes(whole[:end])
        policy = Policy(tmp_path)
        assert len(policy.decisions) == 2
        policy.step(MORNING + 9000, reading(State.FLOW))
        assert len(read_log(tmp_path).rewards) == 2 and len(file.read_bytes().splitlines()) == 4
    assert not capsys.readouterr().err


def test_a_line_is_synced_before_it_takes_effect(tmp_path, monkeypatch):
    policy, known = Policy(tmp_path), []
    monkeypatch.setattr(os, "fsync", lambda _: known.append((len(read_log(tmp_path).decisions), len(policy.decisions))))
    policy.step(MORNING, reading())
    assert known[0] == (1, 0)


def test_a_log_that_cannot_be_written_means_no_decision(tmp_path):
    policy = Policy(tmp_path)
    (tmp_path / "policy_log").write_text("in the way")
    with pytest.raises(StorageError, match="cannot be written"):
        policy.step(MORNING, reading())
    assert not policy.decisions and policy.pending is None


def test_repeated_lines_and_an_editors_habits_change_nothing(tmp_path, file):
    before = read_log(tmp_path)
    file.write_text("\r\n\r\n".join(file.read_text().splitlines()[::-1] * 2), encoding="utf-8-sig")
    assert read_log(tmp_path) == before


def test_a_damaged_line_is_named_and_left_out(tmp_path, file, capsys):
    file.write_text(file.read_text().replace('"propensity":0.', '"propensity":0.0', 1))
    assert len(Policy(tmp_path).rewards) == 1
    assert "Line 1 of" in capsys.readouterr().err


def test_a_newer_format_is_refused(tmp_path, file):
    file.write_text(file.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(StorageError, match="newer release"):
        Policy(tmp_path)


def test_a_clock_set_back_a_day_does_not_reward_twice(tmp_path):
    Policy(tmp_path).step(MORNING, reading())
    for _ in range(2):
        Policy(tmp_path).step(MORNING - 86_400, reading(State.FLOW))
    assert sum(file.read_text().count('"kind":"reward"') for file in tmp_path.glob("policy_log/*")) == 1


@pytest.mark.skipif(os.name != "posix", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_kills_lose_and_repeat_nothing(tmp_path):
    announced, lost, miscounted = trials.killed(reading, MORNING, tmp_path, kills=12)
    assert announced and (lost, miscounted) == (0, 0)


def test_format_1_still_replays(tmp_path):
    """The folder was written by the first release with a policy. Never regenerate it."""
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "policy_log")
    policy = Policy(tmp_path)
    assert [decision.arm for decision in policy.decisions.values()] == [
        Arm.CIRCUIT_BREAKER,
        Arm.FLOW_SHIELD,
        Arm.BOX_BREATHING,
    ]
    assert [reward.reward for reward in policy.rewards.values()] == [0.7, 0.1]
    assert policy.threshold == pytest.approx(0.87) and policy.pending.trigger == "break_due"
    policy.step(policy.pending.ends, reading(State.FLOW))
    assert len(read_log(tmp_path).rewards) == 3
