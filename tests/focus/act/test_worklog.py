import json
from datetime import date, datetime, time, timedelta

from typer.testing import CliRunner

from cortex.cli.app import app
from cortex.focus import WORK_LOG, erase, focus_folder
from cortex.focus.state import State

from .. import rig

WORK = [
    ("Prepare the tax return", "Plan the garden"),
    ("Review the billing service", "Answer the auditors"),
    ("Fix the login redirect", "Write the quarterly report"),
]


def work(desk, day, hour, goal):
    desk.now = datetime.combine(day, time(hour)).timestamp()
    desk.records.choices.set_goal(goal, desk.now)
    for _ in range(3):
        desk.step(State.HYPO, seconds=2, heart_rate=117)


def ask(question):
    memory = str(focus_folder() / WORK_LOG)
    return json.loads(CliRunner().invoke(app, ["ask", question, "--memory", memory, "--json"]).stdout)["text"]


def test_the_log_answers_what_was_worked_on_and_is_deleted_with_the_rest(home):
    for ago, (morning, afternoon) in zip((2, 1, 0), WORK, strict=True):
        desk = rig.Desk(focus_folder(), {"focus.work_log": True})
        with desk.coach.running():
            desk.pretend(rig.tabs("Inbox token=hunter2hunter2"))
            work(desk, date.today() - timedelta(ago), 10, morning)
            work(desk, date.today() - timedelta(ago), 15, afternoon)
    assert ask("what was I working on before lunch?") == "Fix the login redirect"
    assert ask("what was I working on after lunch?") == "Write the quarterly report"
    written = "".join(json.loads(line)["text"] for file in focus_folder().glob("work-days/*") for line in file.open())
    assert "Inbox" in written
    assert not any(private in written for private in ("hunter2", "117", "HYPO"))
    assert [path.name for path in (home / "data").iterdir()] == ["focus"]  # the default memory is not touched
    assert {WORK_LOG, "work-days"} <= set(erase())


def test_a_restart_adds_to_the_morning_and_a_pause_adds_nothing():
    for hour, goal, paused in [(9, "Read the post", False), (10, "Shop for shoes", True), (11, "Fix the login", False)]:
        desk = rig.Desk(focus_folder(), {"focus.work_log": True})
        desk.paused = paused
        with desk.coach.running():
            work(desk, date(2026, 3, 2), hour, goal)
    text = json.loads((focus_folder() / "work-days" / "2026-03-02.jsonl").read_text())["text"]
    assert [words in text for words in ("Read the post", "shoes", "Fix the login", "09:00 to 11:00")] == [1, 0, 1, 1]


def test_a_page_with_no_title_is_logged_by_its_site_alone():
    desk, [tab] = rig.Desk(focus_folder(), {"focus.work_log": True}), rig.tabs("clinic")
    with desk.coach.running():
        desk.pretend([tab.model_copy(update={"title": "clinic.example/results/swordfish"})])
        work(desk, date(2026, 3, 2), 10, "")
    written = (focus_folder() / "work-days" / "2026-03-02.jsonl").read_text()
    assert ("clinic.example" in written, "swordfish" in written) == (True, False)


def test_nothing_is_logged_unless_asked_for(desk, browser):
    with desk.coach.running():
        work(desk, date.today(), 10, "Fix the login")
    assert not list(focus_folder().glob("work*"))
