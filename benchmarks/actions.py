"""Focus's actions: consent under random use, undo after the daemon is killed, and speed in real Chromium."""

import argparse
import multiprocessing
import os
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from harness import Scoreboard, arguments

from cortex.focus.act import Level, Records
from cortex.focus.plan import BookmarkTabs, CloseTabs, GroupTabs

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "focus"))
import misuse
import rig

GOAL = "Fix the login redirect"
PAGES = ["login", "redirect", *(f"page{number}" for number in range(16)), "page0", "page1"]


def measure(board: Scoreboard, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, CORTEX_HOME=home):
        folder = Path(home)
        consent(board, folder, sessions=10 if options.quick else 300)
        with rig.serving({}) as address, rig.chromium(folder, folder / "profile") as browser:
            browser.open(*map(address, PAGES))
            speed(board, folder, browser, rounds=3 if options.quick else 11)
            browser.open(*map(address, PAGES[:4] + PAGES[-2:]))
            kills(board, folder, browser, times=5 if options.quick else 100)


def consent(board: Scoreboard, folder: Path, sessions: int) -> None:
    found = [misuse.at_random(Path(tempfile.mkdtemp(dir=folder)), seed) for seed in range(sessions)]
    changes, violations = sum(each.changes for each in found), sum(len(each.violations) for each in found)
    board.add(f"Consent violations, in {changes:,} changes under random use", violations, at_most=0)


def speed(board: Scoreboard, folder: Path, browser: rig.Chromium, rounds: int) -> None:
    """From the reading that triggers to the card laid out at full size, and from the answer to the tabs in place."""
    before, seconds = browser.layout(), defaultdict(list)

    def timed(name: str, work: Callable[..., Any], *given: Any) -> Any:
        browser.until(browser.loaded)
        browser.page.wait_for_timeout(300)
        start, result = time.perf_counter(), work(*given)
        seconds[name].append(time.perf_counter() - start)
        return result

    def trigger(desk: rig.Desk) -> dict[str, Any]:
        card = desk.overload()
        assert desk.coach.screen.drawn.result(10)
        return card

    for _ in range(rounds):
        shutil.rmtree(folder / "policy_log", ignore_errors=True)  # or it learns that this user undoes everything
        desk = rig.Desk(folder)
        desk.records.choices.set_goal(GOAL, desk.now)
        desk.records.consent.set("all", Level.PREVIEW)
        with desk.coach.running():
            browser.until(lambda desk=desk: desk.step()["tabs"] == len(PAGES))
            card = desk.press("accept", timed("Trigger to card", trigger, desk))
            assert [grouped for _, grouped in browser.layout()] == [True] * (len(PAGES) - 2), card
            timed("Undo of 18 grouped tabs and 2 closed ones", desk.press, "undo", card)
            assert browser.layout() == before
            desk.records.consent.set("all", Level.PREVIEW)
            browser.until(browser.loaded)
            closing = CloseTabs(tabs=[str(tab["id"]) for tab in browser.tabs()[-10:]], why="duplicate")
            card = desk.press("accept", desk.propose(closing))
            assert len(browser.tabs()) == len(PAGES) - 10, card
            timed("Undo of 10 closed tabs", desk.press, "undo", card)
            assert browser.layout() == before
            browser.until(browser.loaded)
    for name, times in seconds.items():
        board.add(f"{name}, median of {rounds}", 1000 * statistics.median(times), " ms", at_most=200)
        board.add("  the slowest", 1000 * max(times), " ms")


def kills(board: Scoreboard, folder: Path, browser: rig.Chromium, times: int) -> None:
    """Each daemon undoes what the last one left, then tidies and undoes until SIGKILL. The browser lives on."""
    before, chance, processes = browser.layout(), random.Random(0), multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["cortex.focus.act", "cortex.focus.loop", "playwright.sync_api"])
    wrong = interrupted = 0
    for _ in range(times + 1):
        ours, theirs = processes.Pipe()
        daemon = processes.Process(target=_tidy_for_ever, args=(folder, theirs))
        daemon.start()
        browser.until(ours.poll)
        wrong += browser.layout() != before or bool(browser.run("chrome.bookmarks.search('Kept')"))
        browser.until(browser.loaded)
        ours.send("go")
        time.sleep(chance.uniform(0, 0.4))
        os.kill(daemon.pid, signal.SIGKILL)
        daemon.join()
        interrupted += bool(Records(folder).undo)
    board.add(f"Tabs not restored exactly, after {times} kills ({interrupted} with a change open)", wrong, at_most=0)


def _tidy_for_ever(folder: Path, parent) -> None:
    os.environ["CORTEX_HOME"] = str(folder)
    desk = rig.Desk(folder)
    desk.records.consent.set("all", Level.PREVIEW)
    with desk.coach.running():
        rig.eventually(lambda: desk.step()["tabs"])
        while desk.records.undo:
            desk.press("undo")
        parent.send("restored")
        parent.recv()
        while True:
            ids = [str(tab.id) for tab in desk.coach.browsers.current().look().tabs]
            desk.records.consent.set("all", Level.PREVIEW)
            card = desk.propose(
                GroupTabs(tabs=ids[1:3], name="Later", collapsed=True),
                BookmarkTabs(tabs=ids[3:4], name="Kept"),
                CloseTabs(tabs=ids[3:4], why="bookmarked"),
                CloseTabs(tabs=ids[4:5], why="duplicate"),
            )
            desk.press("undo", desk.press("accept", card))


if __name__ == "__main__":
    scoreboard = Scoreboard("Focus: actions")
    measure(scoreboard, arguments(__doc__).parse_args())
    scoreboard.finish()
