import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    command = [sys.executable, "-m", "mishaps.quick", tmp_path_factory.mktemp("mishaps")]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_nothing_is_lost_or_served_damaged_and_the_next_run_recovers(found):
    assert {name: tally["failures"] for name, tally in found["mishaps"].items() if tally["failures"]} == {}
    assert all(tally["outcomes"] for tally in found["mishaps"].values())


def test_each_check_can_fail(found):
    assert [name for name, tally in found["sabotage"].items() if not tally["failures"]] == []
