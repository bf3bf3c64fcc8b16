import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cortex.cli.app import app

REPOSITORY = Path(__file__).parents[2]


def cortex(*arguments, expect=0, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == expect, result.output
    return json.loads(result.stdout) if "--json" in arguments else result


@pytest.fixture
def notes(write):
    return write("notes/stand-up.md", "Date: 2026-02-11\n\nThe launch moved to 3 March.\n").parent


def test_from_adding_to_verifying(notes, tmp_path):
    certificate, proof = tmp_path / "certificate.json", tmp_path / "proof.json"
    assert "1 file added" in cortex("add", notes).stdout
    shown = cortex("ask", "When is the launch?", "--certificate", certificate).stdout
    assert re.sub(r"\d+% sure", "90% sure", shown).splitlines()[:6] == [
        "3 March",
        "",
        "  │ The launch moved to 3 March.",
        "  └ notes/stand-up.md:3 · 2026-02-11",
        "",
        "90% sure · Read 100% of your text · 1 independent source · quotes verified",
    ]
    [hit] = cortex("search", "launch", "--json")["hits"]
    assert cortex("show", hit["record_id"], "--json")["text"] == hit["text"]
    assert cortex("show", "notes/stand-up.md", "--original").stdout_bytes == (notes / "stand-up.md").read_bytes()

    cortex("add", "-", input="Piped words.")
    cortex("remember", "A later note.")
    status = cortex("status", "--json")
    assert cortex("audit", "--json")["root"] == status["root"]
    cortex("verify", certificate, "--root", status["root"], expect=1)
    proof.write_text(cortex("prove", certificate).stdout)
    cortex("verify", certificate, "--root", status["root"], "--key", status["key"], "--consistency", proof)
    assert cortex("verify", certificate, "--memory", status["folder"], "--json")["taken_on_trust"] == []
    assert cortex("retire", notes, "--json")["retired"] == ["notes/stand-up.md"]
    assert cortex("ask", "When is the launch?", "--json", expect=1)["refusal"]["kind"] == "no_evidence"


def test_asking_about_paths_leaves_the_default_memory_alone(notes, home, write):
    assert cortex("ask", "When is the launch?", notes, "--json")["text"] == "3 March"
    write("notes/stand-up.md", "The launch moved to 9 April.")
    assert cortex("ask", "When is the launch?", notes, "--json")["text"] == "9 April"
    assert not (home / "data").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "nowhere"], "does not exist"),
        (["search", "x", "--memory", "nowhere"], "no memory at"),
        (["search", "x", "-k", "0"], "k must be"),
        (["search", "x", "--as-of", "01/02/2026"], "Cannot read the date"),
        (["show", "r99"], "no record or file"),
        (["verify", "nowhere"], "No such file"),
        (["status", "--set", "memory.pth=x"], "memory.pth"),
        (["ask", "When?", "--certificate", "notes/stand-up.md"], "not be overwritten"),
    ],
)
def test_errors_name_their_cause(notes, monkeypatch, arguments, message):
    monkeypatch.chdir(notes.parent)
    assert message in cortex(*arguments, expect=2).stderr
    assert message in cortex(*arguments, "--json", expect=2)["error"]["message"]


def test_documents_cannot_steer_the_terminal(write, tmp_path):
    hostile = "\x1b]0;owned\x07\x9b2J\u202e[bold red]"
    row = {"text": f"The launch moved to 3 March. {hostile}", "author": hostile, "id": "n"}
    folder = write(f"notes/{hostile}.jsonl", json.dumps(row) + "\nbroken").parent
    certificate = tmp_path / "certificate.json"
    commands = [["add", folder], ["search", "launch"], ["ask", "When is the launch?", "--certificate", certificate]]
    for command in [*commands, ["verify", certificate], ["show", "n"], ["status"], ["retire", folder]]:
        output = cortex(*command).output
        assert "[bold red]" in output
        assert not set(output) & set("\x1b\x07\x9b\u202e")


def test_secrets_are_masked(monkeypatch):
    monkeypatch.setenv("CORTEX_BACKENDS__API__KEY", "hunter2")
    assert "hunter2" not in cortex("settings").output + json.dumps(cortex("settings", "--json"))


def test_pipes_carry_utf_8_whatever_the_code_page(write):
    def piped(*arguments, **options):
        command, legacy = [sys.executable, "-m", "cortex", *arguments], os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run(command, capture_output=True, encoding="utf-8", env=legacy, check=True, **options).stdout

    cortex("add", write("trip.md", "The launch in Łódź moved to 3 March."))
    assert "│ The launch in Łódź moved" in piped("ask", "When is the launch?")
    piped("forget", "--containing", "-", "--yes", input="Łódź")
    assert cortex("ask", "When is the launch?", "--json", expect=1)["text"] is None


def test_the_version_is_the_packages():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert cortex("--version").stdout == f"cortex {project['version']}\n"


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-c", "from cortex.cli import main; main()", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip().split(".")[0] for line in result.stderr.splitlines()}


def test_commands_import_only_what_they_need(notes):
    assert not imported_by("--help") & {"numpy", "pydantic", "tantivy"}
    assert not imported_by("add", notes) & {"numba", "huggingface_hub"}
    asking = imported_by("ask", "When is the launch?")
    assert "numba" in asking
    assert not asking & {"torch", "transformers"}


def test_make_ask_answers_from_the_docs_and_passes_any_question_as_text(notes):
    def make(*variables):
        command = [
            "make",
            "--silent",
            "--old-file",
            ".venv/base.installed",
            f"BIN={Path(sys.executable).parent}",
            "ask",
        ]
        return subprocess.run([*command, *variables], cwd=REPOSITORY, capture_output=True, text=True).stdout

    assert re.search("└ docs/.*quotes verified", make(), re.DOTALL)
    assert make("""Q=When's the "launch" $(error no) `false`?""", f"FROM={notes}").count("3 March") > 0
