"""Each file here is small, and would take gigabytes or minutes if it were read. All are added under a cap on memory."""

import gzip
import io
import json
import subprocess
import sys
import tarfile
import zipfile
import zlib

import pytest

from cortex.memory.ingest.formats import read
from cortex.memory.lock import LOCK

MEGABYTE = b"a few words" + b" " * 999_989
ADD = """
import json, resource, sys
from cortex import Memory
resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
with Memory(sys.argv[1]) as memory:
    unseen = {each.source.removeprefix("files/"): each.cause for each in memory.add(sys.argv[2]).unseen}
    print(json.dumps([unseen, [hit.source for hit in memory.search("survivor")]]))
"""


def deflated(megabytes):
    """A raw stream of that many megabytes, made of one megabyte's over and over."""
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(MEGABYTE) + packer.flush(zlib.Z_FULL_FLUSH)) * megabytes + packer.flush()


def zipped(members, vast=None):
    """The member named `vast` holds 900 MB."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        if vast:
            archive.writestr(member := zipfile.ZipInfo(vast), deflated(900))
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, 900 * len(MEGABYTE)
    return buffer.getvalue()


def nested(times, wrap, inside):
    for level in range(times):
        inside = wrap(inside, level)
    return inside


def sparse_tar():
    member = tarfile.TarInfo("a.txt")
    member.size = 10_000
    member.pax_headers = {"GNU.sparse.map": "0,10000", "GNU.sparse.size": str(10**11), "GNU.sparse.numblocks": "1"}
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(member, io.BytesIO(b"text " * 2000))
    return buffer.getvalue()


def pdf(pages, *objects):
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate([pages, *objects], 2))
    return b"%PDF-1.4\n1 0 obj\n<</Type/Catalog/Pages 2 0 R>>\nendobj\n" + body + b"trailer\n<</Root 1 0 R>>\n"


def pdf_with(filters, stream):
    content = b"<</Filter%s/Length %d>>\nstream\n%s\nendstream" % (filters, len(stream), stream)
    return pdf(b"<</Type/Pages/Count 1/Kids[3 0 R]>>", b"<</Type/Page/Parent 2 0 R/Contents 4 0 R>>", content)


def xlsx(cells, shared=""):
    return zipped({"xl/workbook.xml": "<workbook/>", "xl/sharedStrings.xml": shared, "xl/worksheets/sheet1.xml": cells})


def ods(rows):
    return zipped({"content.xml": f"<table:table>{rows}</table:table>"})


def part(inside, level):
    return b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n%s\n--b%d--\n" % (level, level, inside, level)


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
ODS_CELL = '<table:table-cell office:value-type="string" table:number-columns-repeated="{}">{}</table:table-cell>'
ODS_ROW = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'
# By name: what the cause must say, and how the file is made.
FILES = {
    "bomb.txt.gz": ("expands past", lambda: gzip.compress(MEGABYTE) * 900),
    "twice.txt.gz.gz": ("expands past", lambda: gzip.compress(gzip.compress(MEGABYTE) * 20_000, 1)),
    "bomb.zip": ("expands past", lambda: zipped({"z.txt": "A survivor in the zip."}, vast="a.txt")),
    "deep.zip": ("nested in more than 6", lambda: nested(50, lambda data, _: zipped({"a.zip": data}), b"")),
    "crowd.zip": ("1,000,000 members", lambda: zipped({}) + b"PK\1\2" * 1_000_001),
    "sparse.tar": ("expands past", sparse_tar),
    "bomb.docx": ("expands past", lambda: zipped({}, vast="word/document.xml")),
    "tags.docx": ("4,000,000 tags", lambda: zipped({"word/document.xml": "<a/>" * 5_000_000})),
    "tags.pptx": ("4,000,000 tags", lambda: zipped({"ppt/presentation.xml": "<a/>" * 5_000_000})),
    "bomb.epub": ("expands past", lambda: zipped({}, vast="chapter.xhtml")),
    "entities.epub": (
        "amplification",
        lambda: zipped({"META-INF/container.xml": f'<!DOCTYPE a [<!ENTITY e0 "ha">{ENTITIES}]><a>&e10;</a>'}),
    ),
    "far.xlsx": ("30,000,000 cells", lambda: xlsx('<c r="XFD1048576"><v>1</v></c>')),
    "shared.xlsx": ("expands past", lambda: xlsx('<c t="s"><v>0</v></c>' * 9000, f"<si><t>{'a' * 500_000}</t></si>")),
    "far.ods": ("30,000,000 cells", lambda: ods(ODS_ROW.format(10**6, ODS_CELL.format(16_000, "a")))),
    "copies.ods": ("expands past", lambda: ods(ODS_ROW.format(10**4, ODS_CELL.format(100, "a" * 10_000)))),
    "deep.html": ("5,000 deep", lambda: b"<div>" * 500_000),
    "tags.html": ("4,000,000 tags", lambda: b"<p>" * 5_000_000),
    "deep.json": ("nested too deeply", lambda: b'{"a":' * 300 + b"1" + b"}" * 300),
    "deeper.json": ("nested too deeply", lambda: b"[" * 1_000_000),
    "deep.eml": ("50 deep", lambda: b"Subject: a\n" + nested(300, part, b"\n" * 1_000_000)),
    "bomb.pdf": ("expands past", lambda: pdf_with(b"/FlateDecode", b"x\x9c" + deflated(900))),
    "twice.pdf": ("expands past", lambda: pdf_with(b"[/Fl/Fl]", zlib.compress(b"x\x9c" + deflated(900)))),
    "pages.pdf": ("100,000 pages", lambda: pdf(b"<</Type/Pages/Count 900000/Kids[3 0 R]>>", b"<</Type/Page>>")),
    "large.txt": ("larger than 1,024 MB", lambda: MEGABYTE),
}
ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
READ_ANYWAY = {
    "aliases.md": f"---\na0: &a0 ha\n{ALIASES}---\nA survivor of aliases.",
    "brackets.md": f"---\na: {'[' * 7900}\n---\nA survivor of brackets.",
    "names.json": json.dumps([{"text": "A survivor of names.", "k" * 500_000: dict.fromkeys(range(20_000), 1)}]),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("limits") / "files").mkdir()
    for name, (_, make) in FILES.items():
        (folder / name).write_bytes(make())
    with (folder / "large.txt").open("ab") as large:
        large.truncate(2 << 30)
    for name, text in READ_ANYWAY.items():
        (folder / name).write_text(text)
    return json.loads(subprocess.check_output([sys.executable, "-c", ADD, folder.with_name("memory"), folder]))


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_named_with_the_limit(outcome, name):
    assert FILES[name][0] in outcome[0][name]


def test_nothing_else_is_lost(outcome):
    assert set(outcome[1]) >= {f"files/{name}" for name in [*READ_ANYWAY, "bomb.zip"]}


def test_a_long_name_is_not_repeated_whole():
    rows = list(
        read("a.jsonl", json.dumps({"id": "i" * 50_000, "k" * 50_000: {"a": 1, "b": 2}, "text": "A."}).encode())
    )
    assert len(rows[0].label.id) == LOCK.formats.label_characters


@pytest.mark.parametrize("padding", [5, 90, 300])
def test_every_key_of_a_long_path_is_read(padding):
    keys, record = [f"key{number}{'x' * padding}" for number in range(30)], {"a": 1, "b": 2}
    for key in keys:
        record = {key: record}
    [row] = read("a.jsonl", json.dumps(record).encode())
    assert all(key in row.text for key in keys)
    assert row.text.endswith(f"{keys[0][-100:]}.b: 2")


def test_repeated_names_count_as_expansion(monkeypatch):
    monkeypatch.setattr(LOCK.formats, "expansion_ceiling_bytes", 10_000)
    *rows, last = read("a.csv", b"%s,%s\n" % (b"a" * 100, b"b" * 100) + b"1,2\n" * 1000)
    assert 0 < len(rows) < 100
    assert last.cause.startswith("expands past")
    assert last.part == f"from line {rows[-1].line + 1} on"
