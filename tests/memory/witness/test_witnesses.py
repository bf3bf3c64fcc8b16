import json
import shutil
import subprocess
from contextlib import closing

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from typer.testing import CliRunner
from werkzeug import Response

from cortex import Memory, verify
from cortex.cli.app import app
from cortex.errors import InputError
from cortex.memory import WitnessError
from cortex.memory.tape import open_sqlite

NOTES = ["The hull is larch.", "The hull cost 48,000 euros.", "The launch is on 3 March."]


@pytest.fixture
def place(tmp_path):
    return tmp_path / "stick"


def kinds(folder, *place, **options):
    with Memory(folder) as memory:
        checked = memory.witnesses.check(*place, **options)
    found = {objection.kind for witness in checked.witnesses for objection in witness.objections}
    assert checked.ok == (checked.audit.ok and not found)
    return found


def sql(folder, statement, *values):
    with closing(open_sqlite(folder / "tape" / "tape.sqlite3")) as connection, connection:
        return connection.execute(statement, values).fetchall()


def witnessed(folder, *place, **options):
    with Memory(folder) as memory:
        memory.witnesses.add(*place, **options)
        for note in NOTES:
            memory.remember(note)
    return folder


def forge(folder, notes, keep_key):
    """Replace the memory with another that is sound in itself. Its writes reach the witness too."""
    [(key,)] = sql(folder, "SELECT value FROM secrets WHERE name = 'signing key'")
    shutil.rmtree(folder)
    Memory(folder).close()
    if keep_key:
        sql(folder, "UPDATE secrets SET value = ? WHERE name = 'signing key'", key)
    with Memory(folder) as memory:
        for note in notes:
            memory.remember(note)
        assert memory.audit().ok


def test_nothing_is_sent_or_passed_until_a_witness_is_set_up(memory, home):
    memory.remember(NOTES[0])
    assert not (home / "data" / "witnesses").exists()
    with pytest.raises(InputError, match="has no witness"):
        memory.witnesses.check()


def test_each_write_leaves_a_checkpoint_that_the_standalone_verifier_accepts(memory, place):
    memory.witnesses.add(place)
    roots = [memory.remember(note).root for note in NOTES]
    checkpoints = list(map(verify.load, sorted(place.glob("*.json"))))
    assert [each["tape"]["root"] for each in checkpoints[1:]] == roots
    last = checkpoints[-1]
    assert verify.signed_by(
        bytes.fromhex(memory.status().key), verify.signed_bytes(last), bytes.fromhex(last["signature"])
    )
    checked = memory.witnesses.check()
    assert (checked.ok, checked.witnesses[0].entries) == (True, memory.status().entries)


@pytest.mark.parametrize(("keep_key", "expected"), [(True, {"rewritten"}), (False, {"rewritten", "other_key"})])
def test_a_rewritten_tape_is_exposed_whoever_signs_it(tmp_path, place, keep_key, expected):
    folder = witnessed(tmp_path / "memory", place)
    forge(folder, [NOTES[0], "The hull cost 9 euros.", NOTES[2], "And more."], keep_key)
    assert kinds(folder) == expected
    with Memory(folder) as memory, pytest.raises(InputError, match="checkpoints that this tape fails"):
        memory.witnesses.add(place)


def test_a_rolled_back_tape_is_exposed_even_once_it_has_grown_again(tmp_path, place):
    folder = witnessed(tmp_path / "memory", place)
    shutil.copytree(folder, tmp_path / "backup")
    with Memory(folder) as memory:
        memory.remember("The launch is off.")
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup", folder)
    assert kinds(folder) == {"rolled_back"}
    with Memory(folder) as memory:
        memory.remember("The launch is on.")
    assert kinds(folder) == {"rewritten"}


def test_text_changed_under_an_untouched_hash_tree_fails_the_check(tmp_path, place):
    folder = witnessed(tmp_path / "memory", place)
    sql(folder, "UPDATE packs SET body = (SELECT body FROM packs WHERE pack = 0) WHERE pack > 0")
    with Memory(folder) as memory:
        checked = memory.witnesses.check()
    assert not checked.ok
    assert not checked.witnesses[0].objections


def test_an_altered_or_emptied_witness_does_not_pass(tmp_path, place):
    folder = witnessed(tmp_path / "memory", place)
    file = max(place.glob("*.json"))
    content = file.read_bytes()
    for altered in (content.replace(b'"size":6', b'"size":4'), content[:40], b"[]", b"[" * 50_000):
        file.write_bytes(altered)
        assert kinds(folder) == {"bad_checkpoint"}
    for file in place.glob("*.json"):
        file.unlink()
    assert kinds(folder) == {"no_checkpoint"}


def test_a_witness_out_of_reach_costs_no_write_and_catches_up(memory, place, capsys):
    memory.witnesses.add(place)
    away = place.rename(place.with_name("away"))
    place.mkdir()  # as an unmounted drive leaves it
    assert memory.remember(NOTES[0]).added == 1
    assert "The write is safe" in capsys.readouterr().err
    with pytest.raises(WitnessError, match="not mounted"):
        memory.witnesses.checkpoint()
    place.rmdir()
    away.rename(place)
    assert memory.witnesses.checkpoint().root == memory.status().root
    assert memory.witnesses.check().witnesses[0].entries == 2


def test_a_moved_memory_says_that_it_has_lost_its_witness(tmp_path, place, capsys):
    moved = witnessed(tmp_path / "memory", place).rename(tmp_path / "moved")
    with Memory(moved) as memory:
        memory.remember("More.")
        assert "had a witness" in capsys.readouterr().err
        assert memory.witnesses.check(place).ok
        assert memory.witnesses.add(place).entries == 8


def test_an_authority_stamps_each_checkpoint_and_openssl_agrees(tmp_path, place, authority):
    folder = witnessed(tmp_path / "memory", authority.url, certificate=authority.root, receipts=place)
    assert kinds(folder) == set()
    assert [len(query) < 120 for query in authority.queries] == [True] * 4
    first, *_, last = sorted(place.glob("*.json"))
    command = ["openssl", "ts", "-verify", "-data", last, "-in", last.with_suffix(".tsr"), "-CAfile", authority.root]
    subprocess.run(command, check=True, capture_output=True)

    der = tmp_path / "root.cer"
    der.write_bytes(x509.load_pem_x509_certificate(authority.root.read_bytes()).public_bytes(Encoding.DER))
    assert kinds(folder, place, certificate=der) == set()
    assert kinds(folder, place, certificate=authority.root.with_stem("stranger")) == {"bad_checkpoint"}
    forge(folder, ["Other.", "Words.", "Altogether."], keep_key=True)
    assert kinds(folder) == {"rewritten"}
    shutil.copy(first.with_suffix(".tsr"), last.with_suffix(".tsr"))
    assert "bad_checkpoint" in kinds(folder)


def test_an_authority_outside_the_chain_is_not_added(memory, authority):
    with pytest.raises(WitnessError, match="does not verify"):
        memory.witnesses.add(authority.url, certificate=authority.root.with_stem("stranger"))
    assert not list(memory.witnesses)


@pytest.mark.parametrize("fault", ["status", "garbage", "endless", "flipped", "refusal", "replayed"])
def test_a_failing_authority_costs_no_write_and_is_left_alone_for_a_while(memory, authority, place, fault, capsys):
    memory.witnesses.add(authority.url, certificate=authority.root, receipts=place)
    [earlier] = place.glob("*.tsr")
    authority.tamper = {
        "status": lambda reply: Response(reply, 503),
        "garbage": lambda reply: Response("<html>"),
        "endless": lambda reply: Response(reply * 500),
        "flipped": lambda reply: Response(reply[:-3] + bytes([reply[-3] ^ 1]) + reply[-2:]),
        "refusal": lambda reply: Response(bytes.fromhex("30053003020102")),
        "replayed": lambda reply: Response(earlier.read_bytes()),
    }[fault]
    assert [memory.remember(note).added for note in NOTES[:2]] == [1, 1]
    assert "took no checkpoint" in capsys.readouterr().err
    assert (len(authority.queries), len(list(place.glob("*.json")))) == (2, 1)
    authority.tamper = Response
    assert memory.witnesses.checkpoint().entries == 4


def test_bad_places_are_refused(memory, write, authority):
    for place, options, message in (
        (memory.folder / "inside", {}, "inside the memory"),
        ("ftp://localhost/x", {}, "neither a folder nor"),
        (write("file", "text"), {}, "cannot be used as a folder"),
        (authority.url, {}, "root certificate"),
        (authority.url, {"certificate": write("file", "text")}, "no X.509"),
    ):
        with pytest.raises((InputError, WitnessError), match=message):
            memory.witnesses.add(place, **options)
    assert not list(memory.witnesses)


def test_the_commands(tmp_path, place):
    def cortex(*words):
        return CliRunner().invoke(app, [*map(str, words), "--memory", str(tmp_path / "memory")])

    cortex("remember", NOTES[0])
    assert "has seen 2 entries" in cortex("witness", "add", place).stdout
    assert json.loads(cortex("witness", "now", "--json").stdout)["places"] == [str(place)]
    assert str(place) in cortex("witness", "list").stdout
    assert "The tape has only grown" in cortex("witness", "check").stdout
    cortex("forget", "r0", "--yes")
    erased = cortex("witness", "check")
    assert (erased.exit_code, "Erased entries: 2." in erased.stdout) == (0, True)
    assert cortex("witness", "remove", place).exit_code == 0
    assert cortex("witness", "check").exit_code == 2
    forge(tmp_path / "memory", ["Other."], keep_key=True)
    failed = cortex("witness", "check", place)
    assert failed.exit_code == 1
    assert "are not those that it had" in failed.stdout
