"""Fits the confidence model on the tuning halves, and prints the [weights] of cortex.lock with their cross-validation.

Every question goes to every reader. What they found is kept in --work, so a second fit reads nothing.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import samples
from answers import token_f1
from harness import arguments, read_jsonl
from question_sets import collections, grader, memory_for, memory_of_rows, recorded
from samples import Row
from scipy.optimize import minimize
from scipy.special import expit

from cortex import Memory
from cortex.folders import user_folder
from cortex.memory.answer.decide import overrules
from cortex.memory.answer.readers.sentences import SentenceReader
from cortex.memory.fences.answers import ClosedAnswer
from cortex.memory.lock import LOCK
from cortex.memory.text.questions import Shape, shape_of

# How many questions are taken from each set, and what one counts for. People's own files are what matters most.
SETS = {
    "written": (None, 3),
    "everyday": (None, 3),
    "cases": (None, 2),
    "squad2": (44, 2),
    "clapnq": (16, 1),
    "mtrag": (12, 1),
    "locomo": (20, 1),
    "musique": (16, 1),
}
# Each signal with the sign that its weight must have. With a few hundred examples, a free fit would learn noise.
SHARED = {
    **dict.fromkeys(["relevance", "cosine", "amends", "line_coverage", "margin", "prose_margin"], 1),
    **dict.fromkeys(["behind", "lacks_rarest", "missing_name", "unshown_equal", "rival"], -1),
    "prose": 0,
}
CHECKED = {
    "seconded": 1,
    "entailment": 1,
    "contradiction": -1,
    "reworded": -1,
    "left_out": -1,
    "number": 0,
    "listed": 0,
    "verdict": 0,
}
SIGNALS = {
    "span": SHARED,
    "sentences": SHARED | {"line_relevance": 1, "wants_a_fact": -1, "after_model": -1, "verdict": 0},
    "server": SHARED | CHECKED,
    "model": SHARED | CHECKED | {"confirmed": 1, "first_token": 1, "least_token": 1, "mean_token": 1, "declining": -1},
}
PENALTY, FOLDS = 6.0, 10


def examples(memory: Memory, question: Row, is_right: Callable[[ClosedAnswer], bool]) -> Iterator[Row]:
    """Each finding of the question's look-up. Those of a part or a hop have no label."""
    with recorded() as readings:
        answer = memory.ask(question["question"], history=question.get("history", ()))
        for look_up in {reading.look_up for reading in readings}:
            look_up._read(SentenceReader(memory._models), look_up.shown)
    whole = [
        reading
        for reading in readings
        if reading.look_up.question == (answer.understood or question["question"].strip())
    ]
    findings = {(found.reader, found.answer.text): found for reading in whole[::-1] for found in reading.findings}
    # The span reader's words count only where they could stand: at their best, for a fact that nothing overrules.
    spans = [found for found in findings.values() if found.reader == "span"]
    best = max(spans, key=lambda found: found.signals["margin"] + found.signals["relevance"], default=None)
    is_alone = (
        best and shape_of(question["question"]) is Shape.FACT and not any(overrules(other, best) for other in spans)
    )
    for found in (found for found in findings.values() if found.reader != "span" or (found is best and is_alone)):
        labels = {"question": question["question"], "text": found.answer.text, "is_right": is_right(found.answer)}
        yield labels | {
            "reader": found.reader,
            "signals": {name: float(value) for name, value in found.signals.items()},
        }


def collect(name: str, data: Path, work: Path) -> Iterator[Row]:
    def is_graded_right(question: Row, answer: ClosedAnswer) -> bool:
        quotes = [(quote.passage.source, quote.text) for claim in answer.claims for quote in claim.quotes]
        return bool(grader(data)["grade"](question, answer.text, quotes) == "right")

    def matches(question: Row, answer: ClosedAnswer) -> bool:
        return any(
            token_f1(answer.text, str(truth)) >= 0.4 or str(truth).lower().strip(".") in answer.text.lower()
            for truth in question["answers"]
        )

    if name in ("squad2", "locomo", "musique"):
        corpus, questions = samples.load(data, name, "tune")
        for question in questions[: SETS[name][0]]:
            with memory_of_rows(corpus, question.get("scope"), work / name) as memory:
                yield from examples(memory, question, partial(matches, question))
    else:
        for collection in collections(data, name, "tune", SETS[name][0]):
            with memory_for(collection, work) as memory:
                for question in collection.questions:
                    yield from examples(memory, question, partial(is_graded_right, question))


def fitted(values: np.ndarray, labels: np.ndarray, counts: np.ndarray, signs: list[int]) -> np.ndarray:
    """The bias, then the weights. The penalty is on each weight in units of its signal's spread."""
    spreads = np.array([0, *(values[:, 1:].std(axis=0) + 0.1)])

    def loss(weights: np.ndarray) -> float:
        logits = values @ weights
        return float(
            counts @ (np.logaddexp(0, logits) - labels * logits) + PENALTY * np.square(weights * spreads).sum()
        )

    bounds = [(None, None), *({1: (0, None), -1: (None, 0), 0: (None, None)}[sign] for sign in signs)]
    return minimize(loss, np.zeros(values.shape[1]), bounds=bounds).x


def fit(reader: str, rows: list[Row]) -> None:
    signs = SIGNALS[reader]
    # A server cannot be made to answer, so it stands for the local model where that would not have declined.
    willing = [row for row in rows if row["reader"] == "model" and row["signals"]["declining"] < 0]
    rows = willing if reader == "server" else [row for row in rows if row["reader"] == reader]
    values = np.array([[1, *(row["signals"].get(name, 0) for name in signs)] for row in rows])
    labels, counts = np.array([row["is_right"] for row in rows]), np.array([SETS[row["set"]][1] for row in rows])
    weights = zip(["bias", *signs], fitted(values, labels, counts, list(signs.values())), strict=True)
    print(
        f"[weights.{reader}]", *(f"{name} = {weight:.3f}" for name, weight in weights if abs(weight) > 0.001), sep="\n"
    )
    folds, chances = np.array([sum(row["question"].encode()) % FOLDS for row in rows]), np.zeros(len(rows))
    for held in (folds == fold for fold in range(FOLDS)):
        chances[held] = expit(values[held] @ fitted(values[~held], labels[~held], counts[~held], list(signs.values())))
    for name in SETS:
        own = np.array([row["set"] == name for row in rows])
        passing = ((bar, own & (chances >= bar)) for bar in (0, 0.5, 0.6, 0.7, 0.8, 0.9))
        print(
            f"# {name}, right/wrong:",
            *(f"{labels[kept].sum()}/{(~labels[kept]).sum()} from {bar};" for bar, kept in passing),
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--work", type=Path, default=user_folder("cache") / "benchmarks" / "confidence")
    given, rows = parser.parse_args(), []
    LOCK.confidence.settling, LOCK.plans.fewest_hop_words = 2, 1000  # neither the span reader nor hops may end it
    for name in SETS:
        if not (file := given.work / f"{name}.findings.jsonl").exists():
            lines = [json.dumps(row | {"set": name}) + "\n" for row in collect(name, given.data, given.work)]
            file.write_text("".join(lines), encoding="utf-8")
        rows += read_jsonl(file)
    for reader in SIGNALS:
        fit(reader, rows)


if __name__ == "__main__":
    main()
