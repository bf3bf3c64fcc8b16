import json
import random
import shutil
import stat
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cortex import Memory, verify
from cortex.errors import StorageError
from cortex.memory.tape import Document, Label, Version, View, open_sqlite, paragraphs, size_at, writing
from cortex.memory.tape.entries import decode_label, encode_label
from cortex.verify import canonical

PIECES = st.sampled_from(["word ", "1,500.", "\n", "\r\n\r\n", "End. ", "界", "。", "é", "x" * 700, "😀" * 300, " "])


@given(st.lists(st.tuples(PIECES, st.integers(1, 400)), max_size=8))
def test_cutting_loses_nothing_and_keeps_its_bounds(runs):
    text = "".join(piece * count for piece, count in runs)
    records = list(paragraphs.cut(text.encode()))
    assert "".join(paragraph.decode() for record in records for paragraph in record) == text
    for record in records:
        assert 0 < len(record) <= paragraphs.RECORD_PARAGRAPHS
        assert sum(map(len, record)) <= paragraphs.RECORD_BYTES
        assert all(0 < len(paragraph) <= paragraphs.PARAGRAPH_BYTES for paragraph in record)


@given(st.text(min_size=1), st.none() | st.integers(1, 9999), st.booleans())
def test_labels_are_stored_as_the_verifier_spells_them(title, page, model_written):
    label = Label(title=title, time=title, time_origin=title, page=page, model_written=model_written)
    encoded = encode_label(label)
    assert canonical(json.loads(encoded)) == encoded
    assert decode_label(encoded) == label


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", b"One.\r\n\r\nTwo, with no final newline"),
        ("bom.md", "\ufeff# Title\n\nCafé\n".encode()),
        ("wide.txt", "Zażółć gęślą jaźń\n".encode("utf-16")),
        ("rows.jsonl", b'{"text": "one"}\nnot json\n{"text": "one"}\n'),
        ("empty.txt", b""),
        ("blank.txt", b"\n \n"),
        ("large.html", b"<p>" + random.Random(0).randbytes(1_200_000).hex(" ", 4).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_original_bytes_come_back(memory, write, name, content):
    file = write(name, content)
    memory.add(file)
    file.unlink()
    assert memory.original(name) == content
    assert memory.audit().ok


def test_a_memory_is_private(tmp_path, write):
    (tmp_path / "made-by-the-user").mkdir(mode=0o755)
    for folder in (tmp_path / "new" / "deep", tmp_path / "made-by-the-user"):
        with Memory(folder) as memory:
            memory.add(write("a.txt", "Private words."))
            folders = [folder, *(path for path in folder.rglob("*") if path.is_dir())]
            assert {stat.S_IMODE(each.stat().st_mode) for each in folders} == {0o700}
            assert {stat.S_IMODE(each.stat().st_mode) for each in (folder / "tape").iterdir()} == {0o600}


def test_equal_text_in_two_memories_hashes_differently(tmp_path):
    leaves = set()
    for name in "ab":
        with Memory(tmp_path / name) as memory:
            memory.remember("The code is 1234.", time="2026-01-01")
            leaves.add(memory._tape.node(0))
    assert len(leaves) == 2


def tamper(memory, statement):
    with closing(open_sqlite(memory.folder / "tape" / "tape.sqlite3")) as database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("UPDATE packs SET body = substr(body, 1, 40) || x'00' || substr(body, 42) WHERE pack = 0", "a.txt"),
        ("UPDATE records SET salts = zeroblob(length(salts)) WHERE id = 'k'", "b.jsonl"),
        ("UPDATE records SET id = 'other' WHERE id = 'k'", "b.jsonl"),
        ("DELETE FROM records WHERE entry = 0", "a.txt"),
        ("UPDATE blocks SET body = x'00'", "b.jsonl"),
        ("UPDATE placements SET line = 9 WHERE record = 0", "a.txt"),
        ("UPDATE versions SET gone = 1 WHERE entry = 1", "a.txt"),
        ("UPDATE versions SET header = replace(header, 'a.txt', 'z.txt') WHERE entry = 1", "z.txt"),
        ("UPDATE tree SET hash = zeroblob(32) WHERE node = 2", None),
        ("DELETE FROM versions WHERE entry = 3", None),
    ],
)
def test_audit_names_damage(memory, write, statement, named):
    memory.add(write("a.txt", "The gate code is 4711, and the key is under the third flower pot."))
    memory.add(write("b.jsonl", '{"id": "k", "text": "Bins go out on Tuesday."}'))
    assert memory.audit().root == memory.status().root
    tamper(memory, statement)
    audit = memory.audit()
    assert not audit.ok
    assert audit.damaged[0].source == named


def test_a_damaged_record_is_reported_and_never_served(memory, write):
    memory.add(write("a.txt", "The gate code is 4711."))
    memory.add(write("b.txt", "The gate is green."))
    tamper(memory, "UPDATE records SET start = 1 WHERE entry = 0")
    assert [hit.source for hit in memory.search("gate code")] == ["b.txt"]
    assert [(each.source, each.parts) for each in memory.ask("What is the gate code?").report.unseen] == [
        ("a.txt", ("r0",))
    ]


@pytest.mark.parametrize(
    ("pragma", "message"), [("user_version = 4", "Upgrade"), ("application_id = 7", "not a Cortex")]
)
def test_foreign_and_newer_files_are_refused(memory, pragma, message):
    tamper(memory, f"PRAGMA {pragma}")
    with pytest.raises(StorageError, match=message):
        Memory(memory.folder)


def test_a_tape_of_format_1_opens_whole(tmp_path):
    """Never regenerate this fixture: it stands for what users have stored."""
    fixture = Path(__file__).with_name("format-1")
    shutil.copytree(fixture, tmp_path / "old" / "tape")
    with Memory(tmp_path / "old") as memory:
        status = memory.status()
        assert memory.audit().ok
        assert (status.files, status.records, status.retired_records, len(status.unseen)) == (3, 2, 2, 1)
        assert [hit.record_id for hit in memory.search("Kaffee")] == ["k"]
        assert memory.original("rows.csv").decode("utf-16") == "id;text\nk;Der Kaffee kostet 2 €\n"
        memory.remember("A later note.")
        certificate = verify.load(fixture / "certificate.json")
        verify.verify(certificate, memory.status().root, status.key, memory.consistency_proof(certificate))


@settings(max_examples=8)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.lists(st.sampled_from("wxyz"), max_size=3))))
def test_each_moment_holds_what_its_newest_versions_hold(tmp_path_factory, changes):
    folder, served, moments = tmp_path_factory.mktemp("tape"), {}, []
    with writing(folder, 0) as writer:
        for path, texts in changes:
            version = Version(path, path, gone=True) if texts is None else Version(path, path, sha256="00")
            writer.append(version, b"", [Document(text, Label()) for text in texts or ()])
            served[path] = texts
            moments.append((writer.size, [each for each in served.values() if each is not None]))
        writer.commit()
        tape = writer.tape
        for size, files in moments:
            texts = set().union(*files)
            assert tape.holdings(size)[:3] == (len(files), len(texts), len(texts))
            for view in View(tape, size), View(tape, size, "abc"):
                assert {tape.record(each).text for each in view.only} == texts
                assert {each for each in range(size) if view.places(each)} == view.only
            added_at = tape.version(size - 1).added_at
            found = size_at(tape, datetime.fromisoformat(added_at))
            assert found == max(end for end, _ in moments if tape.version(end - 1).added_at <= added_at)
