import io
import zipfile

import docx
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from cortex.memory.ingest.formats import read

LOCKED = b"\xd0\xcf\x11\xe0" + bytes(600) + "EncryptedPackage".encode("utf-16-le")
W = nsdecls("w")


def saved(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def fill(table):
    for at, text in enumerate(["Name", "Role", "Ada", "engineer"]):
        table.cell(*divmod(at, 2)).text = text


def test_word(documents, zipped):
    document = docx.Document()
    document.add_heading("Lease", 0)
    paragraph = document.add_paragraph("The rent is ")
    for xml in (
        f"<w:del {W}><w:r><w:delText>800</w:delText></w:r></w:del>",
        f"<w:ins {W}><w:r><w:t>900</w:t></w:r></w:ins>",
        f'<w:r {W}><w:t>.</w:t><w:footnoteReference w:id="5"/></w:r>',
    ):
        paragraph._p.append(parse_xml(xml))
    fill(document.add_table(2, 2))
    package = zipfile.ZipFile(io.BytesIO(saved(document)))
    note = f'<w:footnotes {W}><w:footnote w:id="5"><w:p><w:r><w:t>Monthly.</w:t></w:r></w:p></w:footnote></w:footnotes>'
    members = {name: package.read(name) for name in package.namelist()} | {"word/footnotes.xml": note}
    (found,) = documents("a.docx", zipped(members))
    assert found.text == "# Lease\n\nThe rent is 900.[1]\n\nName: Ada; Role: engineer\n\n[1] Monthly."
    assert (found.label.title, found.label.author) == ("Lease", None)


def test_slides(documents):
    deck = pptx.Presentation()
    first, _, third = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(3))
    first.shapes.title.text = "Plans"
    first.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Ship it.\nThen rest."
    first.notes_slide.notes_text_frame.text = "Say why."
    fill(third.shapes.add_table(2, 2, 0, 0, 90, 90).table)
    assert [(each.label.page, each.label.title, each.text) for each in documents("a.pptx", saved(deck))] == [
        (1, "Plans", "# Plans\n\nShip it.\n\nThen rest.\n\nSay why."),
        (3, "Plans", "Name: Ada; Role: engineer"),
    ]


def test_a_locked_or_damaged_file_is_named():
    assert "password" in next(read("a.docx", LOCKED)).cause
    assert all("password" in next(read(name, LOCKED)).cause for name in ("a.xlsx", "a.pptx"))
    assert "damaged" in next(read("a.docx", saved(docx.Document())[:2000])).cause


def test_symbols_legacy_boxes_and_repeating_rows(texts):
    document = docx.Document()
    document.sections[0].footer.paragraphs[0].text = "Invoice #12\tPage 1 of 2"
    box = '<w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:fldChar>'
    runs = ['<w:t>5 </w:t><w:sym w:font="Symbol" w:char="F06D"/><w:t>g, non</w:t><w:noBreakHyphen/><w:t>stop;</w:t>']
    paragraph = document.add_paragraph()
    for run in [*runs, box, '<w:fldChar w:fldCharType="end"/>', "<w:t>Card</w:t>"]:
        paragraph._p.append(parse_xml(f'<w:r {W} xml:space="preserve">{run}</w:r>'))
    fill(table := document.add_table(2, 2))
    table._tbl.append(control := parse_xml(f"<w:sdt {W}><w:sdtContent/></w:sdt>"))
    control[0].append(table.rows[1]._tr)
    assert texts("a.docx", saved(document)) == [
        "5 μg, non-stop;☒Card\n\nName: Ada; Role: engineer\n\nPage footer: Invoice #12"
    ]


def test_each_series_of_a_scatter_chart_has_its_own_x(texts):
    deck, data = pptx.Presentation(), XyChartData()
    data.add_series("A").add_data_point(1, 10)
    data.add_series("B").add_data_point(50, 3)
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 0, 90, 90, data)
    assert texts("a.pptx", saved(deck)) == ["1; A: 10\n\n50; B: 3"]
