import sys
import tempfile
from pathlib import Path

import pytest

from cortex import Memory
from cortex.memory.lock import LOCK

if sys.platform != "linux":
    collect_ignore_glob = ["test_*.py"]  # elsewhere there is no folder in RAM until the user makes one


@pytest.fixture(autouse=True)
def ram(monkeypatch):
    """Each test has a folder in RAM of its own, and a passphrase that is quick to stretch."""
    monkeypatch.setattr(LOCK.vault, "kdf_kibibytes", 64)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        monkeypatch.setenv("CORTEX_MEMORY__RAM_FOLDER", folder)
        yield Path(folder)


@pytest.fixture
def ledger(write):
    return write("docs/quetzalcoatl.md", "# Ledger\n\nOn 3 May 2021, Zanzibar Holdings moved its office to Porto.\n")


@pytest.fixture
def folder(tmp_path, ledger):
    """An encrypted memory, closed. Its passphrase is "sesame"."""
    with Memory(tmp_path / "memory", passphrase="sesame") as memory:
        memory.add(ledger)
    return memory.folder


@pytest.fixture
def readable():
    """The files under a folder that hold the ledger's words or name, or that look like anything but noise."""

    def is_noise(file):
        content = file.read_bytes()
        if any(word in content.lower() for word in (b"zanzibar", b"quetzalcoatl")):
            return False
        if file.name.endswith(("key.jsonl", "-shm")) or (file.name, len(content)) == ("tape.sqlite3", 512):
            return True
        return content.count(0) <= 24 + len(content) // 64 and b'": ' not in content[:40]

    return lambda folder: sorted(file.name for file in folder.rglob("*") if file.is_file() and not is_noise(file))
