import hashlib
import io
import json
import random
import stat
import threading
from unittest.mock import ANY

import pytest

from cortex import Memory
from cortex.errors import CortexError, InputError
from cortex.memory.backup import export_format as lines
from cortex.memory.ingest import EXPORT_MARK
from cortex.memory.tape import SideTape, Version, VersionEntry, replaying
from cortex.settings import load_settings

FILES = {
    "in/plain.txt": b"The ferry leaves at noon.\r\n\r\nNo final newline",
    "in/deep/wide.txt": "Zażółć gęślą jaźń\n".encode("utf-16"),
    "in/empty.txt": b"",
    "in/rows.csv": b"id,text\na,Apples keep well\nb,Pears do not\n",
}


@pytest.fixture
def full(memory, write, tmp_path):
    write("in/plain.txt", "An earlier version.")
    memory.add(tmp_path / "in")
    for name, content in FILES.items():
        write(name, content)
    memory.add(tmp_path / "in")
    memory.remember("The payroll runs on the ninth.", title="Pay/roll", scope="hr")
    return memory


def exported(memory, **options):
    memory.export(stream := io.BytesIO(), **options)
    return stream.getvalue()


def resealed(rows):
    body = b"".join(json.dumps(row).encode() + b"\n" for row in rows)
    return body + json.dumps({"kind": "end", "sha256": hashlib.sha256(body).hexdigest()}).encode() + b"\n"


def files_in(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def refused(content, tmp_path, message=None, **options):
    (parent := tmp_path / "parent").mkdir(exist_ok=True)
    with pytest.raises(CortexError, match=message):
        Memory.import_from(io.BytesIO(content), parent / "new", **options)
    assert not any(parent.iterdir())


def test_a_whole_memory_moves(full, tmp_path):
    full.forget("b")
    side = SideTape(full._tape)
    side.strengthen([(0, 1 << 17)] * 2)
    side.write_gist(0, "scribe", [{"text": "Of ferries.", "quotes": [[0, 0, 5]]}])
    full.export(file := tmp_path / "memory.jsonl", signing_key=True)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with Memory.import_from(file, tmp_path / "new") as new:
        assert (new.audit().root, new.status().key) == (full.status().root, full.status().key)
        assert exported(new, signing_key=True) == file.read_bytes()
        assert SideTape(new._tape).gists() == side.gists() and SideTape(new._tape).ties([0]) == [(0, 1 << 17, 2)]
        assert new.search("ferry") == full.search("ferry")
        new.add(tmp_path / "in")
        assert new.search("apples") and "Pears" not in str(new.search("pears"))


def test_the_signing_key_is_left_out_unless_asked_for(full, tmp_path):
    with Memory.import_from(io.BytesIO(exported(full)), tmp_path / "new") as new:
        assert new.status().root == full.status().root and new.status().key != full.status().key


def test_an_empty_memory_moves_into_an_empty_folder(memory, tmp_path):
    (tmp_path / "new").mkdir()
    with Memory.import_from(io.BytesIO(exported(memory)), tmp_path / "new") as new:
        assert new.status().entries == 0


def test_a_changed_or_missing_byte_is_refused(full, tmp_path):
    whole, draw = exported(full), random.Random(0)
    for at in draw.sample(range(len(whole)), 12):
        refused(whole[:at] + bytes([whole[at] ^ 1 << draw.randrange(8)]) + whole[at + 1 :], tmp_path)
    for end in 0, len(whole) // 2, whole.rindex(b'{"kind":"end"'), len(whole) - 1:
        refused(whole[:end], tmp_path)
    refused(whole + b"\n", tmp_path, "follows")
    refused(whole.replace(b'"format":1', b'"format":2'), tmp_path, "Upgrade")


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("record", {"paragraphs": ["A later version."]}, "do not give its root|size"),
        ("record", {"label": '{"kind":"record","page":"one"}'}, "integer"),
        ("record", {"label": "[" * 100_000}, "damaged at line 2"),
        ("record", {"salts": ""}, "salts"),
        ("block", {"content": "AAAA"}, "stored copy"),
        ("places", {"places": [[99, 1]]}, "not its record"),
        ("places", {"places": [[0, 2]]}, "do not give its root"),
    ],
)
def test_a_forgery_with_a_good_checksum_is_refused(full, tmp_path, kind, change, message):
    rows = [json.loads(line) for line in exported(full).splitlines()[:-1]]
    next(row for row in rows if row["kind"] == kind).update(change)
    refused(resealed(rows), tmp_path, message)


def test_bombs_are_refused(full, tmp_path):
    opening, *rows = [json.loads(line) for line in exported(full).splitlines()[:-1]]
    start = json.dumps(opening).encode() + b"\n"
    refused(start + b"x" * (lines.LINE_BYTES + 9), tmp_path, "larger than a line")
    refused(start + b"[" + b"[]," * 2_000_000 + b"[]]\n", tmp_path, "larger than a line")
    version = next(row for row in rows if row["kind"] == "version" and json.loads(row["header"])["blocks"])
    header = json.loads(version["header"])
    version["header"] = json.dumps(header | {"blocks": header["blocks"] * 5000})
    refused(resealed([opening, *rows]), tmp_path, "max_file_mb")
    small = load_settings(None, {"memory.max_file_mb": "1"})
    places = {"kind": "places", "places": [[0, 0]] * 40_000}
    refused(resealed([opening, places]), tmp_path, "max_file_mb", settings=small)


def test_nothing_is_overwritten(full, tmp_path):
    before = files_in(tmp_path / "in")
    for attempt in (
        lambda: full.export(tmp_path / "in" / "plain.txt"),
        lambda: full.export_files(tmp_path / "in"),
        lambda: full.backup(tmp_path / "in"),
        lambda: Memory.import_from(io.BytesIO(exported(full)), tmp_path / "in"),
    ):
        with pytest.raises(InputError, match="Nothing is overwritten"):
            attempt()
    assert files_in(tmp_path / "in") == before


def test_the_original_files_come_back(full, tmp_path):
    assert full.export_files(tmp_path / "out").files == 5
    assert files_in(tmp_path / "out") == FILES | {"Pay_roll.txt": b"The payroll runs on the ninth.", EXPORT_MARK: ANY}
    full.forget("b")
    [missing] = full.export_files(tmp_path / "later").missing
    assert missing.source == "in/rows.csv"
    assert files_in(tmp_path / "later")["in/rows.csv.remaining.txt"] == b"Apples keep well\n\n"


def test_hostile_names_stay_inside_the_folder(tmp_path):
    names = ["../../out", str(tmp_path / "absolute"), "a", "a/b", "a", "..", "", "x" * 999, "d/" * 3000, "n\0l\n"]
    with replaying(tmp_path / "memory" / "tape", 0) as replay:
        for number, name in enumerate(names):
            header = Version(str(number), name, sha256=hashlib.sha256().hexdigest()).encode()
            replay.append(VersionEntry(number, bytes(32), header, []))
    with Memory(tmp_path / "memory") as memory:
        assert memory.export_files(tmp_path / "one" / "two").files == len(names)
    assert len(files_in(tmp_path / "one" / "two").keys() - {EXPORT_MARK}) == len(names)
    assert sorted(each.name for each in [*tmp_path.iterdir(), *(tmp_path / "one").iterdir()]) == [
        "memory",
        "one",
        "two",
    ]


def test_a_copy_taken_during_a_write_is_the_tape_at_some_moment(memory, tmp_path):
    stop, sizes = threading.Event(), set()

    def keep_writing(writer):
        for number in iter(lambda: None if stop.is_set() else random.random(), None):
            writer.add_bytes(f"id,text\na,{number}\nb,{-number}\n".encode(), "rows.csv")

    with Memory(memory.folder) as writer:
        (thread := threading.Thread(target=keep_writing, args=[writer])).start()
        try:
            for attempt in range(200):
                folder = tmp_path / f"copy{attempt}"
                if attempt % 2:
                    memory.backup(folder)
                with (
                    Memory(folder) if attempt % 2 else Memory.import_from(io.BytesIO(exported(memory)), folder) as copy
                ):
                    audit = copy.audit()
                assert audit.root == memory._tape.root(audit.entries).hex()
                sizes.add(audit.entries)
                if len(sizes) > 3:
                    break
        finally:
            stop.set()
            thread.join()
    assert len(sizes) > 3


def test_an_encrypted_memory_stays_so_unless_told(tmp_path):
    pytest.importorskip("sqlcipher3")
    passphrase = "correct horse battery"
    with Memory(tmp_path / "memory", passphrase=passphrase) as memory:
        memory.remember("The ferry leaves at noon.", title="Ferryquux")
        memory.remember("The walrus is a secret.")
        memory.forget(containing="walrus")
        with pytest.raises(InputError, match="--decrypt"):
            exported(memory)
        with pytest.raises(InputError, match="--decrypt"):
            memory.export_files(tmp_path / "files")
        root, plain = memory.backup(tmp_path / "backup").root, exported(memory, decrypt=True)
    Memory.import_from(io.BytesIO(plain), tmp_path / "imported", passphrase=passphrase).close()
    for name in "backup", "imported":
        assert not any(b"Ferryquux" in content for content in files_in(tmp_path / name).values())
        with Memory(tmp_path / name, passphrase=passphrase) as copy:
            assert copy.audit().root == root and copy.search("ferry") and not copy.search("walrus")
