import os
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from cortex import Memory, verify
from cortex.errors import InputError, StorageError
from cortex.memory import cached_memories, decrypt, disposable_memory, encrypt
from cortex.memory.lock import LOCK
from cortex.memory.tape import SideTape


@pytest.fixture
def plain(memory, ledger):
    memory.add(ledger)
    SideTape(memory._tape).write_gist(0, "a model", ["Zanzibar moved."])
    memory.close()
    return memory.folder


def held_by(memory):
    status = memory.status()
    found = [hit.source for hit in memory.search("Zanzibar")]
    return status.root, status.key, found, SideTape(memory._tape).gists(), memory.original("quetzalcoatl.md")


@contextmanager
def every_moment(folder, monkeypatch):
    """Copies of the folder as a kill would leave it, just before each sync, rename and removal."""
    copies = []

    def after_copying(step):
        def run(*arguments, **options):
            copies.append(shutil.copytree(folder, folder.with_name(f"killed-{len(copies)}")))
            return step(*arguments, **options)

        return run

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, after_copying(getattr(os, name)))
        yield copies


def test_there_and_back_keeps_the_root_the_key_and_the_indexes(plain, readable):
    with Memory(plain) as memory:
        before = held_by(memory)
    index = (plain / "index" / "lexical" / "meta.json").read_bytes()
    assert {"tape.sqlite3", "side.sqlite3", "meta.json"} <= set(readable(plain))
    encrypt(plain, passphrase="sesame")
    assert readable(plain) == []
    with Memory(plain, passphrase="sesame") as memory:
        assert held_by(memory) == before and memory.audit().ok
    decrypt(plain, passphrase="sesame")
    with Memory(plain) as memory:
        assert held_by(memory) == before and not memory.status().encrypted
    assert (plain / "index" / "lexical" / "meta.json").read_bytes() == index
    assert not [*plain.rglob("encrypted"), *plain.rglob("sealed")]


@pytest.mark.parametrize("convert", [encrypt, decrypt])
def test_a_conversion_killed_at_any_moment_leaves_one_whole_form(plain, readable, monkeypatch, convert):
    with Memory(plain) as memory:
        before = held_by(memory)
    if convert is decrypt:
        encrypt(plain, passphrase="sesame")
    with every_moment(plain, monkeypatch) as copies:
        convert(plain, passphrase="sesame")
    monkeypatch.setenv("CORTEX_PASSPHRASE", "sesame")
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # only to be quick
    forms = set()
    for copy in copies[::3]:
        with Memory(copy) as memory:
            assert held_by(memory) == before
            forms.add(encrypted := memory.status().encrypted)
        assert not (readable(copy) if encrypted else [*copy.rglob("encrypted"), *copy.rglob("sealed")])
    assert forms == {True, False}


def test_a_memory_that_is_open_is_not_converted(plain):
    with Memory(plain) as memory:
        with pytest.raises(StorageError, match="open elsewhere"):
            encrypt(plain, passphrase="sesame")
        memory.remember("Still in use.")
    encrypt(plain, passphrase="sesame")
    with pytest.raises(InputError, match="encrypted already"):
        encrypt(plain, passphrase="sesame")
    with Memory(plain, passphrase="sesame") as memory:
        with pytest.raises(StorageError, match="open elsewhere"):
            decrypt(plain, passphrase="sesame")
        assert memory.search("use")


def test_other_plain_copies_are_removed_if_disposable_and_else_named(plain, ledger, capsys, monkeypatch):
    monkeypatch.setattr(LOCK.disposable, "slow_seconds", 0)
    monkeypatch.setattr(LOCK.disposable, "least_bytes", 0)
    with disposable_memory(ledger) as disposable:
        disposable.add(ledger)
    assert cached_memories()
    shutil.copy(plain / "tape" / "tape.sqlite3", own := plain / "tape" / "tape.old")
    encrypt(plain, passphrase="sesame")
    assert not cached_memories() and own.exists()
    assert capsys.readouterr().err == f"cortex: {own} is no part of the memory, and was not encrypted.\n"


def test_a_backup_by_hard_links_is_not_overwritten(plain, tmp_path):
    shutil.copytree(plain, tmp_path / "backup", copy_function=os.link)
    encrypt(plain, passphrase="sesame")
    with Memory(tmp_path / "backup") as memory:
        assert memory.audit().ok and memory.search("Zanzibar")


def test_a_certificate_of_a_plain_memory_holds_once_that_is_encrypted(tmp_path):
    fixture = Path(__file__).parents[1] / "format-1"
    shutil.copytree(fixture, tmp_path / "old" / "tape", ignore=shutil.ignore_patterns("*.json"))
    encrypt(tmp_path / "old", passphrase="sesame")
    with Memory(tmp_path / "old", passphrase="sesame") as memory:
        certificate, status = verify.load(fixture / "certificate.json"), memory.status()
        verify.verify(certificate, status.root, status.key, memory.consistency_proof(certificate))


def test_an_earlier_release_finds_a_tape_of_a_later_format(folder):
    (folder / "tape" / "tape.sqlite3").unlink()
    Memory(folder, passphrase="sesame").close()
    with closing(sqlite3.connect(folder / "tape" / "tape.sqlite3")) as stub:
        marks = stub.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    assert marks == (int.from_bytes(b"CRTX"), 1000)


def test_an_encrypted_memory_of_format_1_opens_whole(tmp_path, capsys):
    """Never regenerate this fixture: it stands for what users have stored."""
    fixture = Path(__file__).with_name("format-1")
    with Memory(shutil.copytree(fixture / "memory", tmp_path / "old"), passphrase="öffne dich") as memory:
        assert (memory._storage.index / "lexical" / "meta.json").exists() and not capsys.readouterr().err
        assert memory.audit().ok
        assert memory.original("ledger.md") == b"Zanzibar Holdings moved its office to Porto.\n"
        assert SideTape(memory._tape).gists() == [(0, "a model", ["Zanzibar moved."])]
        memory.remember("A later note.")
        certificate, status = verify.load(fixture / "certificate.json"), memory.status()
        verify.verify(certificate, status.root, status.key, memory.consistency_proof(certificate))
