"""The other protections, on an encrypted memory."""

import pytest

from cortex import Memory
from cortex.errors import InputError
from cortex.memory import Locked, decrypt, encrypt
from cortex.memory.tape.vault.keys import Key
from cortex.memory.tape.vault.mirror import Mirror


def unsealed(folder, place):
    Mirror(folder, Key.load(folder, "sesame")).restore(place)
    return b"".join(file.read_bytes() for file in place.rglob("*") if file.is_file())


def test_a_scopes_tape_is_sealed_with_the_indexes_and_forgetting_reaches_it(folder, tmp_path, readable):
    with Memory(folder, passphrase="sesame") as memory:
        memory.add_bytes(b"Zanzibar sells jam.", "kumquat.txt", scope="home")
    with Memory(folder, passphrase="sesame", scopes=["home"]) as home:
        assert [hit.source for hit in home.search("Zanzibar")] == ["kumquat.txt"] and home.status().encrypted
        assert readable(folder) == []
    assert b"kumquat" in unsealed(folder, tmp_path / "before")
    with Memory(folder, passphrase="sesame") as memory:
        memory.forget("kumquat.txt")
        assert b"kumquat" not in unsealed(folder, tmp_path / "after")  # at once, and not only on closing
        assert not memory.search("jam") and memory.audit().ok
    assert readable(folder) == []


def test_tombstones_outlast_both_conversions(memory, ledger):
    memory.add(ledger)
    memory.forget(ledger)
    memory.close()
    encrypt(memory.folder, passphrase="sesame")
    decrypt(memory.folder, passphrase="sesame")
    with Memory(memory.folder) as again:
        again.add(ledger)
        assert not again.search("Zanzibar") and (audit := again.audit()).ok and audit.erased


def test_a_backup_and_an_import_are_encrypted_and_an_export_has_to_be_meant(folder, tmp_path, readable):
    with Memory(folder, passphrase="sesame") as memory:
        root = memory.backup(tmp_path / "backup").root
        with pytest.raises(InputError, match="--decrypt"):
            memory.export(tmp_path / "export.jsonl")
        memory.export(tmp_path / "export.jsonl", decrypt=True)
    Memory.import_from(tmp_path / "export.jsonl", tmp_path / "imported", passphrase="sesame").close()
    for copy in (tmp_path / "backup", tmp_path / "imported"):
        assert readable(copy) == []
        with pytest.raises(Locked):
            Memory(copy)
        with Memory(copy, passphrase="sesame") as memory:
            assert memory.status().root == root and memory.search("Zanzibar")
