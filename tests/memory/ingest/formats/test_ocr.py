import io

import docx
import pytest
from PIL import Image, ImageOps

from cortex import Memory, verify
from cortex.memory.ingest import formats
from cortex.memory.ingest.formats.ocr import language_data
from cortex.settings import OcrSettings, load_settings

DEPOSIT = "The deposit for the flat is 950 euros."
LINES = f"{DEPOSIT}\n\nThe keys are returned on the last day."


@pytest.mark.parametrize(
    ("name", "degrees"), [("a.png", 0), ("a.JPEG", 3), ("a.pdf", -2), ("a.tiff", 90), ("a.webp", 180)]
)
def test_a_picture_of_text_is_read_whichever_way_up(documents, picture, name, degrees):
    [page] = documents(name, picture(LINES, degrees=degrees, format=name[2:]))
    assert (page.text.split(), page.label.ocr) == (LINES.split(), True)


def test_light_letters_and_a_shadow(texts, picture):
    page = Image.open(io.BytesIO(picture(LINES)))
    shadow = Image.linear_gradient("L").rotate(90).resize(page.size).point(lambda value: value * 0.7)
    for variant in (ImageOps.invert(page), Image.composite(Image.new("L", page.size), page, shadow)):
        variant.save(buffer := io.BytesIO(), "PNG")
        assert texts("a.png", buffer.getvalue())[0].split() == LINES.split()


def test_a_scanned_table_has_its_columns(texts, picture):
    page = Image.new("L", (1700, 600), 255)
    rows = [
        ["Item", "Count", "Price"],
        ["Kettle", "12", "35.00"],
        ["Toaster", "17", "28.50"],
        ["Blender", "34", "54.25"],
    ]
    for column in range(3):
        page.paste(
            Image.open(io.BytesIO(picture("\n".join(row[column] for row in rows), (400, 400)))), (450 * column, 0)
        )
    page.save(buffer := io.BytesIO(), "PNG")
    assert "Item: Toaster; Count: 17; Price: 28.50" in texts("a.png", buffer.getvalue())[0]


def test_a_picture_in_a_document_is_read_apart_from_its_text(documents, picture):
    document = docx.Document()
    document.add_paragraph("See the letter.")
    document.add_picture(io.BytesIO(picture(DEPOSIT)))
    document.save(buffer := io.BytesIO())
    found = documents("a.docx", buffer.getvalue())
    assert [(each.text, each.label.ocr) for each in found] == [("See the letter.", False), (DEPOSIT, True)]


def test_a_quote_says_that_it_was_recognised(memory, write, picture):
    memory.add(write("scan.png", picture(DEPOSIT)))
    answer = memory.ask("How much is the deposit?")
    assert (answer.text, answer.claims[0].quotes[0].ocr) == ("950 euros", True)
    assert answer.certificate["claims"][0]["quotes"][0]["label"]["ocr"]
    verify.verify(answer.certificate)


def test_a_photograph_is_looked_at_once_and_not_stored(memory, write, picture, monkeypatch):
    monkeypatch.setattr("cortex.memory.ingest.fetch._COARSEST_FILE_CLOCK_NS", -(10**9))
    photo = write("photos/sky.jpg", picture("", format="JPEG"))
    assert (memory.add(photo.parent).skipped, memory.status().files) == ({"picture": 1}, 0)
    with monkeypatch.context() as patch:
        patch.setattr(formats, "read", None)
        assert memory.add(photo.parent).skipped == {"picture": 1}
    photo.write_bytes(picture(DEPOSIT, format="JPEG"))
    assert memory.add(photo.parent).added == 1


@pytest.mark.parametrize("name", ["scan.pdf", "scan.png"])
def test_a_scan_is_read_once_ocr_is_in_reach(tmp_path, write, picture, monkeypatch, name):
    monkeypatch.setattr("cortex.memory.ingest.fetch._COARSEST_FILE_CLOCK_NS", -(10**9))
    scan = write(name, picture(DEPOSIT, format=name[-3:]))
    with Memory(tmp_path / "m", settings=load_settings(overrides={"memory.ocr.data_folder": tmp_path})) as memory:
        first = memory.add(scan)
        assert "lacks eng.traineddata" in first.unseen[0].cause
        assert memory.add(scan).root == first.root
    with Memory(tmp_path / "m") as memory:
        added = memory.add(scan)
        assert (added.changed, added.unseen, memory.search("deposit")[0].text.strip()) == (1, [], DEPOSIT)


def test_a_language_is_downloaded_once_and_the_library_asks_nobody(httpserver, picture, monkeypatch, capsys):
    """The server also stands in as the proxy of the workers, so it would see any request of theirs."""
    english = (language_data.data_folder(OcrSettings()) / "eng.traineddata").read_bytes()
    httpserver.expect_request("/data/copy.traineddata").respond_with_data(english)
    httpserver.expect_request("/data/absent.traineddata").respond_with_data(status=404)
    monkeypatch.setattr(language_data, "RELEASE", httpserver.url_for("/data"))
    formats.close_idle()
    for variable in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(variable, httpserver.url_for("/"))
    for _ in range(2):
        assert next(formats.read("a.png", picture(DEPOSIT), OcrSettings(languages="copy"))).text == DEPOSIT
        assert (
            "no such language" in next(formats.read("a.png", picture(DEPOSIT), OcrSettings(languages="absent"))).cause
        )
    formats.close_idle()
    assert [request.path for request, _ in httpserver.log] == ["/data/copy.traineddata", "/data/absent.traineddata"]
    assert "Downloading Tesseract's copy.traineddata" in capsys.readouterr().err


def test_forgetting_recognised_text_takes_the_original_of_the_unread_version_too(tmp_path, write, picture):
    note = write("note.pdf", b"")
    pages = [Image.open(io.BytesIO(picture(text))) for text in (DEPOSIT, "The keys are returned on the last day.")]
    pages[0].save(note, save_all=True, append_images=pages[1:])
    with Memory(tmp_path / "m", settings=load_settings(overrides={"memory.ocr.enabled": False})) as memory:
        memory.add(note)
    with Memory(tmp_path / "m") as memory:
        memory.add(note)
        [file] = memory.forget(containing="950 euros").files
        assert (file.whole, file.versions, bool(memory.search("keys"))) == (False, 2, True)
