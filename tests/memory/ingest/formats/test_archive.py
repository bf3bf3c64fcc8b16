import gzip
import io
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.memory.ingest.formats import read
from cortex.memory.lock import LOCK
from cortex.memory.tape import Document, Label


def test_a_zip_of_documents(zipped):
    members = {"b/note.md": "A note.", "id_rsa": "secret", ".git/config": "x", "a.bin": bytes(99), "c.pdf": "cut"}
    note, cut, key = read("all.zip", zipped(members | {"b/note.md~": "Old.", "b/note.md.orig": "Older."}))
    assert note == Document("A note.", Label(part="b/note.md", extracted=True))
    assert (cut.part, key.part) == ("c.pdf", "id_rsa")


def test_gzip_and_tar(documents, texts):
    assert texts("rows.CSV.GZ", gzip.compress(b"id,text\n1,Hello")) == ["Hello"]
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("./a.txt")
        member.size = 5
        archive.addfile(member, io.BytesIO(b"Hello"))
    assert documents("a.tgz", buffer.getvalue()) == [Document("Hello", Label(part="a.txt", extracted=True))]


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(LOCK.formats, "expansion_ceiling_bytes", 100_000)


@pytest.mark.usefixtures("small_allowance")
def test_expansion_is_limited_over_all_members(zipped):
    text = b"word " * 12_000
    first, second, small = read("a.zip", zipped({"a.txt": text, "b.txt": text, "c.txt": "Small."}))
    assert (len(first.text), second.part, small.text) == (len(text), "b.txt", "Small.")
    assert "expands past" in second.cause
    assert "expands past" in next(read("a.txt.gz", gzip.compress(text * 2))).cause
    assert "expands past" in next(read("a.docx", zipped({"word/document.xml": text * 2}))).cause


def test_nesting_is_limited(zipped):
    data = zipped({"a.txt": "Deep."})
    for _ in range(LOCK.formats.nesting):
        data = zipped({"a.zip": data})
    (unread,) = read("a.zip", data)
    assert "nested" in unread.cause


PIECES = [
    b'{"text":',
    b'"\\udc00"',
    b"}",
    b"[",
    b",",
    b'"',
    b"\n",
    b"<td>",
    b"From ",
    b"Subject: ",
    b"\xff",
    b"\0",
    b"a",
]


@pytest.mark.parametrize("suffix", ["md", "html", "csv", "json", "jsonl", "eml", "pdf", "xlsx", "gz", ""])
@given(pieces=st.lists(st.sampled_from(PIECES)))
def test_any_bytes_give_storable_text_or_a_cause(suffix, pieces):
    for found in read(f"a.{suffix}", b"".join(pieces)):
        assert (found.text if isinstance(found, Document) else found.cause).strip().encode()
