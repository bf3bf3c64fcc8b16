"""A memory that an earlier reader filled, once the reader has improved."""

import io
from contextlib import contextmanager

import pytest
import xlsxwriter

from cortex import verify


@pytest.fixture
def staff(write):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([("Name", "Phone"), ("Gregor", 5551234567), ("Ada", 5559876543)]):
            sheet.write_row(at, 0, row, book.add_format({"num_format": "000-000-0000"}))
    return write("staff.xlsx", buffer.getvalue())


@contextmanager
def without_number_formats():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cortex.memory.ingest.formats.office.sheets.shown", lambda value, code: f"{value:.15g}")
        for module in ("fetch", "intake"):
            patch.setattr(f"cortex.memory.ingest.{module}.READERS", " earlier")
        yield


def test_a_file_is_read_again_once_and_its_certificates_hold(memory, staff):
    with without_number_formats():
        memory.add(staff)
        certificate = memory.ask("What is the phone of Ada?").certificate
    assert (memory.add(staff).changed, memory.add(staff).unchanged) == (1, 1)
    assert "555-987-6543" in memory.search("Ada")[0].text
    verify.verify(certificate)


def test_erased_text_does_not_return_in_another_spelling(memory, staff, capsys):
    with without_number_formats():
        memory.add(staff)
        memory.forget(containing="5551234567")
    memory.add(staff)
    assert not memory.search("Gregor") and memory.search("Ada")
    assert "staff.xlsx was not read again" in capsys.readouterr().err
    memory.retire(staff)
    memory.add(staff)
    assert "555-987-6543" in memory.search("Ada")[0].text


def test_forgetting_takes_the_earlier_spelling_too(memory, staff):
    with without_number_formats():
        memory.add(staff)
    memory.add(staff)
    assert len(memory.forget(containing="555-987-6543").records) == 2
    assert memory.search("Gregor")
