"""Real servers on loopback ports, over a few made-up notes."""

import time
from contextlib import ExitStack, contextmanager

import httpx2
import pytest

from cortex import Memory
from cortex.server import Server
from cortex.settings import load_settings

SETTINGS = {
    "server.port": 0,
    "server.token": "the-tests-own-token",
    "adaptive_engine.model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "adaptive_engine.max_tokens": 40,
}
NOTES = {
    "2026-02-02 stand-up.md": "# Stand-up\n\nThe gauge is set.\n\nThe launch of the ferry is on 20 February.\n",
    "2026-02-11 stand-up.md": "# Stand-up\n\nThe paint is wet.\n\nThe launch of the ferry moved to 3 March.\n",
    "boatyard.md": "Skerry Boatyard builds the ferry. Its hull is made of larch.\n\nThe hull cost 48,000 euros.\n",
    "orchard.md": "The orchard has 120 pear trees. Its windbreak was planted from seed given by Skerry Boatyard.\n",
}


@contextmanager
def _serving(memory, watch=(), **changes):
    overrides = SETTINGS | {name.replace("__", "."): value for name, value in changes.items()}
    with Server(memory, load_settings(overrides=overrides), watch) as server:
        headers = {"Authorization": f"Bearer {server.token}"}
        with httpx2.Client(base_url=server.url, headers=headers, timeout=600, trust_env=False) as server.client:
            server.memory = memory
            yield server


@pytest.fixture(scope="session")
def serving():
    """Serves any memory, for the length of a `with` block."""
    return _serving


@pytest.fixture(scope="session")
def notes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / "notes"
    folder.mkdir()
    for name, text in NOTES.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory, notes):
    """Serves the notes. The tests of one file share it."""
    with Memory(tmp_path_factory.mktemp("memory")) as memory:
        memory.add(notes)
        with _serving(memory) as serving:
            yield serving


@pytest.fixture
def serve(memory):
    """Starts a server of the test's own, on an empty memory. Settings are given as `server__max_queue=0`."""
    with ExitStack() as started:
        yield lambda **options: started.enter_context(_serving(memory, **options))


@pytest.fixture(scope="session")
def eventually():
    def wait_for(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return result

    return wait_for
