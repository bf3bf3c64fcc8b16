"""All five layers at once, and the commands around them."""

import json
import subprocess
import sys
from contextlib import closing

import pytest
from typer.testing import CliRunner

from cortex.cli.app import app
from cortex.focus import REPLAY, Level, Records, assist, demonstrate, focus_folder, post
from cortex.focus.policy import read_log
from cortex.settings import load_settings

from . import rig
from .simulate import beat_times, frame_times, trace, write_trace

# `cortex focus start`, on a clock that hurries through the recording except while a card waits for the user.
DAEMON = """
import sys
from cortex import focus
from cortex.cli import main
from cortex.focus.demo.person import Pace

def hurried(*given, **named):
    pace = Pace(1)
    for status in assist(*given, **named, clock=pace.clock):
        pace.speed = 0.5 if status["card"] and status["card"]["buttons"] or status["tabs"] < 6 else 100
        yield status

assist, focus.assist = focus.assist, hurried
main()
"""


def focus(*arguments, **options):
    return CliRunner().invoke(app, ["focus", *map(str, arguments)], **options)


def as_json(*arguments, **options):
    return json.loads(focus(*arguments, "--json", **options).stdout)


@pytest.fixture
def recording(tmp_path):
    """Of an overload."""
    samples = trace(frame_times(400, fps=15), beat_times(108, 400), blinks=range(10, 400, 30))
    return write_trace(tmp_path / "overload.csv", samples)


def test_a_recorded_overload_is_tidied_undone_rewarded_and_reported(recording, tmp_path):
    replay = focus_folder() / REPLAY
    settings = rig.CERTAIN | {"eval.window_seconds": 60, "focus.trigger.cards_an_hour": 1}
    command = [sys.executable, "-c", DAEMON, "focus", "start", "--source", recording]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    assert as_json("goal", "Fix the login") == {"goal": "Fix the login"}
    assert as_json("pair").items() >= {"folder": str(focus_folder() / "extension"), "connected": False}.items()

    with (
        subprocess.Popen(command) as daemon,
        rig.serving({"letter": "<textarea></textarea>"}) as at,
        rig.chromium(focus_folder(), tmp_path / "profile") as browser,
    ):
        try:
            browser.open(*map(at, ["login", "letter", "news", "soup", "news"]))
            browser.page_at(at("letter")).locator("textarea").fill("Dear")
            browser.run("url => chrome.tabs.create({ url, active: false })", at("login", "docs"))
            before = browser.layout()

            browser.card().get_by_role("heading", name="Tidy your tabs").wait_for()
            assert as_json("error", "-", input="KeyError: 'next'") == {"noted": True}
            assert "KeyError" in as_json("remote")["sample"]
            assert "soup (soup.localhost)" in focus("answer").stdout
            browser.click("Tidy up")
            browser.card().get_by_role("heading", name="Tidied").wait_for()
            assert [grouped for _, grouped in browser.layout()] == [True] * 5
            assert at("news") in focus("undo", "--list").stdout
            browser.click("Undo")
            browser.until(lambda: browser.layout() == before)
            assert browser.page_at(at("letter")).locator("textarea").input_value() == "Dear"

            [reward] = browser.until(lambda: read_log(replay).rewards).values()
            browser.until(lambda: list(replay.glob("reports/causal_*.md")))  # the daemon's own
            assert as_json("stop") == {"running": False}
            assert daemon.wait(30) == 0
        finally:
            daemon.kill()

    history, report = read_log(replay), as_json("report", "--replay")
    assert history.reactions == {reward.decision_id: ["accepted", "undone"]}
    assert (report["decisions"], report["rewarded"]) == (1, 1)
    assert f"| Simplify workspace | 1 | 1 | 0 | 1 | 0 | 0 | {reward.reward:.2f} |" in report["markdown"]


def test_a_recording_does_nothing_unasked_and_leaves_the_users_history_alone(recording, clock):
    records = Records()
    records.consent.set("breathing", Level.AUTONOMOUS)
    records.choices.set_goal("Fix the login", clock.now())
    settings = load_settings(overrides=rig.CERTAIN | {"eval.arms": "box_breathing", "focus.work_log": True})
    for _ in range(2):
        with closing(assist(settings, recording, clock=clock)) as statuses:
            card = next(status["card"] for status in statuses if status["card"])
            post("/answer", card=card["id"], choice="refuse")
    assert [*read_log(focus_folder() / REPLAY).reactions.values()] == [["dismissed"]]  # each replay starts afresh
    assert records.consent.levels(clock.now())["breathing"] is Level.AUTONOMOUS
    assert records.journal.cards() == records.journal.day(clock.now()) == []
    assert {path.name for path in focus_folder().iterdir()} <= {"actions.db", "extension", REPLAY, "session.lock"}


def test_the_demo_shows_it_all_and_leaves_nothing(home, monkeypatch):
    monkeypatch.setattr("cortex.focus.demo.story._FAST", 1000)
    monkeypatch.setenv("CORTEX_FOCUS__WORK_LOG", "true")
    said, titles = [], []
    for status in demonstrate(said.append, patience=0):
        assert (status["simulated"], status["camera_on"]) == (True, False)
        if status["card"] and status["card"]["title"] not in titles:
            titles.append(status["card"]["title"])
            assert "not yours to label" in focus("label", "flow").stderr
    assert titles == ["Tidy your tabs", "Tidied", "Undone"]
    assert [line[0] for line in said if line[0].isdigit()] == list("123456")
    assert "Decisions: 1. Rewarded: 1." in status["report"]
    assert [file.name for file in (home / "data").rglob("*.*")] == ["session.lock"]


def test_preferences_are_set_without_a_running_session():
    assert [as_json("goal", "Write", "it")["goal"], as_json("goal")["goal"]] == ["Write it"] * 2
    assert as_json("goal", "--clear") == {"goal": None}
    assert as_json("consent", "close_tabs", "Suggest")["consent"]["close_tabs"] == "suggest"
    assert set(as_json("consent", "all", "observe")["consent"].values()) == {"observe"}
    assert [bool(as_json("snooze", *minutes)["snoozed_until"]) for minutes in ([], [0])] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["goal", "x" * 501], 2, "at most 500 characters"),
        (["consent", "close_tabs"], 2, "Give a level too"),
        (["consent", "close_tabs", "always"], 2, "one of observe, suggest"),
        (["consent", "tabs", "suggest"], 2, "one of group_tabs"),
        (["snooze", "nan"], 2, "A snooze lasts"),
        (["start", "--demo", "--source", "x.csv"], 2, "takes no --source"),
        (["report", "--replay"], 2, "No recording has been played"),
        (["undo"], 1, "nothing to undo"),
        (["answer", "accept"], 1, "No card is showing"),
        (["error", "failed"], 1, "not running"),
        (["delete"], 1, "Nothing was deleted"),
    ],
)
def test_a_command_says_why_it_did_nothing(arguments, status, words):
    result = focus(*arguments)
    assert (result.exit_code, words in result.output) == (status, True)


def test_agreeing_to_a_remote_model_shows_the_sample_first():
    assert "You have not agreed" in focus("remote", input="y\n").stdout  # a pipe cannot agree by accident
    agreeing = focus("remote", "--agree").stdout
    assert agreeing.index("Fix the login redirect") < agreeing.index("You have agreed")
    assert as_json("remote")["agreed"]
    assert not as_json("remote", "--set", "llm.provider=vertex")["agreed"]
    focus("remote", "--withdraw")
    assert not as_json("remote")["agreed"]


def test_deleting_leaves_only_the_extension(calm_trace):
    for arguments in (["calibrate", "--source", calm_trace], ["goal", "x"], ["remote", "--agree"], ["pair"]):
        focus(*arguments)
    assert as_json("delete", "--yes") == {"deleted": ["actions.db", "baseline.json", "remote_agreement.json"]}
    assert {path.name for path in focus_folder().iterdir()} <= {"extension", "session.lock"}
