"""Writes that are killed, that run out of disk, and that meet another writer."""

import random
import re
import resource
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import partial

from cortex import Memory
from cortex.errors import CortexError

from .rig import Child, Tally, apart, codeword, essay, require, sources_of

_NAMES_THE_DISK = re.compile(r"(?i)no space|disk|too large")


def kill(job, kills, seed=0, meddle=lambda folder: None):
    """SIGKILL at an even chance of any moment. A job that had finished by then does not count."""
    tally, chance = Tally(), random.Random(seed)
    seconds = job.seconds
    while tally.outcomes.total() < kills:
        child = Child(partial(job.run, folder := job.copy()))
        time.sleep(delay := chance.uniform(0, seconds))
        if not child.kill():
            seconds *= 0.9
            continue
        seconds *= 1.01  # so one in ten comes too late, and the job's end is reached however the machine's load changes
        meddle(folder)
        with tally.trial(f"killed after {delay:.3f} s"):
            apart(job.recover, folder, child.reports)
            tally.outcomes["recovered"] += 1
    return tally


def starve(job, trials, disk=None, seed=0, meddle=lambda folder: None):
    """Leave too little room: on a real `disk`, or else by a limit on a file's size. Enough room does not count."""
    tally, chance, most = Tally(), random.Random(seed), 600_000 if disk else 200_000
    while tally.outcomes.total() < trials:
        folder, room = job.copy(disk), chance.randrange(most)
        with tally.trial(f"{room:,} bytes of room"):
            with _filled(disk, room):
                child = Child(partial(_starved, job, folder, None if disk else room))
                error = child.result()
            require(not error or _NAMES_THE_DISK.search(error), f"the error does not name the disk: {error}")
            meddle(folder)
            apart(job.recover, folder, child.reports)
            most = most if error else max(room, 1)
            require(most > 1, "it never ran out of room")
            tally.outcomes.update(["recovered"] if error else [])
    return tally


def _starved(job, folder, limit, acknowledge):
    if limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    try:
        job.run(folder, acknowledge)
    except (CortexError, OSError) as error:  # the command line prints both as one line
        return str(error)
    return None


@contextmanager
def _filled(disk, room):
    if disk:
        (disk / "ballast").write_bytes(bytes(max(shutil.disk_usage(disk).free - room, 0)))
    try:
        yield
    finally:
        if disk:
            (disk / "ballast").unlink()


@contextmanager
def small_disk(folder):
    """A file system of 16 MB in `folder`, or None where mounting one is not permitted."""
    folder.mkdir()
    mount = shutil.which("mount") and ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    if not mount or subprocess.run(mount, capture_output=True).returncode:
        yield None
        return
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def race(library, trials, notes=6, meddle=lambda folder: None):
    """Two writers add and consolidate while a reader searches. Every other time, one writer is killed."""
    tally, chance = Tally(), random.Random(0)
    for number in range(trials):
        folder = library.copy()
        first, second = (Child(partial(_write, folder, name, notes)) for name in ("first", "second"))
        reader = Child(partial(_read, library, folder, 2 * notes))
        with tally.trial(f"race {number}"):
            try:
                time.sleep(chance.uniform(0, 0.03 * notes) * (number % 2))
                first.kill() if number % 2 else first.result()
            finally:
                second.result(), reader.result()
            meddle(folder)
            apart(_require_all, library, folder, first.reports + second.reports)
            tally.outcomes["recovered"] += 1
    return tally


def _write(folder, writer, notes, acknowledge):
    with Memory(folder) as memory:
        for name in (f"{writer}{number}.md" for number in range(notes)):
            memory.add_bytes(essay(name).encode(), name)
            acknowledge(name)
            require(sources_of(memory, codeword(name)) == [name], f"{name} is not found by its writer")
            if name == f"{writer}{notes // 2}.md":
                memory.consolidate()


def _read(library, folder, rounds, report):
    with Memory(folder) as memory:
        for source, word in (list(library.served.items()) * rounds)[:rounds]:
            require(sources_of(memory, word) == [source], f"a reader does not find {source}")


def _require_all(library, folder, names):
    with Memory(folder) as memory:
        library.require_whole(memory)
        for name in names:
            require(sources_of(memory, codeword(name)) == [name], f"{name} is lost")
        passages = len(memory.search("budget", 1000))
        require(memory.consolidate().passages >= passages, "the map lacks passages")
