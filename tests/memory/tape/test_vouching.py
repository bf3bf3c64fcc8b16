"""A sound memory is never called damaged, whatever another process does to it meanwhile."""

from contextlib import nullcontext

import pytest

from cortex import Memory
from cortex.memory.repair import mend
from cortex.memory.search import checksums
from cortex.memory.tape import View
from cortex.memory.tape import read_checks as vouching


@pytest.fixture
def memory(tmp_path):
    with Memory(tmp_path / "memory") as memory:
        memory.add_bytes(b"The locker is free.", "a.txt")
        memory.add_bytes(b"The boat is red.", "b.txt")
        yield memory


def meanwhile(monkeypatch, owner, name, event):
    """Let `event` happen just before the next call of a function."""
    function = getattr(owner, name)

    def late(*arguments, **options):
        monkeypatch.setattr(owner, name, function)
        event()
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, late)


def test_an_erasure_between_two_reads_is_no_damage(memory, monkeypatch):
    with Memory(memory.folder) as reader:
        view = View(reader._tape)
        meanwhile(monkeypatch, vouching, "checked_entry", lambda: memory.forget("a.txt"))
        assert view.version(1).source != "a.txt"


def test_an_index_that_is_being_deleted_is_no_damage(memory, monkeypatch):
    monkeypatch.setattr("cortex.progress.note", (notes := []).append)
    next(memory._index.folder.glob("*.idx")).unlink()
    with Memory(memory.folder) as reader:
        assert [hit.source for hit in reader.search("locker")] == ["a.txt"]
    assert notes == []


def test_the_audit_mends_a_missing_file_only_if_it_stays_missing(memory):
    file = next(memory._index.folder.glob("*.idx"))
    aside = file.rename(file.with_suffix(".aside"))
    assert not list(mend(memory._index, None, lambda: nullcontext(aside.rename(file)), None))
    file.unlink()
    assert memory.audit().rebuilt == ["search index"]
    assert checksums.is_sound(file.parent, (file.parent / "meta.json").read_bytes(), thorough=True)
