import base64
import gzip
import hashlib
import io
import json
import lzma
import random
import re
import shutil
import struct
import zipfile
import zlib
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from cortex import Memory, verify
from cortex.errors import InputError, StorageError
from cortex.memory import disposable_memory
from cortex.memory.answer.llm.calls import Calls
from cortex.memory.erasure import sweeping
from cortex.memory.lock import LOCK
from cortex.memory.tape import Busy, SideTape, Writer, open_sqlite

SECRET = "The vault under Zanzibarquux opens with the word marmalade."


def mail(number, body):
    head = f"From a@b.org Mon Jan  1 00:00:00 2024\nFrom: a@b.org\nSubject: Matter {number}\nMessage-ID: <m{number}@b>"
    return f"{head}\n\n{body}\n\nKind regards from the whole of the harbour office.\n\n"


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def prose(start, stop):
    return "".join(f"Paragraph {n} tells of the tide at station{n} and of little else.\n\n" for n in range(start, stop))


CONTAINERS = {
    "mail.mbox": lambda *bodies: "".join(mail(n, body) for n, body in enumerate(bodies)),
    "rows.csv": lambda *bodies: "id,text\n" + "".join(f"k{n},{body}\n" for n, body in enumerate(bodies)),
    "rows.jsonl": lambda *bodies: "".join(json.dumps({"text": body}) + "\n" for body in bodies),
    "all.zip": lambda *bodies: zipped({f"in/{n}.txt": body for n, body in enumerate(bodies)}),
}
OTHERS = "The ferry leaves at noon on weekdays.", "The lighthouse is painted every spring."


def texts(memory, query, **options):
    return " ".join(hit.text for hit in memory.search(query, **options))


def served_text(memory):
    tape = memory._tape
    places = (place for entry in tape.served(tape.size()).values() for place in tape.placements(entry))
    return "".join(tape.record(place.record).text for place in places)


def record_of(memory, query):
    return memory.search(query)[0].record_id


def test_every_store_is_cleared(memory, write, traces, monkeypatch):
    monkeypatch.setattr(LOCK.disposable, "slow_seconds", 0)
    monkeypatch.setattr(LOCK.disposable, "least_bytes", 0)
    box = write("in/mail.mbox", CONTAINERS["mail.mbox"](OTHERS[0], SECRET, OTHERS[1]))
    memory.add(box.parent)
    memory.consolidate()
    with disposable_memory(box) as passing:
        passing.add(box)
    secret = memory._tape.records_named("m1@b")[0] << 16
    side = SideTape(memory._tape)
    side.write_gist(0, "scribe", [{"text": SECRET, "quotes": [[secret >> 16, 0, 9]]}])
    side.strengthen([(0, secret), (secret, 0)])
    side.relate([(0, secret, [])])
    models = memory.folder / "index" / "models"
    Calls(models / "calls.sqlite3").keep(b"key", f"Asked: what of Zanzibarquux? {SECRET}")
    (models / "cartridges").mkdir()
    (models / "cartridges" / "a.safetensors").write_text(SECRET)
    before = traces(memory, "Zanzibarquux")
    assert {"terms", "tape.sqlite3", "side.sqlite3", "calls.sqlite3", "a.safetensors"} <= before
    digests = [hashlib.sha256(box.read_bytes()).digest(), memory._tape.value("SELECT digest FROM blocks")]
    digests += memory._tape.rows("SELECT digest, salts FROM records WHERE id = 'm1@b'")[0]
    assert all(traces(memory, each) for each in digests)

    memory.forget("m1@b")

    for sought in "Zanzibarquux", "marmalade", b"m1@b", b"Matter 1", *digests, digests[0].hex().encode():
        assert not traces(memory, sought), sought
    assert side.gists() == side.ties([0, secret]) == side.related() == []
    assert not any(struct.pack("<q", secret) in keys for *_, keys in side.rows("members"))
    assert memory.consolidate().passages == 2
    assert "Zanzibarquux" not in repr([memory.map(), memory.timeline()])


def test_history_and_other_certificates_hold(memory, write):
    memory.add(write("rows.csv", CONTAINERS["rows.csv"](OTHERS[0], SECRET)))
    claims = [{"text": OTHERS[0], "quotes": [OTHERS[0]]}]
    earlier, root = memory.certify("When does the ferry leave?", claims).certificate, memory.status().root
    memory.forget("k1")
    audit = memory.audit()
    assert (audit.ok, audit.root, audit.erased) == (True, root, 1)
    later = memory.certify("When does the ferry leave?", claims).certificate
    assert earlier["tape"]["root"] == later["tape"]["root"] == root
    verify.verify(later)
    memory.remember("Something new.")
    assert memory.consistency_proof(earlier)["root"] == memory.audit().root


@pytest.mark.parametrize("name", CONTAINERS)
def test_one_record_of_a_container_goes_and_stays_out(memory, write, traces, capsys, name):
    make = CONTAINERS[name]
    file = write(f"in/{name}", make(OTHERS[0], SECRET, OTHERS[1]))
    memory.add(file.parent)
    [affected] = memory.forget(record_of(memory, "Zanzibarquux")).files
    assert (affected.source, affected.whole, affected.records) == (f"in/{name}", False, 1)
    assert all(each in texts(memory, each) for each in OTHERS)
    with pytest.raises(InputError, match="no longer kept"):
        memory.original(file)

    assert memory.add(file.parent).unchanged == 1
    assert "Kept erased text out of" in capsys.readouterr().err
    file.unlink()
    moved = write(f"in/renamed-{name}", make("A barge is due on Friday morning.", OTHERS[0], SECRET, OTHERS[1]))
    memory.add(file.parent)
    assert all(each in texts(memory, each) for each in [*OTHERS, "A barge is due"])
    assert not traces(memory, "Zanzibarquux")
    assert memory.audit().ok

    assert memory.allow() == [1]
    memory.add(file.parent)
    assert SECRET in texts(memory, "Zanzibarquux")
    assert memory.original(moved) == moved.read_bytes()


def test_earlier_versions_go_however_they_were_cut(memory, write, traces):
    secret = "Code: 4711zq\n\n"
    memory.add(write("log.txt", prose(100, 400) + secret + prose(400, 900)))
    then = datetime.now(UTC)
    memory.add(file := write("log.txt", prose(0, 400) + secret + prose(400, 900)))
    assert "4711zq" in texts(memory, "4711zq", as_of=then)
    memory.forget(record_of(memory, "4711zq"))
    assert not traces(memory, "4711zq")
    assert "station850 " in texts(memory, "station850", as_of=then)

    served = {
        paragraph for each in memory._view(datetime.now(UTC)).only for paragraph in memory._tape.record(each).paragraphs
    }
    memory.add(write("log.txt", "A new first line, which moves every cut.\n\n" * 40 + file.read_text()))
    assert not traces(memory, "4711zq")
    now = {
        paragraph for each in memory._view(datetime.now(UTC)).only for paragraph in memory._tape.record(each).paragraphs
    }
    assert now == served | {"A new first line, which moves every cut.\n\n"}
    line = file.read_text().splitlines().index(prose(850, 851).strip()) + 1
    assert "station850 " in memory.show(f"log.txt:{line}").text


@pytest.mark.parametrize("joint", ["", " ", "\n", "\nThe same heartbeat, over and over.\n"], ids=len)
def test_adding_it_again_brings_back_nothing_and_drops_nothing(memory, write, joint):
    text = joint.join(random.Random(n).randbytes(6).hex() for n in range(40_000 // (12 + len(joint))))
    memory.add(folder := (file := write("in/dump.txt", text)).parent)
    shown = []
    memory.forget("r1", confirm=lambda plan: not shown.extend(plan.files[0].excerpts))
    assert re.search(r"… and 1\d,\d{3} more characters$", shown[0])
    left = served_text(memory)
    file.unlink()
    write("in/renamed.txt", f"Moved.\n\n{text}")
    memory.add(folder)
    assert served_text(memory) == f"Moved.\n\n{left}"


def test_a_sentence_goes_and_the_rest_of_its_file_stays(memory, write, traces):
    text = f"{prose(0, 300)}It rains. {SECRET} It clears.\n\n- ring Zanzibarquux\n- milk\n- pay Zanzibarquux\n- eggs\n"
    memory.add(write("diary.txt", text))
    memory.add(file := write("diary.txt", text := f"A preface.\n\n{text}"))
    earlier = memory.certify("Does it rain?", [{"text": "It rains.", "quotes": ["It rains."]}]).certificate

    [affected] = memory.forget(containing="zanzibarquux").files

    rest = re.sub(r"The vault .*?\. |- \w+ Zanzibarquux\n", "", text)
    assert (served_text(memory), affected.whole, affected.trimmed) == (rest, False, 1)
    assert "eggs" in memory.show(f"diary.txt:{text.count(chr(10))}").text
    assert memory.consistency_proof(earlier)["root"] == memory.audit().root
    assert memory.add(file).unchanged == 1
    memory.add(write("diary.txt", f"{text}- tea\n"))
    assert served_text(memory) == f"{rest}- tea\n" and not traces(memory, "Zanzibarquux")

    memory.forget(containing="milk")  # which now stands between two gaps
    assert memory.add(file).unchanged == 1 and not traces(memory, "milk")


def test_nothing_is_erased_unless_the_rest_is_stored_too(memory, monkeypatch):
    memory.remember(note := f"{OTHERS[0]} {SECRET}")
    monkeypatch.setattr(Writer, "flush", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        memory.forget(containing="marmalade")
    assert served_text(memory) == note and not memory._tape.has_tombstones()


def test_a_title_stays_though_the_erased_sentence_has_it(memory, write):
    memory.add(file := write("a.md", f"# The vault\n\n{SECRET} {OTHERS[0]}"))
    memory.forget(containing="Zanzibarquux")
    assert memory.add(file).unchanged == 1


def test_a_note_keeps_its_other_sentences_and_loses_its_digest(memory, traces):
    memory.remember(f"{OTHERS[0]} {SECRET} {OTHERS[1]}")
    key = memory._tape.version(1).path
    memory.forget(containing="marmalade")
    assert served_text(memory) == " ".join(OTHERS) and memory.status().files == 1
    assert not traces(memory, "Zanzibarquux") and not traces(memory, key.encode())


@pytest.mark.parametrize("name", ["a.txt", "rows.csv"])
def test_a_file_from_which_the_user_took_the_text_out_stays_served(memory, write, traces, name):
    make = CONTAINERS.get(name, str)
    memory.add(write(name, make(f"{OTHERS[0]} {OTHERS[1]} {SECRET}")))
    memory.add(file := write(name, make(rest := " ".join(OTHERS))))
    memory.forget(containing="Zanzibarquux")
    assert memory.original(file) == file.read_bytes() and not traces(memory, "Zanzibarquux")
    memory.add(write(name, f"{make(rest)}\n"))
    assert served_text(memory).strip() == rest


def test_an_edited_row_goes_in_all_its_forms_and_a_deleted_one_stays(memory, write, traces):
    rows = "name,pay,town\nAnn,100,Oslo\n{}"
    memory.add(write("pay.csv", rows.format("Bobzq,200,Oslo\nCarla,300,Oslo\n")))
    memory.add(write("pay.csv", rows.format("Bobzq,250,Oslo\n")))
    assert len(memory.forget("pay.csv:3").records) == 2
    assert not traces(memory, "Bobzq") and traces(memory, "Carla")
    memory.add(write("pay.csv", rows.format("Bobzq,250,Oslo\nDina,250,Oslo\n")))
    assert not traces(memory, "Bobzq") and "250" in texts(memory, "Dina")


def test_a_file_goes_with_its_names_and_its_past(memory, write, traces):
    kept = write("in/kept.txt", OTHERS[0])
    first = write("in/quuxdir/formername.txt", "An old draft about the walrus.")
    memory.add(kept.parent)
    first.write_text(SECRET)
    memory.add(kept.parent)
    file = first.rename(first.with_name("latername.txt"))
    memory.add(kept.parent)
    memory.forget(file)
    for sought in "Zanzibarquux", "walrus", "formername", "latername", "quuxdir":
        assert not traces(memory, sought), sought
    assert (memory.status().files, memory.audit().ok) == (1, True)

    file.write_text(f"{SECRET}\n\nThe otter is new here, and is welcome.")
    write("in/wrapped.md", SECRET.replace("opens ", "opens\n").upper())
    assert memory.add(kept.parent).skipped == {"erased": 2}
    memory.add(file)  # by its own name, what is new in it is let in
    assert "otter" in texts(memory, "otter") and not traces(memory, "Zanzibarquux")
    file.write_text(SECRET)
    memory.add(kept.parent)
    assert not memory.search("otter Zanzibarquux")


def test_a_note_leaves_no_title_and_no_digest(memory, traces):
    memory.remember("PIN: 4711zq", title="Quuxbank")
    key = memory._tape.version(1).path
    memory.forget("Quuxbank")
    assert not memory._tape.rows("SELECT * FROM fingerprints")
    for sought in "4711zq", "Quuxbank", key.encode(), hashlib.sha256(b"PIN: 4711zq").hexdigest().encode():
        assert not traces(memory, sought), sought


@pytest.mark.parametrize(
    ("name", "content", "stays"),
    [
        ("a.txt", "Some words on the QUUX\n  project.", False),
        ("quux project.txt", "Only the name has it.", False),
        ("a.html", "<p>The page stays.</p><!-- quux project -->", True),
        ("a.jsonl", '{"author": "Quux Project", "text": "Gone."}\n{"text": "The row stays."}', True),
        ("cut.txt", "x" * 1022 + "\n\n" + ("y" * 1022 + "\n\n") * 14 + "z" * 1017 + " quux\n\nproject ends", False),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_text_is_found_wherever_it_is(memory, write, traces, name, content, stays):
    memory.add(folder := write(f"in/{name}", content).parent)
    assert traces(memory, b"quux")
    assert memory.forget(containing="Quux project").done
    memory.add(folder)
    assert not traces(memory, b"quux")
    assert bool(memory.search("stays")) == stays


@pytest.mark.parametrize(
    ("typed", "written", "unlike"),
    [
        ("O'Brien", "O\u2019Brien", "to Brienne"),
        ("Jose Muller", "JOSÉ Mül\u00adler", "Jose Mullins"),
        ("Maria Gonzalez", "Maria\n> > Gonzalez", "Maria or Gonzalez"),
        ("555-0142", "(555) 0142", "1555 0142"),
        ("C++", "c++", "vitamin C"),
        ("山田太郎", "山田\n太郎", "山田の太郎"),
    ],
)
def test_the_text_is_found_however_it_is_punctuated(memory, write, typed, written, unlike):
    file = write("a.md", f"It rains. Ring {written} today. Ask for {unlike} too.")
    memory.add(file, write("b.mbox", mail(1, f"> Ring {written} soon.")))
    memory.forget(containing=typed)
    assert served_text(memory) == f"It rains. Ask for {unlike} too."
    assert memory.add(file).unchanged == 1


def test_a_short_line_stays_out_between_other_lines(memory, write):
    memory.add(write("list.md", "- milk\n- PIN: 4711\n- eggs\n"))
    memory.forget(containing="4711")
    memory.add(write("list.md", "- tea\n* PIN 4711\n- ham\n"))
    assert served_text(memory) == "- tea\n- ham\n"


HIDDEN = "Zoë Quux".encode()
ATTACHED = "Content-Type: image/png\nContent-Transfer-Encoding: base64\nMessage-ID: <m@b>\nSubject: Stays\n\n{}"
PACKED = {
    "hidden.zip": zipped({"a.txt": "It stays.", ".notes": HIDDEN * 9}),
    "nested.zip": zipped({"a.txt": "It stays.", ".b.gz": gzip.compress(zipped({"c.xz": lzma.compress(HIDDEN * 9)}))}),
    "runs.zip": zipped({"a.txt": "It stays.", ".comments.xml": "<t>Zo&#235; Qu</t><t>ux</t>"}),
    "attached.eml": ATTACHED.format(base64.b64encode(bytes(99) + HIDDEN).decode()),
    "header.eml": f"Bcc: =?utf-8?b?{base64.b64encode(HIDDEN).decode()}?=\nSubject: Stays\n\nHello.",
    "escaped.ipynb": json.dumps({"nbformat": 4, "cells": [{"source": "It stays.", "outputs": [HIDDEN.decode()]}]}),
    "deflated.pdf": b"%PDF-1.7\nstream\n" + zlib.compress(HIDDEN * 9) + b"\nendstream",
}


@pytest.mark.parametrize("name", PACKED)
def test_the_text_is_found_inside_any_container(memory, write, name):
    memory.add(file := write(name, PACKED[name]))
    assert memory.forget(containing="Zoe Quuz").erasure is None and memory.original(file)
    assert memory.forget(containing="Zoe Quux").erasure == 1
    memory.add(file)
    assert not memory._tape.rows("SELECT 1 FROM blocks") and bool(memory.search("stays")) != name.endswith("pdf")


def test_a_row_that_was_erased_without_its_other_fields_stays_out(memory, write):
    memory.add(write("a.csv", "text\nToo slow\nFine"))
    memory.forget("a.csv:2")
    memory.add(write("a.csv", "customer,text\nAcme,Too slow\nBolt,Fine"))
    assert served_text(memory) == "Fine\n\ncustomer: Bolt"


def test_a_question_is_cleared_though_no_record_holds_it(memory, traces):
    memory.remember(OTHERS[0])
    Calls(memory.folder / "index" / "models" / "calls.sqlite3").keep(b"key", "Who is Zanzibarquux?")
    assert memory.forget(containing="zanzibarquux").erasure is None
    assert not traces(memory, "Zanzibarquux")
    assert not memory._tape.has_tombstones()


def test_nothing_goes_unless_it_is_clear_and_confirmed(memory, write):
    memory.add(write("a.csv", "id,text\n7,Apples\n8,Figs\n"), write("b.csv", "id,text\n7,Pears\n8,Limes\n"))
    for names, message in [
        (["7"], "2 files have"),
        (["a.csv", "nope"], "no record"),
        (["a.csv:9"], "no record"),
        ([], "Name"),
    ]:
        with pytest.raises(InputError, match=message):
            memory.forget(*names)
    shown = []
    assert not memory.forget("a.csv#7", confirm=shown.append).done
    assert shown[0].files[0].excerpts == ["Apples"] and not memory._tape.has_tombstones()
    memory.forget("a.csv#7")
    assert "Apples" not in [hit.text for hit in memory.search("apples")] and memory.search("pears")


def test_what_is_added_while_the_user_thinks_is_asked_about_too(memory):
    memory.remember(SECRET)
    asked = []

    def confirm(plan):
        asked.append(len(plan.records))
        return len(asked) > 1 or memory.remember("Zanzibarquux again.")

    memory.forget(containing="Zanzibarquux", confirm=confirm)
    assert asked == [1, 2] and not memory.search("Zanzibarquux")


@pytest.mark.parametrize("step", ["_remove", "_clear_side", "_scrub"])
def test_an_erasure_that_was_cut_short_is_finished_by_the_next_reader(memory, monkeypatch, traces, step):
    memory.remember(SECRET)
    memory.remember(OTHERS[0])
    assert memory.search("Zanzibarquux")

    def die(*arguments):
        raise KeyboardInterrupt

    with Memory(memory.folder) as other, monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sweeping, step, die)
        other.forget("r0")
    assert not memory.search("Zanzibarquux") and memory.search("ferry")
    Memory(memory.folder).close()
    assert not traces(memory, "Zanzibarquux")


def test_a_read_that_an_erasure_overtakes_is_done_again(memory, traces):
    memory.remember(SECRET)
    memory.remember(OTHERS[0])

    def read(corpus):
        text = " ".join(each.text for each in corpus.passages(0))
        if text:
            with Memory(memory.folder) as other:
                other.forget("r0")
            Calls(corpus.folder / "models" / "calls.sqlite3").keep(b"key", text)
        return text

    assert memory._read(read, None) == ""
    assert not traces(memory, "Zanzibarquux")


def test_a_long_reader_delays_the_scrub_and_is_named(memory, traces):
    memory.remember(SECRET)
    memory._sweeper.wait_seconds = 0
    with memory._tape.snapshot(), pytest.raises(Busy, match="no longer served"):
        memory.forget("r0")
    assert not memory.search("Zanzibarquux")
    memory.remember(OTHERS[0])
    assert not traces(memory, "Zanzibarquux")


def test_a_record_goes_from_every_scopes_copy_of_its_file(memory, write, traces):
    file = write("rows.jsonl", CONTAINERS["rows.jsonl"](OTHERS[0], SECRET))
    for scope in "hr", "sales":
        memory.within([scope]).add(file)
    assert len(memory.forget(record_of(memory, "Zanzibarquux")).records) == 2
    assert not traces(memory, "Zanzibarquux")


def test_a_scopes_own_tape_keeps_its_root(memory, write):
    memory.remember(OTHERS[0])
    memory.add(write("rows.csv", CONTAINERS["rows.csv"](OTHERS[1], SECRET)), scope="hr")
    memory.remember("The payroll runs on the ninth.", title="Payroll", scope="hr")

    before = memory.within(["hr"]).status()
    memory.forget("k1", "Payroll")
    after = memory.within(["hr"]).status()
    assert (after.entries, after.root) == (5, before.root)
    assert memory.within(["sales"]).remember(SECRET).added == 1  # or it could probe what another scope erased
    assert memory.remember(SECRET).added == 0


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE tombstones SET hash = zeroblob(32) WHERE entry = 1",
        "UPDATE tombstones SET scope = 'x' WHERE entry = 1",
        "DELETE FROM tombstones WHERE entry = 1",
        "UPDATE tombstones SET places = zeroblob(32) WHERE entry = 2",
        "UPDATE versions SET header = CAST(replace(header, 'rows.csv\",\"under', 'x\",\"under') AS BLOB)",
        "DELETE FROM placements",
    ],
)
def test_audit_checks_tombstones(memory, write, statement):
    memory.add(write("rows.csv", CONTAINERS["rows.csv"](OTHERS[0], SECRET)))
    memory.forget("k1")
    with closing(open_sqlite(memory._tape.file)) as sql, sql:
        sql.execute(statement)
    assert not memory.audit().ok


def test_a_tape_of_format_1_can_be_erased_from(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "tape" / "format-1", tmp_path / "old" / "tape")
    with Memory(tmp_path / "old") as memory:
        memory.remember(SECRET)
        root = memory.status().root
        memory.forget("r0")
        assert memory.audit().root == root
        with pytest.raises(StorageError, match="was erased"):
            memory._tape.record(0)


def test_a_tape_of_format_2_and_an_export_of_format_1_open_whole(tmp_path):
    """Never regenerate these fixtures: they stand for what users have stored."""
    fixture = Path(__file__).with_name("format-2")
    shutil.copytree(fixture, tmp_path / "old" / "tape")
    with Memory(tmp_path / "old") as old, Memory.import_from(fixture / "export.jsonl", tmp_path / "new") as new:
        for memory in old, new:
            audit = memory.audit()
            assert (audit.root, audit.erased) == ("12e457f235d7187f3d3bb6f59271c980ddc2f339f51ed2a146ee28f7316978de", 2)
            assert memory.original("plain.txt") == OTHERS[1].encode()
            memory.add_bytes(CONTAINERS["rows.csv"]("A new row.", SECRET, OTHERS[0]).encode(), "other.csv")
            assert memory.search("new row") and not memory.search("Zanzibarquux")
