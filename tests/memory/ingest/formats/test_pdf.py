import io

import pytest
from PIL import Image
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from cortex.memory.ingest.formats import read
from cortex.memory.text.markup import plain_text


def pdf(*pages, **options):
    """Each page is a list of lines, in which None stands for a picture of the whole page."""
    canvas = Canvas(buffer := io.BytesIO(), **options)
    for lines in pages:
        for number, line in enumerate(lines):
            if line is None:
                canvas.drawImage(ImageReader(Image.new("L", (8, 8))), 0, 0, 595, 842)
            else:
                canvas.drawString(72, 750 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["a.PDF", "stdin"])
def test_lines_become_paragraphs(documents, name):
    paragraphs = [
        "The tenant pays Ada Byron the rent in March. " * 7 + "That is all.",
        "Repairs are shared. " * 9 + "So.",
    ]
    styles = getSampleStyleSheet()
    story = [Paragraph("Lease", styles["Title"]), *(Paragraph(text, styles["BodyText"]) for text in paragraphs)]
    table = Table([["Rent", "Monthly", "900"], ["Deposit", "Once", "1800"]], colWidths=170)
    SimpleDocTemplate(buffer := io.BytesIO()).build([*story, table])
    (page,) = documents(name, buffer.getvalue())
    assert page.text.split("\n\n") == ["# Lease", *paragraphs, "Rent; Monthly; 900", "Deposit; Once; 1800"]
    assert (page.label.title, page.label.author, page.label.time_origin) == ("Lease", None, "document metadata")


def test_hyphens_at_line_ends(texts):
    lines = ["Both of the parties have signed an agree-", "ment that does not bind any of the non-", "European firms."]
    assert texts("a.pdf", pdf(lines)) == [
        "Both of the parties have signed an agreement that does not bind any of the non-European firms."
    ]


def test_a_scanned_page_is_named_and_a_blank_one_is_not():
    first, scan, last = read("a.pdf", pdf(["One."], [None], [], ["Four."]))
    assert (first.label.page, scan.part, last.label.page) == (1, "page 2", 4)
    assert "OCR" in scan.cause


def test_a_locked_or_damaged_file_is_named():
    assert "encrypted" in next(read("a.pdf", pdf(["One."], encrypt="password"))).cause
    assert "damaged" in next(read("a.pdf", b"%PDF-1.7\nnothing")).cause


def drawn(draw):
    canvas = Canvas(buffer := io.BytesIO())
    draw(canvas)
    canvas.save()
    return buffer.getvalue()


@pytest.mark.parametrize("is_ruled", [True, False])
@pytest.mark.parametrize("repeats_header", [True, False])
def test_a_table_keeps_its_header_across_pages(texts, is_ruled, repeats_header):
    rows = [[f"PT-{n}", ("Bolt", "Washer", "Hinge")[n % 3], str(n * 7 % 90), f"{n}.50"] for n in range(100, 220)]
    style = [("GRID", (0, 0), (-1, -1), 0.5, "black")] * is_ruled
    table = Table([["Part", "Kind", "Stock", "Price"], *rows], 100, repeatRows=int(repeats_header), style=style)
    SimpleDocTemplate(buffer := io.BytesIO()).build([table])
    pages = texts("a.pdf", buffer.getvalue())
    assert len(pages) > 2
    assert "\n\n".join(pages).split("\n\n") == ["Part: {}; Kind: {}; Stock: {}; Price: {}".format(*row) for row in rows]


def test_a_running_header_is_kept_once_and_an_invoice_number_always(texts):
    def draw(canvas):
        for page, word in enumerate(["Apples", "Pears", "Plums", "Figs"], 1):
            canvas.drawString(72, 810, "Orchard Supplies Limited")
            canvas.drawString(400, 780, f"Invoice {page}")
            canvas.drawString(72, 600, f"{word} were delivered.")
            canvas.drawString(270, 30, f"Page {page} of 4")
            canvas.showPage()

    pages = texts("a.pdf", drawn(draw))
    assert ["Orchard" in page for page in pages] == [True, False, False, False]
    assert all(f"Invoice {number}" in page and " of 4" not in page for number, page in enumerate(pages, 1))


def test_a_form_with_its_boxes_and_comments(texts):
    def draw(canvas):
        canvas.drawString(72, 700, "Cover:")
        for x, name in ((150, "Basic"), (260, "Full")):
            canvas.acroForm.checkbox(name=name, x=x, y=698, size=12, checked=name == "Full")
            canvas.drawString(x + 16, 700, name)
        canvas.drawString(72, 640, "The excess is 200 pounds.")
        canvas.textAnnotation("Ask for less.", Rect=(72, 600, 92, 620))

    [page] = texts("a.pdf", drawn(draw))
    assert page.split("\n\n") == ["Cover: ☐ Basic; ☒ Full", "The excess is 200 pounds.", "Comment: Ask for less."]


def test_a_line_through_words_strikes_them_and_one_under_them_does_not(texts):
    def draw(canvas):
        canvas.drawString(72, 700, "The rent is 900 euros 975 euros a month.")
        start, end = (72 + canvas.stringWidth(text) for text in ("The rent is ", "The rent is 900 euros"))
        canvas.line(start, 703.5, end, 703.5)
        canvas.line(72, 698, start, 698)

    assert texts("a.pdf", drawn(draw)) == ["The rent is ~~900 euros~~ 975 euros a month."]


def test_no_page_of_a_long_file_is_lost(documents):
    pages = documents("a.pdf", pdf(*([f"Entry {number * 977} is here."] for number in range(1, 1102))))
    assert [page.label.page for page in pages if str(page.label.page * 977) in page.text] == list(range(1, 1102))


@pytest.mark.parametrize("pitch", [12, 16, 22])
def test_the_rows_of_a_statement_stay_apart_however_empty(texts, pitch):
    header = ["Date", "Description", "Paid out", "Paid in", "Balance"]
    rows = [
        ["01 Mar", "Brought forward", "", "", "1,000.00"],
        ["02 Mar", "Grocer", "45.20", "", "954.80"],
        ["03 Mar", "Salary", "", "2,100.00", "3,054.80"],
        ["04 Mar", "Gas", "80.00", "", "2,974.80"],
        ["06 Mar", "Rent", "900.00", "", "2,074.80"],
    ]

    def draw(canvas):
        canvas.setFont("Helvetica", 10)
        for at, row in enumerate([header, *rows]):
            for x, cell in zip((50, 110, 380, 460, 540), row, strict=True):
                (canvas.drawString if x < 300 else canvas.drawRightString)(x, 600 - pitch * at, cell)

    expected = ["; ".join(f"{name}: {cell}" for name, cell in zip(header, row, strict=True) if cell) for row in rows]
    assert texts("a.pdf", drawn(draw))[0].split("\n\n") == expected


def test_boxes_that_follow_their_labels(texts):
    def draw(canvas):
        for y, question, chosen in ((700, "Do you smoke?", "No"), (675, "Do you drive?", "Yes"), (650, "Pets?", "No")):
            canvas.drawString(50, y, question)
            for x, name in ((250, "Yes"), (290, "No")):
                canvas.drawString(x, y, name)
                canvas.acroForm.checkbox(name=f"{name}{y}", x=x + 23, y=y - 2, size=12, checked=name == chosen)

    assert [plain_text(line) for line in texts("a.pdf", drawn(draw))[0].split("\n\n")] == [
        "Do you smoke?: No",
        "Do you drive?: Yes",
        "Pets?: No",
    ]


def test_a_formula_has_no_dollar_signs_and_money_keeps_them(texts):
    assert texts("a.pdf", pdf([r"It is $25.4\times 10^{-6}$ m, and costs $5 or $6."])) == [
        "It is 25.4 × 10^-6 m, and costs $5 or $6."
    ]
