"""Measures how much of each question's evidence `Memory.search` finds, beside bm25s with stemming.

Targets apply to all of the held-out half, so --quick checks none.
Both halves are shown together too, because one can be as few as 50 questions.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import bm25s
import leases
import planted
import samples
import Stemmer
from harness import Scoreboard, arguments
from samples import Row, Split

from cortex.memory import Memory
from cortex.memory.lock import LOCK

Searcher = Callable[[str, int], list[str]]
Recalls = dict[int, float]


class Task(NamedTuple):
    name: str
    depths: tuple[int, ...]
    titles: bool = True
    target: float | None = None
    reranked_target: float | None = None
    most_questions: int | None = None


TASKS = [
    Task("locomo", (10,), target=66, reranked_target=75),
    Task("2wiki", (5,), reranked_target=95),
    Task("musique", (5,), reranked_target=75),
    Task("2wiki", (5,), titles=False),
    Task("musique", (5,), titles=False),
    Task("squad2", (1, 5, 12), most_questions=400),
]
PARAPHRASES = Task("questions with none of their passage's words", (10,))
QUICK_QUESTIONS, QUICK_RERANKED = 60, 6
# How each layer is switched off.
LAYERS = {
    "sequence": (LOCK.surroundings, "lenders", 0),
    "names and links": (LOCK.bridges, "origins", 0),
    "meaning": (LOCK.meaning, "weak_match", 0),
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", choices=("tune", "held-out", "both"), help="default: both, or held-out with --quick")
    options = parser.parse_args()
    options.split = options.split or ("held-out" if options.quick else "both")
    splits: list[Split] = ["held-out", "tune"] if options.split == "both" else [options.split]
    board = Scoreboard("Evidence recall, in percent. The peer is bm25s")
    with tempfile.TemporaryDirectory() as temporary:
        for number, task in enumerate(TASKS):
            measure(board, task, options.data, splits, Path(temporary, str(number)), options.quick)
        measure_leases(board, Path(temporary, "leases"))
    board.finish()


def measure(board: Scoreboard, task: Task, data: Path, splits: list[Split], folder: Path, quick: bool) -> None:
    results: dict[tuple[str, Split], list[Recalls]] = {}
    seconds: dict[str, list[float]] = {}
    most = QUICK_QUESTIONS if quick else task.most_questions
    halves = {split: samples.load(data, task.name, split) for split in splits}
    asked = {
        split: [each for each in questions if each["answerable"] and each["evidence"]][:most]
        for split, (_, questions) in halves.items()
    }
    for scope, rows in scopes(task, halves[splits[0]][0]):
        with remembering(rows, folder / str(scope)) as memory:
            memory.consolidate()
            searchers = {"plain": cortex(memory, False), "reranked": cortex(memory, True), "peer": peer(rows)}
            for split, questions in asked.items():
                for name, search in searchers.items():
                    sample = questions[: QUICK_RERANKED if quick and name == "reranked" else None]
                    for question in (each for each in sample if each.get("scope") == scope):
                        start = time.perf_counter()
                        found = search(question["question"], max(task.depths))
                        seconds.setdefault(name, []).append(time.perf_counter() - start)
                        results.setdefault((name, split), []).append(recalls(found, question, task.depths))
    report(board, task, results, splits, quick)
    for name in ("plain", "reranked"):
        board.add(f"  median time, {name}", 1000 * statistics.median(seconds[name]), " ms")


def report(
    board: Scoreboard, task: Task, results: dict[tuple[str, Split], list[Recalls]], splits: list[Split], quick: bool
) -> None:
    def mean(name: str, halves: list[Split], depth: int) -> float:
        return 100 * statistics.fmean(each[depth] for split in halves for each in results[name, split])

    groups = {splits[0]: splits[:1]} | ({"both halves": splits} if splits[1:] else {})
    for depth in task.depths:
        for name, target in (("plain", task.target), ("reranked", task.reranked_target)):
            is_sample = quick and name == "reranked"
            for group, halves in groups.items():
                count = sum(len(results[name, split]) for split in halves)
                board.add(
                    f"{task.name}{'' if task.titles else ' without titles'} @{depth}, {name}, {group} ({count})",
                    mean(name, halves, depth),
                    peer="" if is_sample else f"{mean('peer', halves, depth):.1f}",
                    at_least=target if group == "held-out" and not quick else None,
                )


def measure_layers(board: Scoreboard, data: Path, folder: Path, quick: bool, split: Split = "held-out") -> None:
    """What each layer of plain search gains: recall with all of them, and how far it falls without each."""
    for number, task in enumerate([PARAPHRASES, *(TASKS[:1] if quick else TASKS)]):
        corpus, questions = samples.load(data, "squad2" if task is PARAPHRASES else task.name, split)
        if task is PARAPHRASES:
            hidden, questions = planted.paraphrases()
            corpus += hidden
        asked = [each for each in questions if each["answerable"] and each["evidence"]]
        depth, results = task.depths[-1], {name: [] for name in ("all", *LAYERS)}
        for scope, rows in scopes(task, corpus):
            if ours := [each for each in asked[: QUICK_QUESTIONS if quick else 400] if each.get("scope") == scope]:
                with remembering(rows, folder / f"{number} {scope}") as memory:
                    memory.consolidate()
                    for name, found in results.items():
                        with patch.object(*LAYERS[name]) if name in LAYERS else nullcontext():
                            hits = (cortex(memory, False)(each["question"], depth) for each in ours)
                            found += [recalls(*pair, (depth,))[depth] for pair in zip(hits, ours, strict=True)]
        whole = 100 * statistics.fmean(results["all"])
        board.add(f"{task.name}{'' if task.titles else ' without titles'} @{depth} ({len(results['all'])})", whole)
        for name in LAYERS:
            board.add(f"  gained by {name}", whole - 100 * statistics.fmean(results[name]), " points")


def measure_leases(board: Scoreboard, folder: Path) -> None:
    """How often the first hit is the clause that answers, in the right party's lease."""
    right = []
    for layout in leases.LAYOUTS:
        questions = [each for each in leases.write_leases(folder / layout, layout, seed=1) if each.file]
        with Memory(folder / f"{layout} memory") as memory:
            memory.add(folder / layout)
            for text, file, figure in questions:
                [hit] = memory.search(text, 1)
                right.append(Path(hit.source).name == file and str(figure) in hit.text)
    board.add(f"40 near-identical leases @1, plain ({len(right)})", 100 * statistics.fmean(right))


def scopes(task: Task, corpus: list[Row]) -> Iterator[tuple[str | None, list[Row]]]:
    """The rows of each memory. The multi-hop files keep a question's evidence together, so they are shuffled."""
    rows = samples.shuffled(corpus) if task.name in ("2wiki", "musique") else corpus
    rows = rows if task.titles else [{name: row[name] for name in ("id", "text")} for row in rows]
    for scope in dict.fromkeys(row.get("scope") for row in rows):
        yield scope, [row for row in rows if row.get("scope") == scope]


def remembering(rows: list[Row], folder: Path) -> Memory:
    folder.mkdir(parents=True)
    file = folder / "corpus.jsonl"
    file.write_bytes(samples.as_jsonl(rows))
    memory = Memory(folder / "memory")
    memory.add(file)
    return memory


def cortex(memory: Memory, rerank: bool) -> Searcher:
    return lambda query, k: [hit.record_id for hit in memory.search(query, k, rerank=rerank)]


def peer(rows: list[Row]) -> Searcher:
    """It is given the titles and the dates in words, as Cortex's index has them."""
    stemmer = Stemmer.Stemmer("english")

    def tokenize(texts: list[str]) -> object:
        return bm25s.tokenize(texts, stopwords="en", stemmer=stemmer, show_progress=False)

    dates = (f"{datetime.fromisoformat(row['time']):%d %B %Y}" if row.get("time") else "" for row in rows)
    texts = [f"{row.get('title') or ''}\n{date}\n{row['text']}" for row, date in zip(rows, dates, strict=True)]
    index = bm25s.BM25()
    index.index(tokenize(texts), show_progress=False)
    return lambda query, k: [rows[n]["id"] for n in index.retrieve(tokenize([query]), k=k, show_progress=False)[0][0]]


def recalls(found: list[str], question: Row, depths: tuple[int, ...]) -> Recalls:
    evidence = set(question["evidence"])
    return {depth: len(evidence.intersection(found[:depth])) / len(evidence) for depth in depths}


if __name__ == "__main__":
    main()
