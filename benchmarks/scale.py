"""The memory at 10⁷, 10⁸ and 10⁹ tokens of real text. The whole run takes 8 GB of disk and about twenty minutes.

SQuAD 2.0 and 2wiki are buried in each memory, so that every size is asked the same questions.
"""

import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import samples
from answers import WITHOUT_LEARNING, token_f1
from harness import Scoreboard, arguments, without_a_language_model
from processes import alone, command_seconds
from queries import drawn_from
from samples import Row
from sources import corpus_of

from cortex import Memory

Figures = dict[str, float]
SETS = ("squad2", "2wiki")
SEARCHES, TIMED_ASKS, SCORED_ASKS, ROUNDS = 200, 30, 600, 5


def seconds_of(work: Callable[..., object], *given: object) -> float:
    start = time.perf_counter()
    work(*given)
    return time.perf_counter() - start


def ingest(folder: Path, corpus: list[Path]) -> Figures:
    shutil.rmtree(folder, ignore_errors=True)
    for file in (file for each in corpus for file in each.rglob("*") if file.is_file()):
        file.read_bytes()  # so that every size finds its files in the system's cache, as bm25s has its text in memory
    with Memory(folder) as memory:
        seconds, status = seconds_of(memory.add, *corpus), memory.status()
    return {
        "text": status.text_bytes / 1e6,
        "ingest": status.text_bytes / 1e6 / seconds,
        "disk": status.disk_bytes / 1e6,
    }


def bm25s_rate(corpus: list[Path]) -> float:
    from ingest import index_with_bm25s, passages

    texts = [text for folder in corpus for _, text in passages(folder)]
    return sum(len(text.encode()) for text in texts) / 1e6 / seconds_of(index_with_bm25s, texts)


def searching(folder: Path, queries: list[str]) -> list[float]:
    """The median and the 95th percentile, in milliseconds. No query is asked twice."""
    with Memory(folder) as memory:
        memory.search("zebras whispering opera")  # loads whatever a search can need
        times = [1000 * seconds_of(memory.search, query) for query in queries]
    return [statistics.median(times), statistics.quantiles(times, n=20)[-1]]


def asking(folder: Path, questions: list[str]) -> float:
    with Memory(folder, settings=WITHOUT_LEARNING) as memory:
        memory.ask(questions[0])
        return 1000 * statistics.median(seconds_of(memory.ask, question) for question in questions[1:])


def adding(folder: Path, notes: Path) -> Figures:
    """One small new file, from Python and from the command line."""
    notes.mkdir(exist_ok=True)

    def note() -> Path:
        file = notes / f"{time.time_ns()}.md"
        file.write_text(f"# Stand-up\n\nThe launch of build {file.stem} moved to 3 March.\n", encoding="utf-8")
        return file

    with Memory(folder) as memory:
        warm = statistics.median(seconds_of(memory.add, note()) for _ in range(2 * ROUNDS))
    cold = statistics.median(command_seconds("add", note(), "--memory", folder) for _ in range(ROUNDS))
    return {"warm add": 1000 * warm, "cold add": 1000 * cold}


def auditing(folder: Path) -> float:
    with Memory(folder) as memory:
        start = time.perf_counter()
        assert memory.audit().ok
        return time.perf_counter() - start


def consolidating(folder: Path) -> float:
    with Memory(folder) as memory:
        return seconds_of(memory.consolidate)


def in_use(folder: Path, queries: list[str], questions: list[str], rounds: int) -> Figures:
    figures = dict(zip(("median search", "search"), alone(searching, folder, queries)[0], strict=True))
    figures["warm ask"], figures["memory to answer"] = alone(asking, folder, questions)
    cold = [command_seconds("ask", question, "--memory", folder) for question in questions[:rounds]]
    return figures | {"cold ask": 1000 * statistics.median(cold)} | alone(adding, folder, folder.with_name("notes"))[0]


def scores(folders: dict[str, Path], asked: dict[str, list[Row]]) -> Figures:
    def percent(values: Iterable[float]) -> float:
        return 100 * statistics.fmean(values)

    with Memory(folders["squad2"], settings=WITHOUT_LEARNING) as memory:
        answerable, near = ([q for q in asked["squad2"] if q["answerable"] is kind] for kind in (True, False))
        right = percent(
            max(token_f1(text, truth) for truth in each["answers"]) >= 0.5
            for each in answerable[:SCORED_ASKS]
            for text in [memory.ask(each["question"]).text or ""]
        )
        answered = percent(memory.ask(each["question"]).text is not None for each in near[: SCORED_ASKS // 3])
    figures = {"squad2, right": right, "squad2, near misses answered": answered}
    with Memory(folders["2wiki"], settings=WITHOUT_LEARNING) as memory:
        for name, rerank in (("plain", False), ("reranked", True)):
            figures[f"2wiki, recall@5, {name}"] = percent(
                len(found.intersection(each["evidence"])) / len(each["evidence"])
                for each in asked["2wiki"]
                for found in [
                    {hit.record_id for hit in memory.search(each["question"], 5, rerank) if "2wiki" in hit.source}
                ]
            )
    return figures


def measure(exponent: int, scratch: Path, files: dict[str, Path], asked: dict[str, list[Row]], quick: bool) -> Figures:
    folder, corpus = scratch / f"memory{exponent}", corpus_of(exponent)
    drawn = drawn_from(corpus, 2 * SEARCHES, seed=exponent)
    theirs = [each["question"] for name in SETS for each in asked[name][: SEARCHES // 2]]
    questions = [each["question"] for each in asked["squad2"] if each["answerable"]][: 6 if quick else TIMED_ASKS]

    figures, figures["memory to ingest"] = alone(ingest, folder, corpus)
    if exponent == 8:
        figures["bm25s"] = alone(bm25s_rate, corpus)[0]
    with Memory(folder) as memory:
        memory.add(*files.values())
    figures["audit"] = figures["text"] / alone(auditing, folder)[0]
    figures |= in_use(folder, drawn[::2] + theirs, questions, 1 if quick else ROUNDS)
    if not quick:
        figures["consolidate"], figures["memory to consolidate"] = alone(consolidating, folder)
        mapped = in_use(folder, drawn[1::2] + theirs, questions, ROUNDS)
        figures |= {f"{name}, mapped": value for name, value in mapped.items()}
    return figures


def report(board: Scoreboard, sizes: dict[int, Figures]) -> None:
    """The largest size, with the smaller ones beside it. Targets hold at 10⁹."""
    top, is_full = sizes[max(sizes)], sizes.keys() == {7, 8, 9}

    def add(measure: str, name: str, unit: str, **target: float) -> None:
        smaller = ", ".join(f"{each[name]:.4g} at 1e{size}" for size, each in sizes.items() if each is not top)
        board.add(measure, top[name], unit, peer=smaller, **target if is_full else {})

    add("Text", "text", " MB")
    add("On disk", "disk", " MB")
    add("Ingest", "ingest", " MB/s")
    if is_full:
        peer = sizes[8]["bm25s"]
        board.add("  against bm25s at 1e8", top["ingest"] / peer, "×", peer=f"{peer:.1f} MB/s", at_least=2)
        board.add("  against its own rate at 1e7", top["ingest"] / sizes[7]["ingest"], "×", at_least=0.8)
    add("Peak memory to ingest", "memory to ingest", " GB", at_most=4)
    add("Audit", "audit", " MB/s", at_least=200)
    if "consolidate" in top:
        add("Consolidate", "consolidate", " s")
        add("Peak memory to consolidate", "memory to consolidate", " GB", at_most=8)
    for state in ("", ", mapped") if "consolidate" in top else ("",):
        add(f"Peak memory to answer{state}", f"memory to answer{state}", " GB", at_most=2)
        add(f"Search, median{state}", f"median search{state}", " ms")
        add(f"Search, 95th percentile{state}", f"search{state}", " ms", at_most=50)
        for name in (f"{job}{state}" for job in ("cold ask", "warm ask", "cold add", "warm add")):
            add(name.capitalize(), name, " ms")
            if is_full:
                board.add("  against 1e7", top[name] / sizes[7][name], "×", at_most=1.5)


def main() -> None:
    without_a_language_model()
    parser = arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", choices=(7, 8, 9), help="powers of ten (default: all)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build the memories here, and leave them")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the figures")
    given = parser.parse_args()
    board, sizes = Scoreboard("Scale"), {}
    with tempfile.TemporaryDirectory() as temporary:
        scratch, files, asked = given.keep or Path(temporary), {}, {}
        for name in SETS:
            rows, asked[name] = samples.load(given.data, name, "held-out")
            if name == "2wiki":  # a half of it is only 50 questions, and its file keeps their evidence together
                rows, asked[name] = samples.shuffled(rows), asked[name] + samples.load(given.data, name, "tune")[1]
            files[name] = scratch / "sets" / f"{name}.jsonl"
            files[name].parent.mkdir(parents=True, exist_ok=True)
            files[name].write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        alone(ingest, scratch / "compiled", corpus_of(7)[-1:])  # the first large add compiles its kernels
        for exponent in sorted(given.sizes or ([7] if given.quick else [7, 8, 9])):
            sizes[exponent] = measure(exponent, scratch, files, asked, given.quick)
            (scratch / "figures.json").write_text(json.dumps(sizes, indent=1), encoding="utf-8")
        report(board, sizes)
        if given.plot:
            from scale_plot import plot

            plot(sizes, given.plot)
        if not given.quick:
            for name, file in files.items():
                alone(ingest, scratch / name, [file])
            apart = scores({name: scratch / name for name in SETS}, asked)
            for name, score in scores(dict.fromkeys(SETS, scratch / f"memory{max(sizes)}"), asked).items():
                board.add(f"Buried: {name}", score, "%", peer=f"{apart[name]:.1f} alone")
                board.add("  points lost", (apart[name] - score) * (-1 if "misses" in name else 1), at_most=3)
    board.finish()


if __name__ == "__main__":
    main()
