"""One document, one deck and one workbook, as LibreOffice saves them in each format, and a message of Outlook's."""

import gzip
from pathlib import Path

import pytest

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("ending", ["doc", "rtf", "odt"])
def test_a_document(texts, ending):
    [text] = texts(f"a.{ending}", (SAVED / f"sample.{ending}").read_bytes())
    paragraphs = text.split("\n\n")
    assert {"1. a", "2. b", "N: Ada; R: eng"} <= set(paragraphs)
    assert any(each.startswith("Body ~~old~~") and ("10^6" in each or ending == "doc") for each in paragraphs)
    for name, words in (("Page", "Head"), ("Page", "Foot"), ("Comment", "a comment")):
        assert sum(each.startswith(name) and each.endswith(f": {words}") for each in paragraphs) == 1


@pytest.mark.parametrize(
    ("name", "saved"), [("a.doc", "sample.rtf"), ("a.docx", "sample.doc"), ("stdin", "sample.odt")]
)
def test_a_document_under_another_name(texts, name, saved):
    assert texts(name, (SAVED / saved).read_bytes()) == texts(saved, (SAVED / saved).read_bytes())


def test_slides(documents, texts):
    first, third, last = documents("a.odp", (SAVED / "sample.odp").read_bytes())
    assert (first.text, third.text) == ("## T0\n\n- one\n\n- two\n\nnote", "untitled box")
    assert (third.label.page, last.label.page, "B; V: 2" in last.text) == (3, 4, True)
    [whole] = texts("a.ppt", gzip.decompress((SAVED / "sample.ppt.gz").read_bytes()))
    assert whole.startswith(f"{first.text}\n\n{third.text}")


@pytest.mark.parametrize("ending", ["xlsx", "xls", "ods"])
def test_a_workbook_is_read_as_it_is_shown(documents, ending):
    rows = documents(f"a.{ending}", (SAVED / f"sample.{ending}").read_bytes())
    assert (rows[1].line, rows[1].label.title, rows[1].label.part) == (6, "Results 2024", "First")
    assert rows[1].text == "Shop: Denby; Sales Q1: 4.5%; Sales Q2: (1,234.57); When: 2024-03-04"
    assert rows[2].text.startswith("Shop: Hid;")  # a filter hides rows that are data all the same
    assert rows[4].text == "Shop: ~~old~~; Sales Q1: 123456789012; Sales Q2: 007; When: 3"
    assert rows[5].text == "Comment on “Arden”: closed in May"


def test_an_outlook_message(documents):
    message, attached = documents("keys.msg", (SAVED / "keys.msg").read_bytes())
    assert message.text.endswith("To: Zoë\n\nThe spare key is with the caretaker, Zoë.")
    assert (message.label.time, message.label.thread) == ("2024-03-15T10:30:00+00:00", "1@example.org")
    assert (attached.text, attached.label.part) == ("The gate opens at six.", "code.txt")
