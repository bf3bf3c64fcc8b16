"""Sabotage that each check must notice. A check that cannot fail would prove nothing."""

import shutil
import socket
import sys
from functools import partial

from cortex.inference import hub
from cortex.memory.tape import database

from . import flips, fuzz, jobs, models, rig, stops


def sabotaged(library, add):
    """Yields each sabotage's name and tally, which must hold a failure."""

    def roll_back(folder):
        shutil.rmtree(folder)
        library.copy(folder)

    def lose_tape(folder):
        shutil.rmtree(folder / "tape")

    yield "a tape lost in a kill", stops.kill(add, 1, meddle=lose_tape)
    yield "a tape lost on a full disk", stops.starve(add, 1, meddle=lose_tape)
    yield "a writer's work undone", stops.race(library, 1, notes=1, meddle=roll_back)
    yield "an acknowledged add undone", _falsely_acknowledged(add, "new0")
    yield "an erasure undone", _falsely_acknowledged(jobs.Forget(library), f"files/{library.names[3]}")
    yield "a page not checked", flips.run(library, "the tape", 1, prepare=_trust_pages, damage=_rename)
    yield "a download not checked", models.interrupt(library.folder / "trusted", 1, _trust_downloads)
    yield "a look at the network", models.unplug(partial(socket.gethostbyname, "127.0.0.1"))
    yield "a parser that crashes", fuzz.run(library.folder, lambda chance, folder: int("x"), 1)
    if sys.platform == "linux":
        yield "a parser that blows up", fuzz.run(library.folder, lambda chance, folder: bytes(1 << 30), 1)
    (cached := library.folder / "cached").write_bytes(b"Nothing checks this.")
    yield "a cache not checked", models.flip_cached(cached.read_bytes, lambda: [cached], 1)


def _falsely_acknowledged(job, what):
    tally = rig.Tally()
    with tally.trial(what):
        rig.apart(job.recover, job.copy(), [what])
    return tally


def _rename(file, chance):
    file.write_bytes(file.read_bytes().replace(b'"source":"files/essay4', b'"source":"files/essay5'))


def _trust_pages():
    connect = database.connect
    database.connect = lambda file, verified: connect(file, verified=False)


def _trust_downloads():
    hub._is_as_published = lambda path: True
