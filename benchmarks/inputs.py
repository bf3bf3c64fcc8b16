"""Awkward inputs through the command line: how long `add` takes and how much memory, then `search`, `ask` and `show`.

Each input is made from Debian's manuals, and hides one fact that the three commands must find. bm25s is given the same
text in memory, as rows or as passages, and timed only for tokenising and indexing it.
"""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from email.utils import format_datetime
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from harness import Scoreboard, arguments, without_a_language_model
from ingest import PASSAGE_CHARACTERS, index_with_bm25s
from prose import debian_prose

FACT = "The Zorvath lighthouse was painted crimson by Ilse Quarrendon."
QUESTION = "Who painted the Zorvath lighthouse?"
PEER_CHARACTERS = 60_000_000  # bm25s holds several times its text in memory, so its rate is taken on this much


def texts(size: int, number: int, keep_lines: bool = False) -> Iterator[str]:
    """Stretches of prose of about `size` characters, no two alike, with the fact in the middle one."""

    def endless() -> Iterator[str]:
        for mark in count():
            for file in sorted(file for file in debian_prose().rglob("*") if file.is_file()):
                text = file.read_text(encoding="utf-8").replace(" the ", f" th{mark} " if mark else " the ")
                text = text if keep_lines else re.sub(r"[\s\x00-\x1f]+", " ", text)
                yield from (text[at : at + size] for at in range(0, len(text) - size, size))

    for place, text in enumerate(islice(endless(), number)):
        yield FACT + "\n\n" * keep_lines if place == number // 2 else text


def moment(number: int) -> datetime:
    return datetime(2020, 1, 1) + timedelta(seconds=97 * number)


def rows_of(pieces: list[str]) -> Iterator[dict[str, str]]:
    for n, text in enumerate(pieces):
        yield {"id": f"m{n}", "time": moment(n).isoformat(), "author": f"user{n % 50}", "text": text}


def write_files(path: Path, pieces: list[str]) -> None:
    for n, text in enumerate(pieces):
        if n % 1000 == 0:
            (folder := path / f"{n // 1000}").mkdir(parents=True)
        (folder / f"{n}.txt").write_text(text, encoding="utf-8")


def write_text(path: Path, pieces: list[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(piece if piece.endswith("\n") else f"{piece} " for piece in pieces)


def write_jsonl(path: Path, pieces: list[str]) -> None:
    write_text(path, [json.dumps(row) + "\n" for row in rows_of(pieces)])


def write_csv(path: Path, pieces: list[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "time", "author", "text"])
        writer.writeheader()
        writer.writerows(rows_of(pieces))


def write_mbox(path: Path, pieces: list[str]) -> None:
    mails = (
        f"From user{n % 50}@example.org {moment(n).ctime()}\nFrom: user{n % 50}@example.org\nTo: list@example.org\n"
        f"Subject: Thread {n // 5}\nDate: {format_datetime(moment(n))}\nMessage-ID: <{n}@example.org>\n"
        f"References: <{n - n % 5}@example.org>\nMIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\n"
        f"Content-Transfer-Encoding: 8bit\n\n{re.sub(r'(?m)^From ', '>From ', text)}\n\n"
        for n, text in enumerate(pieces)
    )
    write_text(path, list(mails))


def write_pdf(path: Path, pieces: list[str]) -> None:
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(str(path))
    for text in pieces:
        page = canvas.beginText(50, 800)
        page.setFont("Helvetica", 10)
        page.textLines(re.findall(r"\S.{0,90}(?= |$)", text))
        canvas.drawText(page)
        canvas.showPage()
    canvas.save()


# By file name: what it is, how it is written, the size and number of its pieces, and whether they keep their lines.
INPUTS: dict[str, tuple[str, Callable[[Path, list[str]], None], int, int, bool]] = {
    "note.txt": ("one small file", write_text, 400, 5, True),
    "tiny": ("200,000 tiny files", write_files, 200, 200_000, True),
    "huge.txt": ("one 500 MB file", write_text, 10_000, 50_000, True),
    "line.txt": ("one 10 MB line", write_text, 10_000, 1000, False),
    "book.pdf": ("a 2,000-page PDF", write_pdf, 3000, 2000, False),
    "list.mbox": ("50,000 mails", write_mbox, 2000, 50_000, True),
    "short.csv": ("300,000 short CSV rows", write_csv, 150, 300_000, False),
    "short.jsonl": ("300,000 short JSONL rows", write_jsonl, 150, 300_000, False),
    "long.jsonl": ("100,000 long JSONL rows", write_jsonl, 800, 100_000, False),
}


def prepare(path: Path, share: float) -> tuple[float, float]:
    """Write an input. Returns the megabytes of its text, and the seconds that bm25s takes for that much."""
    _, write, size, number, keep_lines = INPUTS[path.name]
    pieces = list(texts(size, max(int(number * share), min(number, 5)), keep_lines))
    write(path, pieces)
    step, some = PASSAGE_CHARACTERS, pieces[: PEER_CHARACTERS // size]
    passages = [text[at : at + step] for text in some for at in range(0, len(text), step)]
    index_with_bm25s([FACT])  # its imports are not timed
    start = time.perf_counter()
    index_with_bm25s(passages)
    seconds = (time.perf_counter() - start) * len(pieces) / len(some)
    return sum(len(text.encode()) for text in pieces) / 1e6, seconds


def cortex(memory: Path, *words: object) -> tuple[Any, float, float]:
    """A command's JSON, its seconds with the start of its process, and its peak memory in megabytes."""
    command = [str(Path(sys.executable).with_name("cortex")), *map(str, words), "--json", "--memory", str(memory)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    return json.loads(output), time.perf_counter() - start, usage.ru_maxrss / 1000


def main() -> None:
    without_a_language_model()
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=INPUTS, default=list(INPUTS))
    given = parser.parse_args()
    board = Scoreboard("Awkward inputs" + ", at a hundredth of their size" * given.quick)
    for name in given.only:
        with tempfile.TemporaryDirectory() as scratch:
            what, path, memory = INPUTS[name][0], Path(scratch, name), Path(scratch, "memory")
            # A child's peak counts what its parent held, so the text never enters this process.
            with ProcessPoolExecutor(1, get_context("spawn")) as apart:
                megabytes, peer = apart.submit(prepare, path, 0.01 if given.quick else 1).result()
            _, seconds, peak = cortex(memory, "add", path)
            board.add(f"{what}: add {megabytes:.3g} MB of text", seconds, " s", peer=f"bm25s {peer:.3g} s")
            board.add("  peak memory", peak, " MB", at_most=1500 if name == "huge.txt" else None)
            board.add("  add again", cortex(memory, "add", path)[1], " s")
            found, searching, _ = cortex(memory, "search", "Zorvath lighthouse")
            hit = found["hits"][0]
            answer, asking, _ = cortex(memory, "ask", QUESTION)
            shown, showing, _ = cortex(memory, "show", hit["record_id"])
            for command, seconds in (("search", searching), ("ask", asking), ("show", showing)):
                board.add(f"  {command}", seconds, " s")
            right = sum("Quarrendon" in json.dumps(each) for each in (hit, answer, shown))
            board.add("  of these three, found the fact", right, at_least=3)
    board.finish()


if __name__ == "__main__":
    main()
