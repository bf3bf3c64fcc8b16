"""A seeded handful of each mishap, as JSON. It forks, so it needs a process with none of the other tests' threads."""

import json
import sys
from functools import partial
from pathlib import Path

from . import controls, flips, fuzz, jobs, models, stops


def tallies(library, add):
    for job in (add, jobs.Consolidate(library), jobs.Forget(library)):
        yield f"{type(job).__name__} killed", stops.kill(job, 2)
        yield f"{type(job).__name__} out of room", stops.starve(job, 1)
    yield "Export out of room", stops.starve(jobs.Export(library), 1)
    yield "two writers", stops.race(library, 1, notes=2)
    for store in flips.STORES:
        yield store, flips.run(library, store, 3 if store == "the tape" else 1)
    for name, parser in fuzz.PARSERS.items():
        yield name, fuzz.run(library.folder / "fuzz", parser, 60)
    yield "limits", fuzz.beyond_limits(library.folder / "fuzz")
    yield "downloads", models.interrupt(library.folder / "hub", 3)
    yield "no network", models.unplug(partial(flips.look, library, library.memory))


if __name__ == "__main__":
    library = flips.warm_library(Path(sys.argv[1]))
    add = jobs.Add(library)
    found = {"mishaps": tallies(library, add), "sabotage": controls.sabotaged(library, add)}
    print(json.dumps({kind: {name: vars(tally) for name, tally in each} for kind, each in found.items()}))
