"""The map: how fast it is built and fired, and how true its communities, gists, surprises and dates are.

Speed is measured on Debian's manuals and dictionaries, three times over with small changes: 10⁸ tokens. With --quick
it is measured on a third of the Python manual, and the targets that depend on size are not checked.
"""

import argparse
import random
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import chronicle
import numpy as np
import planted
import retrieval
import samples
from harness import Scoreboard, arguments, read_jsonl
from prose import debian_prose
from sklearn.metrics import normalized_mutual_info_score

from cortex import Memory, verify
from cortex.memory import Quote
from cortex.memory.map.store.files import Store
from cortex.memory.map.store.hypergraph import fire
from cortex.memory.tape import Tape

PIECE_BYTES = 100_000
PARTS = ("speed", "communities", "surprises", "layers", "chronicle")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="measure this part, and not all")
    parser.add_argument("--copies", type=int, default=3, help="how many times over the prose is taken")
    options = parser.parse_args()
    board = Scoreboard("The map")
    with tempfile.TemporaryDirectory() as temporary:
        for part in options.only or PARTS:
            globals()[f"measure_{part}"](board, options, Path(temporary, part))
    board.finish()


def measure_speed(board: Scoreboard, options: argparse.Namespace, folder: Path) -> None:
    source = debian_prose() / "python3.11-doc" if options.quick else debian_prose()
    files = write_pieces(source, 1 if options.quick else options.copies, folder / "text")
    files = files[: len(files) // 3] if options.quick else files
    sizes = np.cumsum([file.stat().st_size for file in files])
    warm, tenth, most = sizes.searchsorted(sizes[-1] * np.array([0.01, 0.099, 0.99])) + 1

    def target(figure: float) -> float | None:
        return None if options.quick else figure

    for name, count in (("warm", warm), ("tenth", tenth)):  # the first run pays for the imports
        with Memory(folder / name) as memory:
            memory.add(*files[:count])
            small = seconds(memory.consolidate)
    with Memory(folder / "whole") as memory:
        memory.add(*files[:most])
        whole = seconds(memory.consolidate)
        megabytes = sizes[most - 1] / 1e6
        board.add(f"Building the map of {megabytes:.0f} MB", megabytes / whole, " MB/s", at_least=target(1.5))
        board.add(
            "  peak memory, without its workers", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, " MB"
        )
        growth = whole / small * 10 * sizes[tenth - 1] / sizes[most - 1]
        board.add("10× the text costs", growth, "×", at_most=target(12))
        # All of `add` is counted, the tape and the lexical index too: a small addition joins the map inside it.
        more = seconds(lambda: (memory.add(*files[most:]), memory.consolidate()))
        board.add("Adding 1%, as a share of a rebuild", 100 * more / whole, "%", at_most=target(3))
        board.add("Firing from 10 passages, median", 1000 * firing_seconds(memory), " ms", at_most=target(1))
        by_meaning = [seconds(lambda: memory.search("zzyzx qwfp feline automobile")) for _ in range(9)]
        board.add("A search that scans the embeddings, median", 1000 * statistics.median(by_meaning), " ms")
        board.add("Listing surprises", seconds(memory.connections), " s")


def measure_communities(board: Scoreboard, options: argparse.Namespace, folder: Path) -> None:
    rows = samples.shuffled(read_jsonl(options.data / "squad2" / "corpus.jsonl"))
    with retrieval.remembering([{"id": row["id"], "text": row["text"]} for row in rows], folder) as memory:
        areas = [each for region in memory.map(limit=1000, depth=2).areas for each in region.areas or [region]]
        found = {
            card.quote.record_id: area.address for area in areas for card in memory.map(area.address, limit=1000).cards
        }
        score = normalized_mutual_info_score([row["title"] for row in rows], [found[row["id"]] for row in rows])
        articles = len({row["title"] for row in rows})
        board.add(f"NMI of {len(areas)} communities against {articles} articles", score, at_least=0.85)
        texts = {row["id"]: row["text"] for row in rows}

        def closes(words: str, quote: Quote) -> bool:
            return quote.text in texts[quote.record_id] and verify.find_span(words, quote.text) is not None

        lines = [closes(line.text, line.quotes[0]) for area in areas for line in area.gist]
        board.add(f"Gist lines that close against the text ({len(lines)})", percent(lines), "%", at_least=100)
        labels = [area.keywords[0] for area in areas]
        paths = [memory.connections(a, b) for a, b in pairwise(labels)]
        relations = [
            all(closes(words, quote) for quote in (each.first, each.second) for words in (quote.text, *each.shared))
            for result in (memory.connections(limit=100), *paths)
            for each in result.connections
        ]
        board.add(f"Relations that close against the text ({len(relations)})", percent(relations), "%", at_least=100)


def measure_surprises(board: Scoreboard, options: argparse.Namespace, folder: Path) -> None:
    """Ten pairs at a time are hidden, each side in another document, and sought among the first 20 surprises."""
    articles: dict[str, list[str]] = {}
    for row in read_jsonl(options.data / "squad2" / "corpus.jsonl"):
        articles.setdefault(row["title"], []).append(row["text"])
    hosts = {"SQuAD's articles": articles}
    if not options.quick:
        manual = sorted((debian_prose() / "python3.11-doc").rglob("library/*.txt"))[::2]
        hosts["Python's manual"] = {file.name: file.read_text(encoding="utf-8").split("\n\n") for file in manual}
    for name, documents in hosts.items():
        found = []
        for number, (half, alone) in enumerate((half, alone) for half in (0, 1) for alone in (True, False)):
            pairs, place = planted.PAIRS[half::2], folder / f"{name} {number}"
            planted.plant(documents, pairs, alone, place / "text")
            with Memory(place / "memory") as memory:
                memory.add(place / "text")
                shown = [f"{each.first.text} {each.second.text}" for each in memory.connections().connections]
            found += [any(one in each and other in each for each in shown) for one, other in pairs]
        board.add(f"Planted connections in the top 20, in {name} ({len(found)})", percent(found), "%", at_least=80)


def measure_layers(board: Scoreboard, options: argparse.Namespace, folder: Path) -> None:
    retrieval.measure_layers(board, options.data, folder, options.quick)


def measure_chronicle(board: Scoreboard, options: argparse.Namespace, folder: Path) -> None:
    chronicle.measure(board, options)


def write_pieces(source: Path, copies: int, folder: Path) -> list[Path]:
    """The text as files of at most 100 KB in a seeded order, so that any first part is a fair sample."""
    folder.mkdir(parents=True)
    files = []
    for copy in range(copies):
        for file in sorted(file for file in source.rglob("*") if file.is_file()):
            text = file.read_bytes().replace(b" the ", b" th%d " % copy) if copy else file.read_bytes()
            for piece in pieces(text):
                files.append(folder / f"{len(files)}-{file.name}")
                files[-1].write_bytes(piece)
    random.Random(0).shuffle(files)
    return files


def pieces(text: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(text):
        end = text.find(b"\n", start + PIECE_BYTES) + 1 or len(text)
        yield text[start:end]
        start = end


def firing_seconds(memory: Memory) -> float:
    tape = Tape(memory.folder / "tape")
    chart = Store(memory.folder / "index", tape).chart()
    tape.close()
    origins = np.random.default_rng(0).integers(len(chart.areas), size=(2000, 10))
    return statistics.median(seconds(lambda rows=rows: fire(chart, rows, np.ones(10), 50)) for rows in origins)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def percent(outcomes: list[bool]) -> float:
    return 100 * statistics.fmean(outcomes)


if __name__ == "__main__":
    main()
