import sys
from contextlib import suppress
from pathlib import Path

import pytest

from cortex import Memory
from cortex.memory.erasure import sweeping
from cortex.memory.search import mapped_files


def in_use(path):
    held = [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            held.append(str(descriptor.readlink()))
    return {file for file in held if Path(file).is_relative_to(path)}


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_nothing_is_open_or_mapped_when_it_is_deleted_as_windows_demands(memory, monkeypatch):
    memory.remember("The PIN is 4711.", scope="hr")
    memory.remember("A physician prescribed antibiotics.", scope="hr")
    monkeypatch.setattr(mapped_files, "_BLOCKS_DELETION", True)
    held, remove = set(), sweeping._remove
    monkeypatch.setattr(sweeping, "_remove", lambda path: held.update(in_use(path)) or remove(path))
    with Memory(memory.folder, scopes=["hr"]) as scoped:
        for reader in (memory, scoped):
            reader.map(), reader.timeline(), reader.search("doctor medicine"), reader.ask("What is the PIN?")
        assert in_use(memory.folder / "index")
        memory.forget(containing="4711")
        assert not held and "physician" in scoped.search("doctor medicine")[0].text
    memory.map()
    memory.close()
    assert not in_use(memory.folder)
