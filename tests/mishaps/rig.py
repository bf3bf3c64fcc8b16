"""What all the mishaps share: child processes, a small library, and a look at all that a memory serves."""

import os
import pickle
import random
import select
import shutil
import signal
import time
import traceback
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from cortex import Memory, progress, verify
from cortex.errors import CortexError
from cortex.memory import plain

PATIENCE = 600  # seconds, after which a child counts as hung
SUBJECTS = {
    "garden": "tomato basil compost seedling soil weeds harvest greenhouse roses fertilizer",
    "sailing": "mast anchor harbour tide rudder keel yacht mooring compass regatta",
    "banking": "mortgage interest loan deposit credit savings lender payment bond currency",
}


class Failure(Exception):
    """Cortex did not keep a promise."""


def require(condition, otherwise):
    if not condition:
        raise Failure(otherwise)


@dataclass
class Tally:
    outcomes: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)

    @contextmanager
    def trial(self, name):
        try:
            yield
        except Failure as failure:
            self.outcomes["failed"] += 1
            self.failures.append(f"{name}: {failure}")


class Child:
    """Work in a fork of this process, which has paid for the imports. It is given a function to report with."""

    def __init__(self, work):
        reading, writing = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                _serve(work, os.fdopen(writing, "wb", buffering=0))
            finally:
                os._exit(0)
        os.close(writing)
        self._pipe = os.fdopen(reading, "rb", buffering=0)
        self.reports = []

    def kill(self):
        """Whether it was still at work."""
        os.kill(self.pid, signal.SIGKILL)
        return self._ending() is None

    def result(self):
        ending = self._ending()
        require(ending, "the process crashed or hung")
        require(ending[0] == "returned", ending[1])
        return ending[1]

    def _ending(self):
        ending = None
        with self._pipe, suppress(EOFError, pickle.UnpicklingError):
            while not ending and select.select([self._pipe], [], [], PATIENCE)[0]:
                kind, value = message = pickle.load(_Whole(self._pipe))
                if kind == "report":
                    self.reports.append(value)
                else:
                    ending = message
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        return ending


class _Whole:
    """A pipe gives what it has, and pickle needs all that it asks for."""

    def __init__(self, pipe):
        self._pipe, self.readline = pipe, pipe.readline

    def read(self, count):
        content = b""
        while len(content) < count and (more := self._pipe.read(count - len(content))):
            content += more
        return content


def _serve(work, pipe):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Rust prints its panics
    try:
        with progress.watched_by(Notes()):
            ending = "returned", work(lambda value: pipe.write(pickle.dumps(("report", value))))
    except Failure as failure:
        ending = "raised", str(failure)
    except BaseException as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        ending = "raised", f"{type(error).__name__} in {place.name}: {error}"[:300]
    pipe.write(pickle.dumps(ending))


def apart(work, *arguments):
    """The result of a next run, which shares no open file or checked state with any before it."""
    return Child(lambda report: work(*arguments)).result()


class Notes(list):
    def task(self, description, total, unit):
        return nullcontext(lambda amount: None)

    note = list.append


def essay(name, paragraphs=3, draft=0):
    """Dated paragraphs on one subject. Its `codeword` is in no other text."""
    chance = random.Random(f"{name} {draft}")
    words = SUBJECTS[chance.choice(sorted(SUBJECTS))].split()
    parts = []
    for number in range(paragraphs):
        filler = " ".join("The {} and the {} need a {}.".format(*chance.sample(words, 3)) for _ in range(12))
        fact = f"The {words[number % 10]} budget is {chance.randrange(100, 999)} euros."
        parts.append(f"## 2025-{chance.randrange(1, 13):02}-{chance.randrange(1, 29):02}\n\n{fact} {filler}")
    return "\n\n".join(parts) + f" The codeword is {codeword(name, draft)}.\n"


def codeword(name, draft=0):
    return "".join(random.Random(f"word {name} {draft}").choices("bcdfghjklmnpqrtvwxz", k=12))


class Library:
    """Files, and a consolidated memory of them that has an edit, a retired file, rows, a note and a certificate."""

    def __init__(self, folder, essays=12):
        self.folder, self.memory = folder, folder / "pristine"
        self.names = [f"essay{number}.md" for number in range(essays)]
        self.texts = {}
        """Every text that each source has ever had."""
        self.served = {self.write(name, essay(name)): codeword(name) for name in self.names}
        self.rows = self.write("rows.csv", "id;text\n" + "".join(f"k{n};Locker {n} is free.\n" for n in range(9)))
        self.before_edits = self._add()
        self.served[self.write(self.names[0], essay(self.names[0], draft=1))] = codeword(self.names[0], 1)
        (folder / "files" / self.names[1]).unlink()
        del self.served[f"files/{self.names[1]}"]
        self.certificate = self._finish()

    def write(self, name, text, into="files"):
        (self.folder / into).mkdir(parents=True, exist_ok=True)
        (self.folder / into / name).write_text(text, encoding="utf-16" if name.endswith(".csv") else "utf-8")
        self.texts.setdefault(f"{into}/{name}", []).append(text)
        return f"{into}/{name}"

    def copy(self, to=None):
        to = to or self.folder / "trial"
        shutil.rmtree(to, ignore_errors=True)
        return shutil.copytree(self.memory, to)

    def _add(self):
        with Memory(self.memory) as memory:
            memory.add(self.folder / "files")
        return datetime.now(UTC)

    def _finish(self):
        with Memory(self.memory) as memory:
            memory.add(self.folder / "files")
            memory.consolidate()
            memory.connections()
            return certificate_of(memory, codeword(self.names[2]))

    def require_whole(self, memory, served=None):
        """The tape is sound and goes on from the certificate's, and each file is given back and found."""
        audit = memory.audit()
        require(audit.ok, f"the audit finds {audit.damaged[:1]}")
        try:
            verify.verify(self.certificate, audit.root, None, memory.consistency_proof(self.certificate))
            for source, word in (self.served if served is None else served).items():
                require(memory.original(source) == (self.folder / source).read_bytes(), f"{source} has changed")
                require(source in sources_of(memory, word), f"{source} is not found")
        except (CortexError, verify.Invalid) as error:
            raise Failure(f"something acknowledged is lost: {error}") from None


def sources_of(memory, word):
    return [hit.source for hit in memory.search(word) if word in hit.text]


def certificate_of(memory, word):
    """Made with no model."""
    from cortex.memory.fences import ClosedClaim, certify
    from cortex.memory.ingest import Span

    def issue(corpus):
        spans = [Span(each, each.start, each.end).stripped() for each in corpus.bm25({word: 1}, 1)]
        claims = [ClosedClaim(word, "verbatim", spans)]
        if not spans:
            raise CortexError(f"Nothing was found, and this was not read: {corpus.unseen()}")
        return certify(corpus.view, "What is the codeword?", claims, None, {"unseen": []})

    return memory._read(issue, None)


def as_data(result):
    if isinstance(result, list):
        return list(map(as_data, result))
    return plain(result) if hasattr(result, "__dataclass_fields__") else result


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
