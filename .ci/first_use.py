"""Uses an emulated Cortex as a new user does: through its command line, with an empty home and piped output."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reportlab.pdfgen.canvas import Canvas

from cortex import verify
from cortex.inference.hub import ModelFiles
from cortex.inference.tokens import TOKENIZER_FILES
from cortex.memory.lock import LOCK

LAUNCH = "The launch in Łódź moved to 3 March."
NOTES = {"stand-up.md": LAUNCH, "clinic.md": "A physician prescribed antibiotics.", "pin.md": "The PIN is 4711."}
COMMAND_SECONDS = 1800
IN_ONE_PROCESS = """# consolidate, search, forget and back up
from cortex.memory import Memory, disposable_memory
with Memory() as memory:
    memory.consolidate()
    assert "physician" in memory.search("doctor medicine")[0].text and "4711" in memory.search("PIN")[0].text
    memory.forget(containing="4711")
    assert "4711" not in str(memory.search("PIN"))
    memory.backup("copy")
with disposable_memory("notes") as memory:
    assert memory.ask("When is the launch?", "notes").text == "3 March"
"""


class Cortex:
    def __init__(self, python: list[str], folder: Path) -> None:
        self._python, self._folder = python, folder
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("CORTEX_", "PYTHON"))}
        self._environment = inherited | {
            "CORTEX_HOME": "home",
            "CORTEX_MEMORY__MODEL": "none",
            "CORTEX_MEMORY__MODELS_FOLDER": "models",
            "LC_ALL": "C.UTF-8",  # Wine names files by it. Its code page is still cp1252
        }

    def python(self, *arguments: str) -> str:
        start = time.monotonic()
        done = subprocess.run(
            [*self._python, *arguments],
            cwd=self._folder,
            env=self._environment,
            input=b"",
            capture_output=True,
            timeout=COMMAND_SECONDS,
        )
        title = " ".join(arguments).splitlines()[0]
        print(f"{self._python[0]}: {title} ({time.monotonic() - start:.0f} s)", flush=True)
        if done.returncode:
            sys.exit(f"Exit status {done.returncode}:\n{(done.stdout + done.stderr).decode(errors='replace')}")
        return done.stdout.decode()

    def __call__(self, *arguments: str) -> str:
        return self.python("-m", "cortex", *arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--everything", action="store_true", help="go on to a PDF, the map, erasure and backups")
    parser.add_argument("python", nargs=argparse.REMAINDER, help="the command that starts the emulated Python")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_inputs(folder)
        cortex = Cortex(options.python, folder)
        add_ask_and_verify(cortex, folder)
        if options.everything:
            add_a_pdf(cortex, folder)
            map_forget_and_back_up(cortex, folder)


def write_inputs(folder: Path) -> None:
    """The models are fetched here, so that an emulator needs no network."""
    (folder / "notes").mkdir()
    for name, text in NOTES.items():
        (folder / "notes" / name).write_text(f"{text}\n", encoding="utf-8")
    for pin in (LOCK.models.reranker, LOCK.models.reader, LOCK.embedding.model):
        files, model = ModelFiles(pin["name"], pin["revision"]), folder / "models" / pin["name"]
        model.mkdir(parents=True)
        for file in (*files.fetch(["config.json"]), *files.fetch(*TOKENIZER_FILES), *files.weights()):
            (model / file.name).symlink_to(file.resolve())


def add_ask_and_verify(cortex: Cortex, folder: Path) -> None:
    cortex("add", "notes")
    answer = cortex("ask", "When is the launch in Łódź?", "--certificate", "launch.json")
    assert answer.startswith("3 March") and LAUNCH in answer, answer
    cortex("verify", "launch.json")
    assert verify.verdict(folder / "launch.json")["valid"], "the certificate does not verify on this machine"


def add_a_pdf(cortex: Cortex, folder: Path) -> None:
    """It is read in a worker process, which Wine can start and qemu cannot."""
    page = Canvas(str(folder / "gate.pdf"))
    page.drawString(72, 700, "The gate opens at six.")
    page.save()
    added = json.loads(cortex("add", "gate.pdf", "--json"))
    assert (added["added"], added["unseen"]) == (1, []), added


def map_forget_and_back_up(cortex: Cortex, folder: Path) -> None:
    cortex.python("-c", IN_ONE_PROCESS)
    assert not [*folder.glob("home/cache/memories/*")], "a disposable memory is left"
    assert json.loads(cortex("audit", "--memory", "copy", "--json"))["ok"]


if __name__ == "__main__":
    main()
