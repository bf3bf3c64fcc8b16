"""How long each focus command takes, when new and after a year of hard use, and `verify` on large certificates."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from itertools import groupby
from pathlib import Path

import httpx2
import numpy as np
from harness import Scoreboard, arguments, interleaved, without_a_language_model

from cortex import Memory, focus, verify
from cortex.focus.policy import Policy
from cortex.focus.state import State
from cortex.server import Server
from cortex.settings import load_settings

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path += [str(TESTS), str(TESTS / "focus"), str(TESTS / "focus" / "policy")]
import people  # noqa: E402
import simulate  # noqa: E402
from mishaps import forgeries  # noqa: E402

A_DAY = 40  # decisions, five times the usual
CORTEX = str(Path(sys.executable).with_name("cortex"))
AT_REST = ["status", "goal Ship it", "snooze 0", "consent", "undo --list", "pair", "remote", "train", "report"]
WHILE_RUNNING = ["status", "pause", "resume", "error Oops", "answer", "label flow"]


def live_through(days: int) -> None:
    """Fill the focus folder with the log, the cards' records and the labels of so many days."""
    policy, records, chance = Policy(None), focus.Records(), np.random.default_rng(0)
    lived = [decision for decision, _ in people.live(people.BREATHER, policy, days * A_DAY, 0, A_DAY)]
    (log := records.folder / "policy_log").mkdir()
    for day, decisions in groupby(lived, lambda decision: date.fromtimestamp(decision.t)):
        events = (event for each in decisions for event in (each, policy.rewards[each.decision_id]))
        (log / f"{day}.jsonl").write_text("".join(event.model_dump_json() + "\n" for event in events))
    cards = [(each.decision_id, each.t, each.arm.value, each.propensity) for each in lived if each.shows_card]
    with records.journal._store.transaction() as database:  # one at a time, each would wait for the disk
        database.executemany("INSERT INTO cards VALUES (?1, ?2, 'A card', '[]', ?1, ?3, ?4, 'accepted', NULL)", cards)
        database.executemany("INSERT INTO consent VALUES ('breathing', ?, ?, 1)", [card[:2] for card in cards])
    for number in range(max(12, 5 * days)):
        state = (State.FLOW, State.HYPER)[number % 2]
        focus.Profile().label(state, {"heart_rate": chance.normal(70 + 15 * (number % 2), 8)})


def run(*words: object) -> None:
    done = subprocess.run([CORTEX, *map(str, words)], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr


@contextmanager
def session(*options: object) -> Iterator[float]:
    """A running session, and the seconds until its first reading."""
    start, command = time.perf_counter(), [CORTEX, "focus", "start", "--json", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not (focus.focus_folder() / "status.json").exists():
                time.sleep(0.01)
            assert process.poll() is None, "the session did not start"
            yield time.perf_counter() - start
        finally:
            process.terminate()


def seconds(work: Callable[[], object], rounds: int = 3) -> float:
    return interleaved({"": work}, rounds)[""]


def after(days: int, folder: Path) -> dict[str, float]:
    os.environ["CORTEX_HOME"] = str(folder / f"after {days} days")
    live_through(days)
    taken = {f"focus {words}": seconds(partial(run, "focus", *words.split()), 1) for words in AT_REST}
    with session("--no-camera") as taken["focus start, to the first reading"]:
        taken["focus stop"] = seconds(partial(run, "focus", "stop"), 1)
    in_python = {
        "Policy()": partial(Policy, focus.focus_folder()),
        "write_report()": partial(focus.write_report, focus.focus_folder(), time.time()),
        "Profile.train()": focus.Profile().train,
        "Consent.levels()": partial(focus.Records().consent.levels, time.time()),
    }
    taken |= interleaved(in_python, 1)
    with Memory(folder / "memory") as memory, Server(memory, load_settings(overrides={"server.port": 0})) as server:
        headers = {"Authorization": f"Bearer {server.token}"}
        with httpx2.Client(base_url=server.url, headers=headers, trust_env=False) as client:
            taken["GET /api/focus"] = seconds(lambda: client.get("/api/focus").raise_for_status(), 9)
            posts = {
                "goal": {"text": "Ship"},
                "snooze": {"minutes": 0},
                "consent": {"action": "hint", "level": "suggest"},
            }
            for name, body in posts.items():
                post = partial(client.post, f"/api/focus/{name}", json=body)
                taken[f"POST /api/focus/{name}"] = seconds(lambda post=post: post().raise_for_status(), 9)
    taken["focus delete"] = seconds(partial(run, "focus", "delete", "--yes"), 1)
    return taken


def trace(folder: Path, minutes: float) -> Path:
    length = 60 * minutes
    beats, blinks = simulate.beat_times(72, length, sway=0.03), range(2, min(int(length), 600), 4)
    return simulate.write_trace(
        folder / f"{minutes}.csv", simulate.trace(simulate.frame_times(length), beats, blinks=blinks)
    )


def recordings(board: Scoreboard, folder: Path, minutes: int) -> None:
    short, long = trace(folder, 1.5), trace(folder, minutes)
    frames = simulate.Portrait().film(simulate.frame_times(20, fps=15), simulate.beat_times(66, 20))
    video = simulate.write_video(folder / "face.avi", frames, fps=15)
    for words in (["analyze", "--json"], ["analyze", "--plot", folder / "plot.png"], ["calibrate", "--source"]):
        name = " ".join(map(str, words[:2]))
        board.add(f"focus {name}, a trace of 90 s", seconds(partial(run, "focus", *words, short), 1), " s", at_most=2)
    taken = seconds(partial(run, "focus", "analyze", "--plot", folder / "plot.png", long), 1)
    board.add(f"focus analyze --plot, a trace of {minutes} min", taken, " s", at_most=2 + minutes * 60 / 100)
    board.add("focus analyze, a video of 20 s", seconds(partial(run, "focus", "analyze", video), 1), " s", at_most=10)
    with session("--source", short):
        deadline = time.monotonic() + 30
        while not focus.Control().status().get("signals") and time.monotonic() < deadline:
            time.sleep(0.2)
        for words in WHILE_RUNNING:
            taken = seconds(partial(run, "focus", *words.split()), 1)
            board.add(f"focus {words}, while it runs", taken, " s", at_most=1)


def certificates(board: Scoreboard, folder: Path) -> None:
    for name, certificate in forgeries.large().items():
        (file := folder / "certificate.json").write_text(json.dumps(certificate))
        assert verify.verdict(file)["valid"], name
        size = f"{file.stat().st_size / 1000:,.0f} KB"
        board.add(f"verify, {name} ({size})", seconds(partial(run, "verify", file), 1), " s", at_most=3)


def year(board: Scoreboard, folder: Path, days: int) -> None:
    new, old = after(1, folder), after(days, folder)
    for command, taken in old.items():
        most = 3 if "start" in command or "report" in command else 1
        board.add(f"{command}, after {days} days", taken, " s", peer=f"{new[command]:.3g} s when new", at_most=most)


def main() -> None:
    without_a_language_model()
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["year", "recordings", "certificates"])
    given, board = parser.parse_args(), Scoreboard("Commands")
    days, minutes = (30, 5) if given.quick else (365, 60)
    parts = {"year": partial(year, days=days), "recordings": partial(recordings, minutes=minutes)}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CORTEX_HOME"] = folder
        for name, part in (parts | {"certificates": certificates}).items():
            if given.only in (name, None):
                part(board, Path(folder))
    board.finish()


if __name__ == "__main__":
    main()
