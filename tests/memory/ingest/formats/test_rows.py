import io
import json
from datetime import datetime

import pytest
import xlsxwriter

from cortex.memory.ingest.formats import read
from cortex.memory.tape import Document, Label, Unread

PEOPLE = ["Name: Ada; Pay: 1,5", "Name: Bo; Pay: 2,5"]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.JSON", "stdin"])
def test_a_record_is_labelled_by_its_fields(documents, name):
    rows = '{"ID": 7, "Title": "T", "author": "Ada", "timestamp": "2024-03-05", "Text": "a\u2028b"}\n\n{"n": 1.10}\n'
    assert documents(name, rows) == [
        Document("a\u2028b", Label("7", "T", "Ada", "2024-03-05", "time field", extracted=True), 1),
        Document("n: 1.10", Label(extracted=True), 3),
    ]


def test_a_bad_line_is_named_and_the_rest_go_on():
    deep = "[" * 100_000
    first, cut, nested, last = read("a.jsonl", f'{{"text": "a"}}\n{{"text": \n{deep}\n{{"text": "\\ud83d"}}'.encode())
    assert (first.text, cut.part, last.text) == ("a", "line 2", "\ufffd")
    assert nested == Unread("is nested too deeply", "line 3")


def test_what_a_model_wrote_is_marked(documents):
    rows = [
        {"role": "user", "content": "Why?"},
        {"Role": "Assistant", "text": "Because."},
        {"message": {"role": "assistant", "content": [{"type": "text", "text": "So."}]}},
        {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]},
    ]
    found = [(each.text, each.label.model_written) for each in documents("a.jsonl", "\n".join(map(json.dumps, rows)))]
    assert found == [("Why?", False), ("Because.", True), ("So.", True), ("Hi", False), ("Hello", True)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"owner": {"name": "Ada"}, "notes": [{"text": "a"}, {"text": "b"}]}', ["owner.name: Ada", "a", "b"]),
        ('```json\n[{"text": "a"}]\n```', ["a"]),
        ('// exported\n[{"tags": ["x", "y"], "done": true, "due": null}]', ["tags: x, y; done: true"]),
        ('{\n  // why\n  "strict": true\n}', ['{\n  // why\n  "strict": true\n}']),
        ('{"nbformat": 4, "cells": [{"source": ["a\\n", "b"], "outputs": [{"png": "AAAA"}]}]}', ["a\nb"]),
    ],
)
def test_shapes_of_json(texts, content, expected):
    assert texts("a.json", content) == expected


def test_a_cut_array_keeps_its_whole_records():
    kept, lost = read("a.json", b'[\n{"text": "a"},\n{"text": "b')
    assert (kept.text, kept.line, lost.part) == ("a", 2, "from line 3 on")


@pytest.mark.parametrize(
    "content",
    [
        'Name,Pay\nAda,"1,5"\nBo,"2,5"',
        "Name;Pay\r\nAda;1,5\r\n;\r\nBo;2,5\r\n",
        "sep=|\nName|Pay\nAda|1,5\nBo|2,5\n",
        "Name\tPay\rAda\t1,5\rBo\t2,5\r".encode("utf-16"),
        'Name, Pay,,\nAda, "1,5",,\nName, Pay,,\nBo, "2,5",,\n',
    ],
)
def test_csv_as_people_save_it(texts, content):
    assert texts("a.csv", content) == PEOPLE


def test_a_title_above_the_header_and_no_header(texts):
    assert texts("a.csv", "Staff;\n\nName;Pay\nAda;1,5\nBo;2,5") == ["Staff", *PEOPLE]
    assert texts("a.csv", "Ada,15\nBo,25") == ["Ada; 15", "Bo; 25"]
    assert texts("a.csv", "Land,2023\nPeru,25") == ["Land: Peru; 2023: 25"]
    assert texts("a.csv", "text\nOne, two\nThree, four") == ["One, two", "Three, four"]


def test_csv_lines_survive_line_breaks_and_a_stray_quote(documents):
    found = documents("a.csv", 'id,text\n1,"two\nlines"\n2,"never closed\n3,fine\n')
    assert [(each.line, each.text) for each in found] == [(2, "two\nlines"), (4, "never closed"), (5, "fine")]


def test_a_later_row_settles_the_order_of_day_and_month(documents):
    found = documents("a.csv", "date,time,text\n" + "01/02/2024,09:30,a\n" * 100 + "13/02/2024,,b\n")
    assert found[0].label.time == "2024-02-01T09:30"
    found = documents("a.jsonl", '{"date": "01/02/2024", "text": "a"}\n{"date": "01/13/2024", "text": "b"}')
    assert found[0].label.time == "2024-01-02"


def test_an_ambiguous_date_is_kept_in_the_text_and_noted_once(documents, capsys):
    first, _ = documents("log 2020-01-01.csv", "date,text\n01/02/2024,a\n03/04/2024,b\n")
    assert (first.text, first.label.time) == ("a\n\nDate: 01/02/2024", None)
    (note,) = capsys.readouterr().err.splitlines()
    assert all(piece in note for piece in ["log 2020-01-01.csv, line 2", "01/02/2024", "YYYY-MM-DD"])


def workbook(rows):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Staff")
        for corner, row in rows.items():
            sheet.write_row(corner, row)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["a.xlsx", "stdin"])
def test_a_sheet(documents, name):
    data = workbook({"B2": ["Our staff"], "B4": ["Name", "Date", "Pay"], "B5": ["Ada", datetime(2024, 2, 1), 7]})
    title, row = documents(name, data)
    assert (title.text, row.text, row.line) == ("Our staff", "Name: Ada; Date: 2024-02-01; Pay: 7", 5)
    assert (row.label.part, row.label.time) == ("Staff", "2024-02-01")


def test_a_sheet_with_a_far_cell_is_refused():
    (unread,) = read("a.xlsx", workbook({"A1": ["near"], "XFD1048576": ["far"]}))
    assert "spans more than" in unread.cause


def test_a_row_with_a_text_field_keeps_its_other_fields(texts):
    rows = "id,customer,role,from,user,date,time,text\n7,Acme,buyer,Ada,bo,2024-03-05,09:30,It jams\n8,,,,,,,Bare"
    assert texts("a.csv", rows) == ["It jams\n\ncustomer: Acme; role: buyer; user: bo", "Bare"]
    rows = '{"text": "a", "meta": {"tags": ["x"]}}\n{"role": "user", "content": "b", "app": "web"}'
    assert texts("a.jsonl", rows) == ["a\n\nmeta.tags: x", "b\n\napp: web"]


@pytest.mark.parametrize("column", ["customer", "user", "subject"])
def test_a_count_sees_every_column(memory, write, column):
    memory.add(write("a.csv", f"id,{column},status,text\n1,Acme,open,It jams\n2,Acme,shut,It fails\n3,Bolt,open,Slow"))
    assert memory.ask("How many rows mention Acme?").estimate.value == 2
