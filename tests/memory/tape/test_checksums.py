"""Damage is an error at the read that meets it, and a sound memory is never called damaged."""

import random
import shutil
import subprocess
import sys
from contextlib import closing, nullcontext
from pathlib import Path
from zlib import crc32

import pytest

from cortex import Memory
from cortex.errors import StorageError
from cortex.memory.repair import mend
from cortex.memory.search import checksums
from cortex.memory.tape import SideTape, Tape, check_pages, open_sqlite
from cortex.memory.tape.side import COLUMNS
from cortex.memory.tape.sqlite import lacks_checksums


@pytest.fixture
def memory(tmp_path):
    with Memory(tmp_path / "memory") as memory:
        memory.add_bytes(b"The locker is free.", "a.txt")
        memory.add_bytes(b"The boat is red.", "b.txt")
        yield memory


def flip(file, at):
    content = bytearray(file.read_bytes())
    content[at] ^= 1
    file.write_bytes(content)


def pages_of(file, table):
    with closing(open_sqlite(file)) as sql:
        return [page for (page,) in sql.execute("SELECT pageno FROM dbstat WHERE name = ?", [table])]


def by_another_sqlite(file, statement):
    """In a process of its own, since two copies of SQLite in one do not see each other's locks."""
    program = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    subprocess.run([sys.executable, "-c", program, file, statement], check=True)


@pytest.mark.parametrize("table", ["versions", "versions_by_path", "placements_by_record", "records", "tree"])
def test_a_changed_page_is_an_error_at_the_read_that_meets_it(memory, table):
    memory.close()
    [page] = pages_of(memory._tape.file, table)
    flip(memory._tape.file, page * 4096 - 10)
    with Memory(memory.folder) as reader, pytest.raises(StorageError, match="does not match its checksum"):
        reader.search("locker boat")


def test_a_changed_record_leaves_the_others_on_its_page_served(memory):
    memory.close()
    flip(file := memory._tape.file, file.read_bytes().index(b"The boat is red"))
    with Memory(memory.folder) as reader:
        assert [hit.source for hit in reader.search("locker boat")] == ["a.txt"]
        assert [damage.source for damage in reader.audit().damaged] == ["b.txt"]
        assert not reader.audit().ok


def test_a_changed_side_tape_is_an_error(memory):
    (side := SideTape(memory._tape)).strengthen([(1, 2)])
    flip(side.file, pages_of(side.file, "ties")[0] * 4096 - 9)
    with pytest.raises(StorageError, match="does not match its checksum"):
        side.ties([1])
    assert not memory.audit().ok


def test_checksums_that_another_sqlite_left_out_of_date_are_renewed(memory):
    memory.close()
    by_another_sqlite(memory._tape.file, "VACUUM")
    with Memory(memory.folder) as reader:
        assert reader.audit().ok
        assert len(reader.search("locker boat")) == 2


def test_the_audit_renews_a_checksum_if_nothing_is_lost(memory):
    memory.close()
    flip(memory._tape.file, pages_of(memory._tape.file, "versions")[0] * 4096 - 2000)  # unused space
    with Memory(memory.folder) as reader:
        assert reader.audit().rebuilt == ["page checksum"]
        assert len(reader.search("locker boat")) == 2


def test_a_backup_larger_than_the_page_cache_has_checksums(memory, tmp_path):
    memory.add_bytes(b"<p>Short.<!--" + random.Random(0).randbytes(3_000_000).hex().encode(), "long.html")
    memory.backup(tmp_path / "copy")
    with closing(open_sqlite(tmp_path / "copy" / "tape" / "tape.sqlite3")) as sql:
        check_pages(sql)
        assert not lacks_checksums(sql)


def lacks(file):
    with closing(open_sqlite(file)) as sql:
        sql.executescript("SELECT * FROM sqlite_schema")
        return lacks_checksums(sql)


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "released" / "format-1" / "memory", tmp_path / "old")


def test_an_earlier_memory_gains_checksums_when_nobody_else_has_it_open(released, capsys):
    files = [released / "tape" / name for name in ("tape.sqlite3", "side.sqlite3")]
    with closing(Tape(released / "tape")) as other:
        root = other.root(other.size()).hex()
        with Memory(released) as memory:
            assert memory.search("pear trees") and lacks(files[0])
    assert "cannot be given checksums yet" in capsys.readouterr().err
    with Memory(released) as memory:
        assert memory.audit().root == root
    assert not any(map(lacks, files))


def test_damage_to_an_earlier_memory_is_not_given_a_checksum(released, capsys):
    by_another_sqlite(file := released / "tape" / "tape.sqlite3", "UPDATE placements SET line = 99")
    with Memory(released) as memory:
        assert not memory.audit().ok
    assert lacks(file) and "damaged" in capsys.readouterr().err


@pytest.mark.parametrize("uses", [1, 2])
def test_a_side_tape_with_sealed_rows_is_checked_and_goes_on(released, uses):
    script, seal = "PRAGMA user_version = 2;", crc32(b"\0".join([b"7", b"8", b"1"]))
    for table in COLUMNS:
        script += f"""DELETE FROM {table}; ALTER TABLE {table} ADD COLUMN seal INTEGER;
            CREATE INDEX unsealed_{table} ON {table} (seal) WHERE seal IS NULL;
            CREATE TRIGGER unseal_{table} AFTER UPDATE ON {table} BEGIN UPDATE {table} SET seal = NULL; END;"""
    by_another_sqlite(released / "tape" / "side.sqlite3", f"{script} INSERT INTO ties VALUES (7, 8, {uses}, {seal})")
    with Memory(released) as memory:
        assert memory.audit().ok == (uses == 1)
        (side := SideTape(memory._tape)).strengthen([(7, 8)])
        assert side.ties([7]) == [(7, 8, uses + 1)]


def test_an_index_that_is_being_deleted_is_no_damage(memory, monkeypatch):
    monkeypatch.setattr("cortex.progress.note", (notes := []).append)
    next(memory._index.folder.glob("*.idx")).unlink()
    with Memory(memory.folder) as reader:
        assert [hit.source for hit in reader.search("locker")] == ["a.txt"]
    assert notes == []


def test_the_audit_mends_a_missing_file_only_if_it_stays_missing(memory):
    file = next(memory._index.folder.glob("*.idx"))
    aside = file.rename(file.with_suffix(".aside"))
    assert not list(mend(memory._index, None, lambda: nullcontext(aside.rename(file)), None))
    file.unlink()
    assert memory.audit().rebuilt == ["search index"]
    assert checksums.is_sound(file.parent, (file.parent / "meta.json").read_bytes(), thorough=True)
