import io

import anydoc
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from cortex.memory.ingest.formats import read
from cortex.memory.ingest.formats.office.number_formats import shown

CODES = [
    "0",
    "0.00",
    "#,##0",
    "0.0%",
    "0%",
    '"$"#,##0.00',
    "[$€-407] #,##0.00",
    "#,##0.00;(#,##0.00)",
    '0.0 "kg"',
    "00000",
]
CODES += ["#,##0,", "0.0#", '_-"£"* #,##0.00_-;\\-"£"* #,##0.00_-;_-"£"* "-"??_-;_-@_-']


def test_numbers_are_shown_as_anydoc_shows_them():
    pairs = [(value, code) for value in (1, 2.5, 0.125, 1234.565, 987654321, -1234.5, 19.999) for code in CODES]
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for row, (value, code) in enumerate(pairs):
            sheet.write(row, 0, value, book.add_format({"num_format": code}))
    [table] = anydoc.to_document(buffer.getvalue()).blocks
    theirs = ["".join(row[0].cell.blocks[0].content[0].text.split()) for row in table.table.grid]
    assert [shown(value, code).replace(" ", "") for value, code in pairs] == theirs


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (-5, "0;[Red]0", "-5"),
        (0, '0;-0;"-"', "0"),
        (5550177, "000-0000", "555-0177"),
        (45366, "d/m/yy", "2024-03-15"),
        (7, ";;;", "7"),
    ],
)
def test_a_format_hides_no_value_or_sign(value, code, text):
    assert shown(value, code) == text


@pytest.mark.parametrize(
    "top",
    [
        "Shop,Sales,,Costs,\n,Q1,Q2,Q1,Q2",
        ",Sales,,Costs,\nShop,Q1,Q2,Q1,Q2",
        "Shop,Sales,Sales,Costs,Costs\nShop,Q1,Q2,Q1,Q2",
    ],
)
def test_a_header_of_two_rows(texts, top):
    rows = texts("a.csv", f"{top}\nDenby,1,2,3,4\nArden,5,6,7,8\nNorby,9,9,9,9\n")
    assert rows[0] == "Shop: Denby; Sales Q1: 1; Sales Q2: 2; Costs Q1: 3; Costs Q2: 4"


def test_tables_below_each_other(documents):
    rows = documents("a.csv", "Item,Price\nKettle,35\nToaster,28\n\nCouriers\nName,Town,Days\nParcelo,Arden,5\n")
    assert [(row.text, row.label.title) for row in rows[1:]] == [
        ("Item: Toaster; Price: 28", None),
        ("Couriers", None),
        ("Name: Parcelo; Town: Arden; Days: 5", "Couriers"),
    ]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["12", "7.5", "", "n/a", "TBD"]), st.integers(0, 2)), min_size=2, max_size=12)
)
def test_empty_rows_change_nothing(rows):
    lines = [(f"Item{number},{price},{number + 1}\n", gaps) for number, (price, gaps) in enumerate([("1", 0), *rows])]
    clean, gapped = (
        "Item,Price,Count\n" + "".join(line + "\n" * gaps * kept for line, gaps in lines) for kept in (0, 1)
    )
    assert [row.text for row in read("a.csv", gapped.encode())] == [row.text for row in read("a.csv", clean.encode())]


@pytest.mark.parametrize("odd", ["Bob,TBD,7", "Bob,off,off"])
def test_words_among_figures_are_no_header(texts, odd):
    assert texts("a.csv", f"Name,Mon,Tue\nAda,8,8\n\n{odd}\nCy,6,7\n")[-1] == "Name: Cy; Mon: 6; Tue: 7"
