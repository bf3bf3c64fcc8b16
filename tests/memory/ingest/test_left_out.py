"""What `add` must neither serve nor store."""

import gzip
import io
import json
import zipfile
from email.message import EmailMessage

import pytest

from cortex import Memory
from cortex.engine import trace_page
from cortex.errors import InputError
from cortex.memory import plain

PEM = "-----BEGIN PRIVATE KEY-----\n" + "QUJD" * 16 + "\n-----END PRIVATE KEY-----\n"


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def mailed(name, content):
    (message := EmailMessage()).set_content("An app.")
    message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def texts(memory, query):
    return sorted(hit.text for hit in memory.search(query))


def test_cortexs_own_output_is_known_by_its_content(memory, write):
    memory.add(notes := write("notes/plan.md", old := "The launch is in March.").parent)
    memory.export(export := io.BytesIO(), signing_key=True)
    memory.backup(notes / "copy")
    answer = memory.certify("When?", [{"text": old, "quotes": [old]}])
    write("notes/a.txt", export.getvalue())
    write("notes/b.json", json.dumps(answer.certificate, indent=1))
    write("notes/c.json", json.dumps(answer.to_dict(), indent=2).encode("utf-16"))
    write("notes/d", json.dumps({"hits": [plain(hit) for hit in memory.search("launch")]}))
    write("notes/e.html", trace_page([], "launch"))
    write("notes/f.gz", gzip.compress(export.getvalue()))
    write("notes/g.zip", zipped({"kept": (notes / "copy/tape/tape.sqlite3").read_bytes()}))
    write("notes/plan.md", "The launch is in April.")
    assert memory.add(notes).skipped == {"cortex": 5}
    assert texts(memory, "launch signing key") == ["The launch is in April."]
    assert not memory._tape.rows("SELECT 1 FROM blocks")


def test_exported_files_are_skipped_unless_named(memory, write):
    memory.add(notes := write("notes/plan.md", "The launch is in March.").parent)
    memory.export_files(notes / "out")
    write("notes/plan.md", "The launch is in April.")
    assert memory.add(notes).skipped == {"exported": 1}
    assert texts(memory, "launch") == ["The launch is in April."]
    memory.add(notes / "out")
    memory.add(notes)
    assert texts(memory, "launch") == ["The launch is in April.", "The launch is in March."]


def test_editors_backups_are_skipped_unless_named(memory, write):
    for name in "plan.md", "plan.md~", "#plan.md#", "plan.bak", "plan.md.orig", "ChangeLog.old":
        file = write(f"notes/{name}", f"Launch {name}")
    assert memory.add(file.parent).skipped == {"backup": 4}
    uploads = [memory.add_bytes(b"Launch.", f"dropped/{name}").skipped for name in ("plan.md~", "secrets.yaml")]
    assert uploads == [{"backup": 1}, {"key": 1}]
    memory.add(file.with_name("plan.md~"))
    assert texts(memory, "launch") == ["Launch ChangeLog.old", "Launch plan.md", "Launch plan.md~"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("app.zip", zipped({"app/.env": "A=1", "README": "An app."})),
        ("app.zip", zipped({"in.zip": zipped({".ssh/deploy": PEM}), "README": "An app."})),
        ("app.eml", mailed("prod.env", b"A=1")),
        ("long.md", "Some words. " * 1000 + PEM),
        ("app.7z", b"7z\xbc\xaf"),
    ],
    ids=lambda value: value[:7] if isinstance(value, str) else "",
)
def test_a_file_with_a_key_in_it_is_not_stored(memory, write, tmp_path, name, content):
    file = write(name, content)
    assert memory.add(file).unseen
    assert not memory._tape.rows("SELECT 1 FROM blocks")
    assert bool(memory.search("app")) == name.endswith(("zip", "eml"))
    with pytest.raises(InputError, match="not stored"):
        memory.original(file)
    assert memory.add(file).unchanged == 1
    memory.export(tmp_path / "export")
    with Memory.import_from(tmp_path / "export", tmp_path / "new") as new:
        assert [each.source for each in new.export_files(tmp_path / "files").missing] == [name]


def test_spam_and_trash_are_not_served(memory, write):
    headers = ["X-Gmail-Labels: Spam,Unread", "X-Gmail-Labels: =?UTF-8?Q?Ge=C3=B6ffnet,Papierkorb?=", "X-Status: AD"]
    headers += ["X-Mozilla-Status: 0009", 'X-Gmail-Labels: Inbox,"Bins,Trash,Drains"\nX-Mozilla-Status: 0001']
    mails = [f"From 1@x Mon Jan 01 00:00:00 2024\n{each}\n\nPrize {n}\n\n" for n, each in enumerate(headers)]
    write("in/all.mbox", "".join(mails))
    write("in/Junk", mails[-1].replace("Prize", "Junk prize"))
    note = '<body><div class="note"><div class="heading"><span class="{0}"></span></div>Prize {0}</div>'
    keep = {f"{state}.html": note.format(state) for state in ("trashed", "pinned")}
    file = write("in/keep.zip", zipped(keep | {"a.json": '{"isTrashed": true, "textContent": "Prize"}'}))
    added = memory.add(file.parent)
    assert (added.skipped, added.unseen) == ({"trashed": 7}, [])
    assert texts(memory, "prize") == ["Prize 4", "Prize pinned"]
