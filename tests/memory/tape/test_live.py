"""A backup is put in the place of a memory that is open."""

import shutil
import sys

import pytest

from cortex import Memory
from cortex.errors import StorageError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody move an open file")


def move_folder(backup, folder):
    folder.rename(folder.with_name("aside"))
    backup.rename(folder)


def move_tape_folder(backup, folder):
    shutil.rmtree(folder / "tape")
    (backup / "tape").rename(folder / "tape")


def move_file(backup, folder):
    (backup / "tape" / "tape.sqlite3").replace(folder / "tape" / "tape.sqlite3")


def copy_over(backup, folder):
    shutil.copytree(backup, folder, dirs_exist_ok=True)


@pytest.mark.parametrize("scopes", [None, ["home"]])
@pytest.mark.parametrize("swap", [move_folder, move_tape_folder, move_file, copy_over])
def test_reads_writes_and_erasure_all_go_to_the_backup(memory, tmp_path, swap, scopes):
    caller = memory.within(scopes) if scopes else memory

    def found():
        return sorted(hit.text for hit in caller.search("code"))

    memory.remember("The gate code is 4711.", scope="home")
    memory.backup(tmp_path / "backup")
    with Memory(tmp_path / "backup") as backup:  # so that it is of the same size, and differs
        backup.remember("The shed code is 2222.", scope="home")
    memory.remember("The safe code is 1111.", scope="home")
    assert len(found()) == 2
    swap(tmp_path / "backup", memory.folder)
    assert found() == ["The gate code is 4711.", "The shed code is 2222."]
    caller.remember("The bike code is 3333.", scope="home")
    with Memory(memory.folder) as other:
        other.forget(containing="4711")
    assert found() == ["The bike code is 3333.", "The shed code is 2222."]
    assert memory.audit().ok


def test_nothing_is_written_while_the_memory_is_away(memory):
    memory.remember("The gate code is 4711.")
    aside = memory.folder.rename(memory.folder.with_name("aside"))
    for call in (memory.remember, memory.search):
        with pytest.raises(StorageError, match="moved or deleted"):
            call("code")
    assert not memory.folder.exists()
    aside.rename(memory.folder)
    assert memory.search("code")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a folder in RAM")
def test_an_encrypted_memory_that_was_replaced_must_be_unlocked_again(tmp_path):
    with Memory(tmp_path / "memory", passphrase="sesame") as memory:
        memory.remember("The gate code is 4711.")
        memory.backup(tmp_path / "backup")
        move_folder(tmp_path / "backup", memory.folder)
        for call in (memory.remember, memory.search):
            with pytest.raises(StorageError, match="has been replaced"):
                call("code")
