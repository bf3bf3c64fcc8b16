"""A wall is derived: it follows the real tape through erasure, rollback and damage."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from cortex import Memory, verify
from cortex.errors import StorageError
from cortex.memory.scopes import Wall
from cortex.memory.tape import open_sqlite


def texts(memory):
    return sorted(hit.text for hit in memory.search("larch"))


def spoil(tape, entry):
    with closing(open_sqlite(tape / "tape.sqlite3")) as connection, connection:
        connection.execute("UPDATE records SET digest = randomblob(16) WHERE entry = ?", [entry])


@pytest.fixture
def walled(memory):
    memory.remember("Hidden larch.", scope="b")
    memory.remember("The hull is larch.", scope="a", title="hull")
    with memory.within(["a"]) as opened:
        yield opened


def test_its_certificates_outlive_the_wall(memory, walled):
    claims = [{"text": "The hull is larch.", "quotes": ["The hull is larch."]}]
    certificate = walled.certify("What is the hull?", claims).certificate
    assert certificate["key"] != memory.status().key
    shutil.rmtree(memory.folder / "index")
    memory.remember("More larch.", scope="a")
    status = walled.status()
    verify.verify(certificate, status.root, status.key, walled.consistency_proof(certificate))
    assert texts(walled) == ["More larch.", "The hull is larch."]


def test_erasure_reaches_a_wall_that_is_open(memory, walled):
    root = walled.remember("Another larch.").root
    assert len(texts(walled)) == 2
    with Memory(memory.folder) as owner:
        owner.forget("hull")
    assert (texts(walled), walled.status().root) == (["Another larch."], root)
    audited = walled.audit()
    assert (audited.ok, audited.rebuilt) == (True, [])


def test_erased_text_does_not_return_in_another_scope(memory, write):
    memory.add(file := write("docs/pay.md", "The pay of the skipper is forty planks of larch."), scope="a")
    memory.forget(file)
    memory.add(file.parent)
    memory.add(file.parent, scope="b")
    assert texts(memory) == []
    assert memory.within(["c"]).add(file).added == 1  # or c would learn what a once held


def test_a_restored_tape_does_not_keep_the_later_wall(tmp_path):
    folder = tmp_path / "memory"
    Memory(folder).close()
    shutil.copytree(folder / "tape", tmp_path / "backup")
    for note in ("Lost larch.", "Kept larch."):
        shutil.rmtree(folder / "tape")
        shutil.copytree(tmp_path / "backup", folder / "tape")
        with Memory(folder, scopes=["a"]) as walled:
            walled.remember(note)
            assert texts(walled) == [note]


def test_damage_is_mended_in_the_copy_unseen_in_other_scopes_and_unnamed_in_its_own(memory, walled):
    walled.status()
    spoil(next(memory.folder.glob("index/walls/*/tape")), 0)
    spoil(memory.folder / "tape", 0)
    assert walled.show("hull").text == "The hull is larch."
    assert walled.audit().ok
    spoil(memory.folder / "tape", 2)
    with pytest.raises(StorageError, match=r"^The memory is damaged\. \D*$"):
        walled.audit()


def test_an_encrypted_memory_keeps_its_walls_off_the_disk(tmp_path):
    pytest.importorskip("sqlcipher3")
    with Memory(tmp_path / "memory", passphrase="a long passphrase", scopes=["a"]) as walled:
        walled.remember("The hull is larch.")
        assert (texts(walled), walled.status().encrypted) == (["The hull is larch."], True)
        assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"larch" in file.read_bytes()]


def test_each_of_a_memorys_methods_has_been_thought_about(walled):
    public = {name for name in vars(Memory) if not name.startswith("_")}
    writing, of_no_memory = {"add", "add_bytes", "remember", "retire"}, {"exists", "import_from"}
    assert public - vars(type(walled)).keys() == {"scopes", *writing, *of_no_memory}


@pytest.mark.parametrize("notes", [[], ["The hull is steel."], ["The hull is larch.", "A planted note."]])
def test_an_audit_holds_the_wall_against_the_real_tape(memory, tmp_path, notes):
    memory.remember("The hull is larch.", scope="a")
    with memory.within(["a"]) as walled:
        sound = walled.audit()
    with Memory(tmp_path / "forged") as forged:
        for note in notes:
            forged.remember(note, scope="a")
    shutil.rmtree(wall := next(memory.folder.glob("index/walls/*/tape")))
    shutil.copytree(tmp_path / "forged" / "tape", wall)
    with memory.within(["a"]) as walled:
        rebuilt = ["scope's copy"] if len(notes) == 1 else []  # one of another size is not even opened
        assert (sound.rebuilt, walled.audit()) == ([], replace(sound, rebuilt=rebuilt))
        assert texts(walled) == ["The hull is larch."]


@pytest.mark.parametrize("step", ["_save", "catch_up"])
def test_a_wall_that_is_deleted_while_in_use_is_made_again(memory, walled, monkeypatch, step):
    usual, deletions = getattr(Wall, step), [shutil.rmtree] * 2

    def then_deleted(wall, *given):
        result = usual(wall, *given)
        if deletions:
            deletions.pop()(memory.folder / "index" / "walls")
        return result

    monkeypatch.setattr(Wall, step, then_deleted)
    assert texts(walled) == ["The hull is larch."]


def test_a_write_does_not_tell_of_damage_in_another_scope(memory, walled, capsys):
    spoil(memory.folder / "tape", 0)
    for caller, is_told in (walled, False), (memory, True):
        shutil.rmtree(memory.folder / "index" / "lexical")
        caller.remember("More larch.")
        assert ("r0 is damaged" in capsys.readouterr().err) == is_told
