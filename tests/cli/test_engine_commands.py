import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cortex import Memory
from cortex.backends import Backend
from cortex.cli.app import app
from cortex.inference import Decoder

QUESTION = "What is the capital of France?"


@pytest.fixture(autouse=True)
def smallest_model(monkeypatch):
    monkeypatch.setenv("CORTEX_ADAPTIVE_ENGINE__MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")


def cortex(*arguments, expect=0, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == expect, result.output
    return json.loads(result.stdout) if "--json" in arguments else result


def test_run_with_no_flags_and_without_pytorch():
    shown = cortex("run", QUESTION).stdout
    assert "Paris" in shown
    script = "import sys; sys.modules.update(torch=None, transformers=None); from cortex.cli import main; main()"
    command = [sys.executable, "-c", script, "run", "-", "--json"]
    done = subprocess.run(command, input=QUESTION.encode("utf-16"), capture_output=True, check=True)
    assert json.loads(done.stdout)["text"] + "\n" == shown


def test_delegations_go_to_stderr_and_the_trace(tmp_path):
    shown = cortex("chat", "--trace", tmp_path / "trace.html", input="What is 48 * 51?\nWhat is 912 * 77?\n")
    assert "2448" in shown.stdout and "math" not in shown.stdout
    assert "→ math: 48 * 51\n  ← math: 2448" in shown.stderr
    assert (tmp_path / "trace.html").read_text(encoding="utf-8").count("<section>") == 2


def test_votes_are_shown_as_they_are_cast():
    shown = cortex("run", QUESTION, "--mode", "council", "--council-size", 3, "--choice", "Paris")
    assert shown.stdout == "Paris\n" and "agent 2 (temperature 0.53) votes Paris" in shown.stderr
    assert "Paris wins with 3 of 3 votes" in shown.stderr


def test_the_memory_is_read_only_on_request_and_then_no_query_leaves_unconfirmed(monkeypatch):
    def model(prompt):
        asked = prompt.rpartition("When is the launch?")[2]
        if "DELEGATE:search" in asked:
            return "Done."
        return (
            "[DELEGATE:search] 3 March [/DELEGATE]"
            if "RESULT" in asked
            else "[DELEGATE:recall] launch date [/DELEGATE]"
        )

    class Remote(Backend):
        name = "remote"

        def write(self, request):
            yield model(str(request.messages))
            return "stop", None

    monkeypatch.setattr("cortex.engine.generator.backend_for", lambda *_: Remote())
    monkeypatch.setattr("cortex.engine.workers.pool.recall", lambda query, memory: memory.search(query)[0].text)
    monkeypatch.setattr("cortex.engine.workers.pool.search", lambda *_: pytest.fail("a query was sent"))
    with Memory() as memory:
        memory.remember("The launch date is 3 March.")
    assert "3 March" not in str(cortex("run", "When is the launch?", "--json"))
    recalled, searched = cortex("run", "When is the launch?", "--recall", "--web", "--json")["worker_results"]
    assert "3 March" in recalled["output"] and "confirm" in searched["error"]


def test_the_form_of_a_reply(write):
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris"]}}, "required": ["city"]}
    path = write("schema.json", json.dumps(schema | {"additionalProperties": False}).encode("utf-8-sig"))
    assert json.loads(cortex("run", QUESTION, "--schema", path).stdout) == {"city": "Paris"}
    assert cortex("run", QUESTION, "--choice", "Oslo", "--choice", "Paris").stdout == "Paris\n"
    assert "Paris" not in cortex("run", QUESTION, "--stop", "Paris").stdout
    assert "--max-tokens raises it" in cortex("run", QUESTION, "--max-tokens", 1).stderr


def test_an_option_that_the_mode_ignores_is_pointed_out():
    notes = cortex("run", "Hi", "--mode", "DIRECT", "--council-size", 5, "--web", "--max-tokens", 1).stderr
    assert "Add --mode council" in notes and "not consulted" in notes


def test_the_model_cannot_command_the_terminal():
    assert cortex("run", "Hi", "--choice", "\x1b[2J[red]\u202e").stdout == "\ufffd[2J[red]\ufffd\n"


def test_chat_remembers_until_it_is_cleared():
    lines = "My name is Ada.\n\nWhat is my name?\n/clear\nMy name is Ada.\n/exit\nUnread\n"
    first, second, third = cortex("chat", "--json", "--max-tokens", 20, input=lines)["turns"]
    assert second["reused_tokens"] >= first["prompt_tokens"] and second["prompt"] == "What is my name?"
    assert (third["prompt_tokens"], third["text"]) == (first["prompt_tokens"], first["text"])


def test_ctrl_c_keeps_what_was_written(monkeypatch):
    steps, step = iter(range(3)), Decoder.step

    def interrupted(decoder, feeds):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        return step(decoder, feeds)

    monkeypatch.setattr(Decoder, "step", interrupted)
    result = cortex("run", "Write a story.", "--mode", "direct", "--json", expect=130)
    assert result["finish_reason"] == "interrupted" and result["total_tokens"] >= 3 and result["text"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "Hi", "--council-size", "0"], "council_size"),
        (["run", "Hi", "--trace", "/no/such/folder/trace.html"], "--trace"),
        (["chat", "--memory", "/no/such/memory"], "no memory at"),
        (["run", "Hi", "--mode", "loud"], "Bad mode"),
        (["run", " "], "empty"),
        (["run", "Hi", "--schema", __file__], "not valid JSON"),
        (["run", "Hi", "--top-p", "3"], "top_p"),
        (["run", "Hi", "--regex", "a", "--choice", "b"], "only one"),
        (["run", "Hi", "--regex", "("], "that form"),
        (["run", "Hi", "--model", "/no/such/folder"], "neither a folder"),
        (["run", "Hi", "--set", "adaptive_engine.turbo_quant.interval=50"], "multiple of 64"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    assert message in cortex(*arguments, "--json", expect=2)["error"]["message"]
