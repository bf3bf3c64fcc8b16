import json

import pytest
from typer.testing import CliRunner

from cortex.cli import forgetting
from cortex.cli.app import app


def cortex(*arguments, expect=0, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == expect, result.output
    return json.loads(result.stdout) if "--json" in arguments else result


@pytest.fixture
def rows(write):
    cortex("add", file := write("rows.csv", "id,text\na,Apples keep well\nb,Pears do not\n"))
    return file


def test_forget_asks_first(rows, monkeypatch):
    refused = cortex("forget", "b", expect=2, input="y\n").stderr
    assert "Pears do not" in refused and "--yes" in refused
    assert cortex("forget", "b", "--dry-run", "--yes", "--json")["done"] is False
    monkeypatch.setattr(forgetting, "_has_terminal", lambda: True)
    assert "Nothing was erased" in cortex("forget", "b", input="\n", expect=1).stdout
    assert cortex("search", "pears", "--json")["hits"]
    assert "Erased 1 record from 1 file" in cortex("forget", "b", input="y\n").stdout
    assert "Pears" not in str(cortex("search", "pears", "--json")["hits"])


def test_add_says_what_it_keeps_out_and_how_to_allow_it(rows):
    result = cortex("forget", "--containing", "-", "--yes", "--json", input="PEARS\n")
    assert result["records"] == ["r1"] and "Pears" not in json.dumps(result)
    assert "cortex forget --allow 1" in cortex("add", rows).stderr
    assert "no erasure 2" in cortex("forget", "--allow", 2, expect=2).stderr
    assert cortex("forget", "--allow", 1, "--json") == {"allowed": [1]}
    cortex("add", rows)
    assert cortex("search", "pears", "--json")["hits"]


def test_export_import_and_backup_keep_the_root(rows, tmp_path):
    root = cortex("export", tmp_path / "all.jsonl", "--json")["root"]
    piped = cortex("export", "-").stdout_bytes
    assert piped == (tmp_path / "all.jsonl").read_bytes()
    assert cortex("import", "-", "--memory", tmp_path / "new", "--json", input=piped)["root"] == root
    assert "Nothing is overwritten" in cortex("import", tmp_path / "all.jsonl", expect=2).stderr
    assert root in cortex("backup", tmp_path / "copy").stdout
    assert "Wrote 1 file" in cortex("export", "--files", tmp_path / "out", "--memory", tmp_path / "copy").stdout
    assert (tmp_path / "out" / "rows.csv").read_bytes() == rows.read_bytes()
