import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from contextlib import closing
from operator import methodcaller
from pathlib import Path

import pytest

from cortex import Memory
from cortex.errors import StorageError
from cortex.memory import decrypt, disposable_memory
from cortex.memory.lock import LOCK
from cortex.memory.tape import open_sqlite
from cortex.memory.tape.vault import cipher, mirror
from cortex.memory.tape.vault.keys import Key

HOLDER = """
import sys, cortex
memory = cortex.Memory(sys.argv[1], passphrase="sesame")
memory.remember("Zanzibar also trades in cloves.")
print("added", flush=True)
sys.stdin.read()
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def flip(file, at):
    content = bytearray(file.read_bytes())
    content[at] ^= 1
    file.write_bytes(content)


def test_nothing_readable_is_on_the_disk_while_open_or_after(folder, ram, readable):
    with Memory(folder, passphrase="sesame") as memory:
        memory.remember("Zanzibar Holdings moved its office to Lagos.", time="2022-06-01")
        assert memory.timeline("Zanzibar Holdings")
        assert readable(ram) and readable(folder) == []
        for file in (memory._storage.tape / "any.sqlite3", memory._storage.index / "any.sqlite3"):
            connection = open_sqlite(file)
            assert connection.execute("PRAGMA temp_store").fetchone() == (2,)
            connection.close()
    assert readable(folder) == [] and not list(ram.glob("*/*"))


def test_processes_share_the_indexes_and_a_killed_one_is_cleared_up_after(folder, ram, readable, monkeypatch):
    with subprocess.Popen([sys.executable, "-c", HOLDER, folder], stdin=-1, stdout=-1) as holder:
        assert holder.stdout.readline() == b"added\n"
        with monkeypatch.context() as patch, tempfile.TemporaryDirectory(dir=ram.parent) as other:
            patch.setenv("CORTEX_MEMORY__RAM_FOLDER", other)
            with pytest.raises(StorageError, match="another RAM folder"):
                Memory(folder, passphrase="sesame")
        with Memory(folder, passphrase="sesame") as memory:
            assert memory.search("cloves")
        assert len(list(ram.glob("*/*"))) == 1
        holder.kill()
    assert eventually(lambda: not list(ram.glob("*/*")))
    assert readable(folder) == []
    with Memory(folder, passphrase="sesame") as memory:
        assert len(memory.search("Zanzibar")) == 2 and memory.audit().ok


def test_a_room_that_nobody_holds_is_removed_by_the_next_opening(folder, ram):
    (left := ram / f"cortex-{os.geteuid()}" / "left" / "index").mkdir(parents=True)
    with Memory(folder, passphrase="sesame"):
        assert not left.parent.exists()


def test_a_memory_that_stays_open_is_sealed_from_time_to_time(folder, monkeypatch):
    monkeypatch.setattr(LOCK.vault, "seal_seconds", 0.01)
    before = (listing := folder / "index" / "sealed" / "files").read_bytes()
    with Memory(folder, passphrase="sesame") as memory:
        memory.remember("A later note.")
        assert eventually(lambda: listing.read_bytes() != before)


def test_reading_writes_nothing(folder):
    before = {file: file.stat().st_mtime_ns for file in (folder / "index" / "sealed").iterdir()}
    with Memory(folder, passphrase="sesame") as memory:
        assert memory.search("Zanzibar")
    assert {file: file.stat().st_mtime_ns for file in (folder / "index" / "sealed").iterdir()} == before


def test_the_sealed_copy_is_the_folder_as_it_stood_at_one_moment(tmp_path, write, monkeypatch):
    monkeypatch.setattr(LOCK.vault, "chunk_bytes", 100)
    sealed, column = mirror.Mirror(tmp_path / "memory", Key()), random.Random(0).randbytes(450)
    index = write("index/map/column", column).parents[1]
    sealed.save(index)
    first = set(sealed.folder.iterdir())
    write("index/map/column", column + b"more")
    sealed.save(index)
    assert len(set(sealed.folder.iterdir()) ^ first) == 2  # the last chunk, as it was and as it is
    write("index/map/column", b"half")
    with monkeypatch.context() as patch:
        patch.setattr(mirror, "write_whole", lambda file, content: write("index/map/manifest", "the other half"))
        sealed.save(index)
    sealed.restore(tmp_path / "restored")
    assert [file.read_bytes() for file in (tmp_path / "restored").glob("*/*")] == [column + b"more"]


@pytest.mark.parametrize("pick", [lambda files: max(files, key=os.path.getsize), min])
def test_a_flipped_byte_in_an_index_is_named_and_mended(folder, capsys, pick):
    flip(file := pick((folder / "index" / "sealed").iterdir()), 20)
    for is_first in (True, False):
        with Memory(folder, passphrase="sesame") as memory:
            assert memory.search("Zanzibar")
        assert (f"{file} is missing or damaged" in capsys.readouterr().err) == is_first


def test_a_flipped_byte_in_the_tape_is_named_and_never_served_and_the_rest_still_is(folder):
    with Memory(folder, passphrase="sesame") as memory:
        memory.add_bytes(b"<p>Short.<!--" + random.Random(0).randbytes(20_000).hex().encode(), "long.html")
        memory.remember("Zanzibar, after the damage.")
    pages = (file := folder / "tape" / "encrypted" / "tape.sqlite3").stat().st_size // 4096
    flip(file, pages * 4096 - 2000)  # the end of the stored original
    with Memory(folder, passphrase="sesame") as memory:
        with pytest.raises(StorageError, match="damaged"):
            memory.original("long.html")
        assert len(memory.search("Zanzibar")) == 2
        damaged = memory.audit().damaged
    assert [damage.source for damage in damaged if damage.entry is not None] == ["long.html"]
    assert any(f"failed for page {pages}" in damage.problem for damage in damaged)
    with pytest.raises(StorageError, match=f"stays as it was.*page {pages}"):
        decrypt(folder, passphrase="sesame")


@pytest.mark.parametrize("fetch", [list, methodcaller("fetchone"), methodcaller("fetchall")])
def test_a_bad_page_at_the_end_of_a_long_value_is_not_read_as_zeros(tmp_path, fetch):
    key, file = Key(), tmp_path / "any.sqlite3"
    with closing(cipher.connect(key, file)) as sql:
        sql.executescript("CREATE TABLE long AS SELECT randomblob(20000)")
    flip(file, -2000)
    with closing(cipher.connect(key, file)) as sql, pytest.raises(sqlite3.DatabaseError):
        fetch(sql.execute("SELECT * FROM long"))


def test_a_tape_that_cannot_be_opened_is_locked_again(folder, ram):
    flip(folder / "tape" / "encrypted" / "tape.sqlite3", 100)
    with pytest.raises(StorageError, match="damaged"):
        Memory(folder, passphrase="sesame")
    assert not list(ram.glob("*/*"))


def test_the_indexes_never_fall_back_on_a_disk(folder, monkeypatch):
    monkeypatch.setenv("CORTEX_MEMORY__RAM_FOLDER", str(Path(__file__).parent))
    with pytest.raises(StorageError, match="no folder in RAM"):
        Memory(folder, passphrase="sesame")


def test_a_room_that_others_can_open_is_refused(folder, ram):
    (ram / f"cortex-{os.geteuid()}").chmod(0o755)
    with pytest.raises(StorageError, match="only you can open"):
        Memory(folder, passphrase="sesame")


def test_too_little_ram_is_named(folder, ram, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(100))
    with pytest.raises(StorageError, match=r"need .* MB in RAM"):
        Memory(folder, passphrase="sesame")
    assert not list(ram.glob("*/*"))


def test_a_disposable_memory_of_a_user_of_encryption_is_encrypted_and_removed(ledger, readable, monkeypatch):
    monkeypatch.setenv("CORTEX_PASSPHRASE", "sesame")
    with disposable_memory(ledger) as memory:
        memory.add(ledger)
        assert memory.search("Zanzibar") and readable(memory.folder) == []
    assert not memory.folder.exists()
