"""A quote is of the file as it is now, or says that it is not."""

import io
import os
import shutil
from datetime import UTC, datetime

import pytest

from cortex import Memory
from cortex.memory.lock import LOCK
from cortex.memory.tape import write_lock

OLD, NEW = "The rent is 900 euros.", "The rent is 950 euros."


def quoted(memory, **options):
    return [(hit.text, hit.file_state) for hit in memory.search("rent", **options)]


@pytest.fixture(params=["stamped", "written just now"])
def file(request, memory, write):
    file = write("flat/lease.md", OLD)
    if request.param == "stamped":
        os.utime(file, (1e9, 1e9))
    memory.add(file.parent, scope="home")
    return file


@pytest.mark.parametrize("scopes", [None, ["home"]])
def test_an_edit_is_taken_in_and_a_deletion_is_told(memory, file, write, scopes):
    reader, then, root = memory.within(scopes) if scopes else memory, datetime.now(UTC), memory.status().root
    file.touch()
    assert quoted(reader) == [(OLD, None)]
    file.write_text(NEW)
    write("flat/other.md", "Another rent.")
    assert (quoted(reader, as_of=then), memory.status().root) == ([(OLD, None)], root)
    assert quoted(reader) == [(NEW, None)]
    assert (memory.status().scopes, reader.search("rent")[0].source) == ({"home": 1}, "flat/lease.md")
    file.unlink()
    assert (quoted(reader), reader.show("flat/lease.md:1").file_state) == ([(NEW, "deleted")], "deleted")


def test_an_answer_and_its_certificate_come_from_the_edited_file(memory, file):
    file.write_text(NEW)
    answer = memory.ask("What is the rent?")
    assert (answer.text, answer.certificate["tape"]["root"]) == ("950 euros", memory.status().root)


def test_a_change_that_cannot_be_written_is_told(memory, file, monkeypatch):
    monkeypatch.setattr(LOCK.freshness, "wait_seconds", 0.01)
    file.write_text(NEW)
    with write_lock(memory.folder / "tape", 0):
        assert quoted(memory) == [(OLD, "changed")]


@pytest.mark.parametrize("scopes", [None, ["home"]])
def test_a_backup_takes_in_nothing_until_it_is_restored(memory, file, tmp_path, scopes):
    memory.backup(tmp_path / "backup")
    memory.close()
    file.write_text(NEW)
    with Memory(tmp_path / "backup", scopes=scopes) as backup:
        assert quoted(backup) == [(OLD, "changed")]
    shutil.rmtree(memory.folder)
    with Memory((tmp_path / "backup").rename(memory.folder), scopes=scopes) as restored:
        assert quoted(restored) == [(NEW, None)]


def test_a_read_takes_in_nothing_that_add_would_not(memory, file, write, tmp_path):
    memory.export(export := io.BytesIO())
    file.write_text(NEW)
    with Memory.import_from(io.BytesIO(export.getvalue()), tmp_path / "imported") as imported:
        assert quoted(imported) == [(OLD, None)]
    file.unlink()
    file.symlink_to(write("private.md", "A secret rent."))
    assert quoted(memory) == [(OLD, "deleted")]


def test_a_read_brings_no_erased_text_back(memory, write):
    memory.add(file := write("lease.md", f"{OLD} The door opens with marmalade."))
    memory.forget(containing="marmalade")
    file.write_text(f"{NEW} The door opens with marmalade.")
    assert quoted(memory) == [(NEW, None)]
    memory.allow()
    assert quoted(memory) == [(NEW, None)]
