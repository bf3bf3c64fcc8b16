"""Mishaps of a model's files: a broken download, no network, and a flipped byte in what is cached."""

import hashlib
import random
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

from cortex import Memory
from cortex.errors import ModelError
from cortex.folders import user_folder
from cortex.inference.hub import ModelFiles

from .flips import flip
from .rig import Child, Tally, apart, as_data, require

WEIGHTS = random.Random(0).randbytes(300_000)
BREAKS = ("garbles", "hangs up", "stalls")


class _Hub(BaseHTTPRequestHandler):
    """Serves /owner/MISHAP-BYTE/... with that mishap at that byte, until the file `mended` exists."""

    def do_HEAD(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(WEIGHTS).hexdigest())
        self.send_header("Content-Length", str(len(WEIGHTS) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(WEIGHTS) - 1}/{len(WEIGHTS)}")
        self.end_headers()
        return start

    def do_GET(self):
        start, content = self.do_HEAD(), WEIGHTS
        mishap, at = map(int, self.path.split("/")[2].split("-"))
        if not (self.server.folder / "mended").exists():
            content = content[:at] + (bytes([content[at] ^ 1]) + content[at + 1 :]) * (BREAKS[mishap] == "garbles")
        self.wfile.write(content[start:])
        if BREAKS[mishap] == "stalls" and content != WEIGHTS:
            (self.server.folder / "stalled").touch()
            with suppress(OSError):
                self.rfile.read(1)  # until the client is killed

    def log_message(self, *arguments):
        pass


@contextmanager
def _hub(folder):
    with HTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.folder = folder
        child = Child(lambda report: server.serve_forever())
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            child.kill()


def interrupt(folder, trials, prepare=lambda: None):
    """The hub hangs up, sends a wrong byte, or stalls until we are killed. A second download must then be whole."""
    import huggingface_hub.file_download  # noqa: F401

    tally, chance = Tally(), random.Random(0)
    folder.mkdir()
    with _hub(folder) as endpoint:
        for number in range(trials):
            mishap, at = number % len(BREAKS), chance.randrange(len(WEIGHTS))
            download = partial(_download, endpoint, folder, f"owner/{mishap}-{at}", prepare)
            for mark in ("mended", "stalled"):
                (folder / mark).unlink(missing_ok=True)
            with tally.trial(f"the hub {BREAKS[mishap]} at byte {at:,}"):
                child, deadline = Child(download), time.monotonic() + 30
                if BREAKS[mishap] == "stalls":
                    while not (folder / "stalled").exists() and time.monotonic() < deadline:
                        time.sleep(0.01)
                    require(child.kill(), "the download ended though the hub had stalled")
                else:
                    require("run the command again" in child.result(), "a broken download was taken for whole")
                (folder / "mended").touch()
                require(Child(download).result() == "whole", "the next download is not whole")
                tally.outcomes["recovered"] += 1
    return tally


def _download(endpoint, folder, model, prepare, report):
    from huggingface_hub import constants

    prepare()
    constants.ENDPOINT, constants.HF_HUB_CACHE = endpoint, str(folder)
    constants.HUGGINGFACE_CO_URL_TEMPLATE = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    constants.HF_HUB_OFFLINE, constants.HF_HUB_DISABLE_IMPLICIT_TOKEN = False, True
    time.sleep = lambda seconds: None  # between retries
    try:
        [file] = ModelFiles(model).weights()
    except ModelError as error:
        return str(error)
    return "whole" if file.read_bytes() == WEIGHTS else "broken"


def answer(library):
    with Memory(library.memory) as memory:
        hits = memory.search("the budget for the harbour", 20, rerank=True)
        answered = memory.ask("Which locker is free?")
        return as_data(hits), answered.text, as_data(answered.claims)


def unplug(work):
    """Once `work` has warmed the cache, it must do the same with no network, and never even try it."""
    tally, warm = Tally(), apart(work)
    with tally.trial("no network"):
        require(apart(_unplugged, work) == warm, "the result differs")
        tally.outcomes["unharmed"] += 1
    return tally


def _unplugged(work):
    tries = []

    def refuse(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
            tries.append(event)
            raise OSError("Network is unreachable")

    sys.addaudithook(refuse)
    with suppress(ModelError, OSError):
        result = work()
        if not tries:
            return result
    return require(False, f"it tried the network {len(tries)} times")


def flip_cached(work, files, trials):
    """`work` caches `files`. With a byte of one flipped, it must give just the same."""
    tally, sound = Tally(), apart(work)
    for number in range(trials):
        chance = random.Random(number)
        file = chance.choice(sorted(each for each in files() if each.stat().st_size))
        at, flipped = flip(file, chance), _digest(file)
        with tally.trial(f"{file.name} at {at}"):
            require(apart(work) == sound, "the result differs")
            tally.outcomes["harmless" if _digest(file) == flipped else "rebuilt"] += 1
    return tally


def packs():
    return (user_folder("cache") / "packs").glob("*.pack")


def resume_cartridge(folder, model):
    """What a model predicts after an opening that it keeps as a cartridge."""
    from cortex.inference import load_decoder
    from cortex.memory.answer.llm.cartridges import Cartridges
    from cortex.settings import TurboQuantSettings

    decoder, opening = load_decoder(model), list(range(100, 400))
    for _ in range(3):  # it is marked, saved and loaded
        sequence, reused = Cartridges(folder, decoder, TurboQuantSettings(), 10**9).resume(opening, None)
        if reused:
            return sequence.append([5]).logits.tobytes()
    return require(False, "the cartridge is never used")


def _digest(file):
    with suppress(FileNotFoundError), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
    return None
