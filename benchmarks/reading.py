"""How fast `add` reads real PDFs, beside pdfplumber, and how much of a scan's text it recovers."""

import re
import shutil
import tempfile
import time
from collections import Counter
from io import BytesIO
from pathlib import Path

import pdfplumber
import psutil
import pypdfium2
from documents import real_documents, scanned
from harness import Scoreboard, arguments, interleaved, without_a_language_model

from cortex import Memory
from cortex.machine import usable_cpus
from cortex.memory.ingest import formats
from cortex.memory.tape import Document

MANUALS = ("bzip2.pdf", "fhs.pdf", "tutorial.pdf", "reference.pdf", "ngspice.pdf")


def speed(board: Scoreboard, name: str, paths: list[Path], rounds: int, scratch: Path) -> None:
    """The peer reads every tenth page of a long file, and its time is scaled up."""
    files = [file for path in paths for file in (path.iterdir() if path.is_dir() else [path])]
    pages = sum(len(pypdfium2.PdfDocument(file)) for file in files)
    step, cores = 10 if pages > 20 * len(files) else 1, []

    def add() -> None:
        start, used = time.perf_counter(), sum(psutil.Process().cpu_times()[:4])
        with Memory(tempfile.mkdtemp(dir=scratch)) as memory:
            assert memory.add(*paths).added == len(files)
        cores.append((sum(psutil.Process().cpu_times()[:4]) - used) / (time.perf_counter() - start))

    def plumb() -> None:
        for file in files:
            with pdfplumber.open(file) as pdf:
                for page in pdf.pages[::step]:
                    page.extract_text(), page.extract_tables(), page.close()

    seconds = interleaved({"ours": add, "peer": plumb}, rounds)
    sampled = sum(len(range(0, len(pypdfium2.PdfDocument(file)), step)) for file in files)
    ours, peer = pages / seconds["ours"], sampled / seconds["peer"]
    board.add(f"{name}, {pages:,} pages: pages a second", ours, peer=f"pdfplumber {peer:.3g}")
    board.add(f"{name}: against it", ours / peer, "×", at_least=8)
    board.add(f"{name}: cores in use, of {usable_cpus()}", cores[-1])


def single_pages(manual: Path, folder: Path) -> list[Path]:
    folder.mkdir()
    for index in range(len(whole := pypdfium2.PdfDocument(manual))):
        (page := pypdfium2.PdfDocument.new()).import_pages(whole, [index])
        page.save(folder / f"{index}.pdf")
    return sorted(folder.iterdir())


def recovery(board: Scoreboard, manuals: list[Path], each: int) -> None:
    """The truth is the words of the page's own text. A word counts if it comes back letter for letter."""
    found = total = pages = 0
    start = time.perf_counter()
    for manual in manuals:
        pdf = pypdfium2.PdfDocument(manual)
        for index in (len(pdf) * number // (each + 1) for number in range(1, each + 1)):
            scanned(manual, index).save(scan := BytesIO(), "PDF", resolution=200)
            read = (each.text for each in formats.read("scan.pdf", scan.getvalue()) if isinstance(each, Document))
            truth = _words(pdf[index].get_textpage().get_text_range().replace("\ufffe", ""))
            found, total, pages = found + (truth & _words(" ".join(read))).total(), total + truth.total(), pages + 1
    board.add(f"OCR: words recovered, of {total:,} on {pages} pages", 100 * found / total, "%", at_least=95)
    board.add("OCR: one page on one core", (time.perf_counter() - start) / pages, " s")


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", text))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["speed", "ocr"])
    given, board = parser.parse_args(), Scoreboard("Reading documents")
    without_a_language_model()
    manuals = [real_documents() / name for name in MANUALS[: 2 if given.quick else None]]
    rounds, scratch = 1 if given.quick else 2, Path(tempfile.mkdtemp())
    if given.only != "ocr":
        speed(board, "Manuals", manuals, rounds, scratch)
        files = single_pages(manuals[-1 if given.quick else -2], scratch / "pages")
        speed(board, "A folder of one-page files", [scratch / "pages"], rounds, scratch)
        speed(board, "The same, each named", files, rounds, scratch)
    if given.only != "speed":
        recovery(board, manuals, 1 if given.quick else 3)
    shutil.rmtree(scratch)
    board.finish()


if __name__ == "__main__":
    main()
