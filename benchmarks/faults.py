"""Kills, full disks, racing writers, flipped bytes and broken downloads, and whether the memory keeps its promises."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import Scoreboard, arguments

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from mishaps import controls, flips, fuzz, jobs, models, rig, stops

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
Trials = Iterator[tuple[str, rig.Tally]]


def kills(job: type[jobs.Job], count: int, library: rig.Library, share: Callable[[int], int]) -> Trials:
    yield f"Killed in {job.__name__.lower()}", stops.kill(job(library), share(count))


def disks(library: rig.Library, share: Callable[[int], int]) -> Trials:
    with stops.small_disk(library.folder / "disk") as disk:
        mishap = "A full disk" if disk else "A limit on file size (no tmpfs could be mounted)"
        for job in (jobs.Add, jobs.Consolidate, jobs.Forget, jobs.Export):
            yield f"{mishap} in {job.__name__.lower()}", stops.starve(job(library), share(10), disk)


def writers(library: rig.Library, share: Callable[[int], int]) -> Trials:
    yield "Two writers and a reader", stops.race(library, share(10))


def tape(library: rig.Library, share: Callable[[int], int]) -> Trials:
    yield "A flipped byte in the tape", flips.run(library, "the tape", share(100))


def indexes(library: rig.Library, share: Callable[[int], int]) -> Trials:
    for store in list(flips.STORES)[1:]:
        yield f"A flipped byte in {store}", flips.run(library, store, share(30))


def downloads(library: rig.Library, share: Callable[[int], int]) -> Trials:
    yield "A broken download", models.interrupt(library.folder / "hub", max(3, share(12)))


def caches(library: rig.Library, share: Callable[[int], int]) -> Trials:
    yield "No network, a warm cache", models.unplug(partial(models.answer, library))
    answer = partial(models.answer, library)
    yield "A flipped byte in packed weights", models.flip_cached(answer, models.packs, share(4))
    resume = partial(models.resume_cartridge, cartridges := library.folder / "cartridges", MODEL)
    yield "A flipped byte in a cartridge", models.flip_cached(resume, cartridges.iterdir, share(4))


def parsers(library: rig.Library, share: Callable[[int], int]) -> Trials:
    for name, parser in fuzz.PARSERS.items():
        yield f"Garbled {name}", fuzz.run(library.folder / "fuzz", parser, share(3000))
    yield "Input beyond a limit", fuzz.beyond_limits(library.folder / "fuzz")


def main() -> None:
    killed = {"add": (jobs.Add, 80), "consolidate": (jobs.Consolidate, 60), "forget": (jobs.Forget, 60)}
    parts = {name: partial(kills, *plan) for name, plan in killed.items()}
    parts |= {part.__name__: part for part in (disks, writers, tape, indexes, downloads, caches, parsers)}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*parts, "controls"], default=[*parts, "controls"])
    given, board = parser.parse_args(), Scoreboard("Faults: trials in which a promise was broken")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CORTEX_HOME"] = folder  # its packed models will be damaged
        library = flips.warm_library(Path(folder, "library"))
        for part in filter(None, map(parts.get, given.only)):
            for name, tally in part(library, lambda count: max(1, count // 15) if given.quick else count):
                outcomes = ", ".join(f"{count} {outcome}" for outcome, count in tally.outcomes.most_common())
                print(f"{name}: {outcomes}", *tally.failures, sep="\n  ", file=sys.stderr)
                board.add(f"{name} ({outcomes})", len(tally.failures), at_most=0)
        if "controls" in given.only:
            missed = [name for name, tally in controls.sabotaged(library, jobs.Add(library)) if not tally.failures]
            board.add(f"Sabotage that the checks did not notice {missed or ''}", len(missed), at_most=0)
    board.finish()


if __name__ == "__main__":
    main()
