import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from cortex import Memory
from cortex.errors import InputError, StorageError
from cortex.memory.tape import Label, write_lock
from cortex.settings import load_settings


def found(memory, query, **options):
    return [(hit.source, hit.text) for hit in memory.search(query, **options)]


@pytest.fixture
def notes(write):
    write("notes/sub/b.txt", "The boiler was serviced.")
    return write("notes/a.txt", "The launch is in March.").parent


def test_adding_again_changes_nothing(memory, notes):
    first = memory.add(notes)
    (notes / "a.txt").touch()
    second = memory.add(notes)
    assert (first.added, second.added, second.unchanged, second.root) == (2, 0, 2, first.root)


def test_an_edit_is_seen_even_when_size_and_time_are_put_back(memory, notes, write):
    os.utime(notes / "a.txt", (1e9, 1e9))
    memory.add(notes)
    time.sleep(0.02)
    os.utime(write("notes/a.txt", "The launch is in April."), (1e9, 1e9))
    assert memory.add(notes).changed == 1
    assert found(memory, "launch") == [("notes/a.txt", "The launch is in April.")]


def test_edited_and_deleted_files_become_history(memory, notes, write):
    memory.add(notes)
    before = datetime.now(UTC)
    write("notes/a.txt", "The launch is in April.")
    (notes / "sub" / "b.txt").unlink()
    assert memory.add(notes).retired == ["notes/sub/b.txt"]
    assert found(memory, "march boiler") == []
    assert {text for _, text in found(memory, "launch boiler", as_of=before)} == {
        "The launch is in March.",
        "The boiler was serviced.",
    }
    assert memory.original("notes/a.txt", as_of=before) == b"The launch is in March."
    with pytest.raises(InputError, match="still empty"):
        memory.search("launch", as_of="2001-01-01")

    write("notes/a.txt", "The launch is in March.")
    memory.add(notes)
    assert found(memory, "launch") == [("notes/a.txt", "The launch is in March.")]


def test_a_rename_makes_no_duplicate_and_no_stale_twin(memory, notes, write):
    memory.add(notes)
    moved = notes.rename(notes.with_name("papers"))
    assert memory.add(moved).renamed == {"notes/a.txt": "papers/a.txt", "notes/sub/b.txt": "papers/sub/b.txt"}
    assert (memory.status().files, memory.status().records, memory.status().retired_records) == (2, 2, 0)
    write("papers/a.txt", "The launch is in April.")
    memory.add(moved)
    assert found(memory, "launch") == [("papers/a.txt", "The launch is in April.")]


def test_a_copy_is_served_once_and_outlives_its_original(memory, notes):
    shutil.copy(notes / "a.txt", notes / "copy.txt")
    memory.add(notes)
    assert len(found(memory, "launch")) == 1
    (notes / "copy.txt").unlink()
    memory.add(notes)
    assert found(memory, "launch") == [("notes/a.txt", "The launch is in March.")]


def test_a_larger_export_adds_only_its_new_rows(memory, write):
    rows = [json.dumps({"id": n, "text": f"Message about topic{n}."}) for n in range(4)]
    memory.add(write("january.jsonl", "\n".join(rows[1:3])), write("february.jsonl", "\n".join(rows)))
    assert memory.status().records == 4
    assert [(hit.source, hit.line, hit.record_id) for hit in memory.search("topic2")] == [("february.jsonl", 3, "2")]


def test_what_was_retired_edited_or_deleted_follows_a_renamed_folder(memory, notes, write):
    write("notes/c.txt", "The gate is green.")
    memory.add(write("notes/d.txt", "The roof is new.").parent)
    memory.retire(notes / "sub")
    for old, new in ("notes", "papers"), ("papers", "kept"):  # the second time, no served file has its old bytes
        moved = notes.with_name(old).rename(notes.with_name(new))
        write(f"{new}/a.txt", f"The launch is in {new}.")
        (moved / ("c.txt" if new == "papers" else "d.txt")).unlink()
        added = memory.add(moved)
        assert (added.skipped, added.added, len(added.retired)) == ({"retired": 1}, 0, 1)
        assert found(memory, "launch gate boiler") == [(f"{new}/a.txt", f"The launch is in {new}.")]
    (moved / "sub" / "b.txt").rename(moved / "sub" / "e.txt")
    assert memory.add(moved).skipped == {"retired": 1}
    assert memory.add(moved / "sub").added == 1


def test_an_emptied_subfolder_is_no_unmounted_drive(memory, notes, tmp_path):
    memory.add(notes)
    (notes / "sub").rename(tmp_path / "elsewhere")
    (notes / "sub").mkdir()
    assert memory.add(notes).retired == ["notes/sub/b.txt"]


def test_what_an_earlier_release_read_otherwise_is_read_again(memory, write, monkeypatch):
    for name, content in ("a.csv", "who,text\nAcme,It jams"), ("b.csv", "text\nPlain"), ("prod.env~", "A=1"):
        os.utime(file := write(f"in/{name}", content), (1e9, 1e9))
    with monkeypatch.context() as earlier:
        earlier.setattr("cortex.memory.ingest.fetch.READERS", "")
        earlier.setattr("cortex.memory.ingest.formats.fields.Columns.others", lambda *_: [])
        earlier.setattr("cortex.memory.ingest.formats.skip_reason", lambda *_: None)
        memory.add(file.parent, file)
    added = memory.add(file.parent, file)
    assert (added.changed, added.unchanged, added.retired) == (1, 1, ["prod.env~"])
    assert memory.search("Acme")


def test_an_unmounted_drive_retires_nothing(memory, notes, tmp_path, monkeypatch):
    with monkeypatch.context() as mounted:
        mounted.setattr(os.path, "ismount", lambda folder: folder == notes / "sub")
        memory.add(notes)
    (notes / "sub").rename(tmp_path / "inner drive")
    (notes / "sub").mkdir()
    assert memory.add(notes).retired == []
    notes.rename(tmp_path / "drive")
    with pytest.raises(InputError, match="does not exist"):
        memory.add(notes)
    notes.mkdir()
    assert memory.add(notes).retired == []
    assert len(found(memory, "launch boiler")) == 2
    assert len(memory.retire(notes).retired) == 2
    assert found(memory, "launch boiler") == []


def test_a_rescan_touches_only_its_own_folder(memory, notes, write):
    memory.add(
        notes, write("notes-old/c.txt", "The launch was once in May.").parent, write("notes/.plan", "Launch quietly.")
    )
    write("notes/.gitignore", "sub/")
    assert memory.add(notes).retired == ["notes/sub/b.txt"]
    assert len(found(memory, "launch")) == 3


def test_what_cannot_be_read_is_named_and_the_rest_goes_on(tmp_path, notes, write):
    write("notes/huge.txt", "word " * 300_000)
    write("notes/broken.pdf", b"%PDF-1.7 and then nothing")
    write("notes/program", b"\x7fELF" + bytes(500))
    write("notes/.hidden", "secret")
    with Memory(notes / "memory", settings=load_settings(overrides={"memory.max_file_mb": 1})) as memory:
        added = memory.add(notes)
        assert added.skipped == {"hidden": 1, "binary": 1}
        assert [each.source for each in added.unseen] == ["notes/broken.pdf", "notes/huge.txt"]
        assert memory.add(notes).root == added.root
        answer = memory.ask("When is the launch?")
        assert (answer.text, len(answer.report.unseen)) == ("March", 2)
    with Memory(notes / "memory") as memory:
        assert [each.source for each in memory.add(notes).unseen] == ["notes/broken.pdf"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_need_not_be_unicode(memory, notes, write):
    write(os.fsdecode(b"notes/caf\xe9.txt"), "Espresso costs two euros.")
    memory.add(notes)
    assert memory.add(notes).unchanged == 3
    assert found(memory, "espresso")[0][0] == "notes/caf\\xe9.txt"


def test_lines_are_right_deep_in_a_long_file(memory, write):
    memory.add(write("long.txt", "".join(f"Paragraph {n} has marker{n}x in it.\r\n\r\n" for n in range(3000))))
    hit = memory.search("marker2500x")[0]
    assert hit.line + hit.text[: hit.text.index("marker2500x")].count("\n") == 5001
    assert "marker2500x" in memory.show("long.txt:5001").text


@pytest.mark.parametrize("mishap", ["missing", "behind", "another tape's", "garbled", "emptied"])
def test_the_index_is_rebuilt_from_the_tape(tmp_path, notes, write, mishap):
    index, saved = tmp_path / "memory" / "index", tmp_path / "saved"
    with Memory(tmp_path / "other") as other:
        other.add(write("other.txt", "Another launch."))
    with Memory(tmp_path / "memory") as memory:
        memory.add(notes)
        shutil.copytree(index if mishap == "behind" else other.folder / "index", saved)
        write("notes/a.txt", "The launch is in April.")
        memory.add(notes)
    if mishap in ("garbled", "emptied"):
        for file in [file for file in index.glob("*/*") if file.suffix != ".json"]:
            file.write_bytes(b"\xff" * file.stat().st_size * (mishap == "garbled"))
    else:
        shutil.rmtree(index)
        if mishap != "missing":
            saved.rename(index)
    with Memory(tmp_path / "memory") as memory:
        assert found(memory, "launch") == [("notes/a.txt", "The launch is in April.")]


ADD = """
import sys
from cortex import Memory
from cortex.memory.lock import LOCK
LOCK.ingest.commit_bytes, LOCK.ingest.index_commit_seconds = 50_000, 0.05
Memory(sys.argv[1]).add(sys.argv[2])
"""


def test_a_killed_add_keeps_its_work_and_readers_go_on_meanwhile(memory, write, tmp_path):
    memory.remember("The acknowledged note.")
    for n in range(1500):
        write(f"many/{n}.txt", f"File number{n} is common. " * 100)
    for files in (30, 300, 600):
        with subprocess.Popen([sys.executable, "-c", ADD, memory.folder, tmp_path / "many"]) as writer:
            while memory.status().files < files and writer.poll() is None:
                assert len(found(memory, "acknowledged")) == 1
            writer.kill()
        assert memory.audit().ok
    survivors = memory.status().files - 1
    assert 600 <= survivors + 1 <= 1500, "the last kill came in the middle of the run"
    added = memory.add(tmp_path / "many")
    assert (added.unchanged, added.added) == (survivors, 1500 - survivors)
    assert {found(memory, f"number{n}")[0][0] for n in range(0, 1500, 50)} == {
        f"many/{n}.txt" for n in range(0, 1500, 50)
    }


def test_writers_take_turns(memory):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: (memory.remember(f"Note {n}."), memory.search("note")), range(12)))
    assert len(memory.search("note", k=20)) == 12
    assert memory.audit().ok

    impatient = Memory(memory.folder, settings=load_settings(overrides={"memory.writer_wait_seconds": 0}))
    with impatient, write_lock(memory.folder / "tape", 0):
        assert impatient.search("note")
        with pytest.raises(StorageError, match="Another process"):
            impatient.remember("Too soon.")


def test_what_the_user_retired_stays_retired_until_they_name_it(memory, notes):
    memory.add(notes)
    memory.remember("The pin is 1234.", title="pin")
    assert memory.retire("pin").retired + memory.retire(notes / "sub").retired == ["pin", "notes/sub/b.txt"]
    assert memory.add(notes).skipped == {"retired": 1}
    assert found(memory, "boiler pin") == []
    memory.add(notes / "sub")
    assert len(found(memory, "boiler")) == 1


def test_a_named_stream_replaces_its_last_version_and_a_nameless_one_does_not(memory):
    for name in (None, "price.txt"):
        for price in (1, 2):
            memory.add_bytes(f"Price {price} for {name}.".encode(), name)
    assert sorted(source for source, _ in found(memory, "price")) == ["price.txt", "stdin", "stdin"]


def test_searching_the_past_by_a_later_file_name_finds_nothing(memory, notes):
    memory.add(notes)
    before = datetime.now(UTC)
    (notes / "a.txt").rename(notes / "zebra.txt")
    memory.add(notes)
    assert found(memory, "zebra", as_of=before) == []
    assert len(found(memory, "zebra")) == 1


def test_the_users_own_index_folder_is_never_taken_over(write, tmp_path):
    precious = write("project/index/lexical/mine.txt", "Precious.")
    with pytest.raises(InputError, match="not a memory"):
        Memory(tmp_path / "project")
    assert precious.exists()


def test_a_label_is_known_as_it_was_when_released():
    assert Label(title="a").identity() == (
        b"Label(id=None, title='a', author=None, time=None, time_origin=None, page=None, part=None, thread=None, "
        b"model_written=False, extracted=False)"
    )
