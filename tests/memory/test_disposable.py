import os
import subprocess
import sys
from pathlib import Path

import pytest

from cortex.memory import cached_memories, disposable_memory
from cortex.memory.lock import LOCK


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CORTEX_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "cache" / "memories"


@pytest.fixture
def notes(write):
    write("notes/b.md", "The gate is green.")
    return write("notes/a.md", "The rent is 900 euros.").parent


def use(folder, meanwhile=lambda: None):
    with disposable_memory(folder) as memory:
        added = memory.add(folder)
        meanwhile()
        assert memory.search("rent")
    return added


def test_nothing_is_kept_of_a_small_input_even_after_a_kill(cache, notes):
    use(notes, meanwhile=lambda: use(notes))
    assert not any(cache.iterdir())
    script = "import os, sys, cortex.memory as m; m.disposable_memory(sys.argv[1]).add(sys.argv[1]); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, notes], check=True)
    assert any(cache.iterdir())
    assert cached_memories() == list(cache.iterdir()) == []


@pytest.mark.parametrize("end", ["deleted", "edited", "edited in use", "old"])
def test_a_large_input_is_kept_only_while_it_is_current(cache, notes, monkeypatch, end):
    monkeypatch.setattr(LOCK.disposable, "slow_seconds", 0)
    monkeypatch.setattr(LOCK.disposable, "least_bytes", 0)
    assert (use(notes).added, use(notes).unchanged) == (2, 2)
    [kept] = cached_memories()
    assert kept.paths == [str(notes)]
    {
        "deleted": (notes / "b.md").unlink,
        "edited": lambda: (notes / "b.md").write_text("Gone."),
        "edited in use": lambda: use(notes, lambda: (notes / "a.md").write_text("No rent.")),
        "old": lambda: os.utime(Path(kept.folder, "sources.jsonl"), (1e9, 1e9)),
    }[end]()
    assert cached_memories() == list(cache.iterdir()) == []
