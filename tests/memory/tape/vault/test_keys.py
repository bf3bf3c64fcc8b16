import json
import subprocess
import sys
import unicodedata

import pytest
from typer.testing import CliRunner

from cortex import Memory
from cortex.cli.app import app
from cortex.errors import InputError, StorageError
from cortex.memory import Locked, change_passphrase
from cortex.memory.tape.vault.keys import KEY_FILE, Key


def test_a_wrong_or_missing_passphrase_is_named_even_while_the_memory_is_open(folder):
    with Memory(folder, passphrase="sesame"):
        with pytest.raises(Locked, match="not the passphrase"):
            Memory(folder, passphrase="Sesame")
        with pytest.raises(Locked, match="CORTEX_PASSPHRASE"):
            Memory(folder)


@pytest.mark.parametrize("passphrase", ["", b"sesame", "x" * 5000])
def test_an_unusable_passphrase_makes_no_memory(tmp_path, passphrase):
    with pytest.raises(InputError, match="passphrase"):
        Memory(tmp_path / "new", passphrase=passphrase)
    assert not Memory.exists(tmp_path / "new")


def test_a_passphrase_for_a_plain_memory_is_refused_rather_than_ignored(memory):
    with pytest.raises(InputError, match="not encrypted"):
        Memory(memory.folder, passphrase="sesame")


@pytest.mark.parametrize("saved", ["café", "café\n", "\ufeffcafé\r\n", unicodedata.normalize("NFD", "café")])
def test_a_passphrase_file_works_however_an_editor_saved_it(tmp_path, write, monkeypatch, saved):
    Memory(tmp_path / "memory", passphrase="café").close()
    monkeypatch.setenv("CORTEX_MEMORY__PASSPHRASE_FILE", str(write("key", saved)))
    with Memory(tmp_path / "memory") as memory:
        assert memory.status().encrypted


def test_the_passphrase_file_is_never_put_on_the_tape(folder, write, monkeypatch):
    monkeypatch.setenv("CORTEX_MEMORY__PASSPHRASE_FILE", str(key := write("docs/key.txt", "sesame")))
    with Memory(folder) as memory:
        memory.add(key.parent)
        assert not memory.search("sesame")


def test_a_new_passphrase_rewrites_only_the_key_file(folder):
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    change_passphrase(folder, passphrase="sesame", new="barley")
    assert [file for file, content in before.items() if file.read_bytes() != content] == [folder / KEY_FILE]
    with pytest.raises(Locked):
        Memory(folder, passphrase="sesame")
    with Memory(folder, passphrase="barley") as memory:
        assert memory.search("Zanzibar")


def test_the_key_outlasts_any_one_flipped_byte(folder):
    file, expected = folder / KEY_FILE, Key.load(folder, "sesame").derive("any")
    whole = file.read_bytes()
    for at in (*range(0, len(whole), 11), *(at for at, byte in enumerate(whole) if byte == 10)):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert Key.load(folder, "sesame").derive("any") == expected
    file.write_bytes(whole.replace(b'"salt": "', b'"salt": "00'))
    with pytest.raises(StorageError, match=r"key\.jsonl, is missing or damaged"):
        Key.load(folder, "sesame")


def test_the_commands_take_the_passphrase_from_the_environment_and_never_show_it(memory, ledger, write, monkeypatch):
    memory.add(ledger)
    memory.close()

    def run(*arguments):
        return CliRunner().invoke(app, [*arguments, "--json", "--memory", str(memory.folder)])

    assert "CORTEX_PASSPHRASE" in json.loads(run("encrypt").stdout)["error"]["message"]
    monkeypatch.setenv("CORTEX_PASSPHRASE", "sesame")
    assert not json.loads(run("status").stdout)["encrypted"]
    assert run("encrypt").exit_code == 0
    assert json.loads(run("status").stdout)["encrypted"]
    assert "sesame" not in CliRunner().invoke(app, ["settings"]).output
    assert run("passphrase", "--new-file", str(write("new", "barley\n"))).exit_code == 0
    assert json.loads(run("decrypt").stdout)["error"]["kind"] == "Locked"
    monkeypatch.setenv("CORTEX_PASSPHRASE", "barley")
    assert not json.loads(run("decrypt").stdout)["encrypted"]
    assert "Porto" in run("search", "Zanzibar").stdout


def test_a_plain_memory_loads_none_of_the_vault(tmp_path):
    program = (
        "import sys, cortex; memory = cortex.Memory(sys.argv[1]); memory.remember('A note.'); memory.search('note');"
        "print([name for name in sys.modules if 'vault' in name or 'sqlcipher' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "plain"], text=True) == "[]\n"
