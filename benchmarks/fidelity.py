"""Accuracy against coverage as the budget doubles, on the golden questions. A cliff anywhere on the curve fails it."""

import tempfile
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import samples
from answers import memory_of, token_f1
from harness import Scoreboard, arguments
from matplotlib.figure import Figure

from cortex.memory.lock import LOCK

GOLDENS = LOCK.goldens


def curve(memory, questions, budgets, model):
    """The mean coverage and the percentage right at each budget."""
    for budget in budgets:
        answers = [memory.ask(each["question"], budget=budget, model=model) for each in questions]
        right = (
            max(token_f1(answer.text or "", truth) for truth in question["answers"]) >= 0.5
            for question, answer in zip(questions, answers, strict=True)
        )
        yield fmean(answer.report.coverage for answer in answers), 100 * fmean(right)


def plot(curves, file):
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot([100 * coverage for coverage, _ in points], [right for _, right in points], "o-", label=name)
    axes.set(xscale="log", xlabel="Text read (%)", ylabel="Right answers (%)", ylim=(0, 100))
    axes.legend(frameon=False)
    figure.savefig(file)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--model", default="none", help="a language model; without it, the span reader is alone")
    parser.add_argument("--plot", type=Path, default=Path(tempfile.gettempdir(), "fidelity.png"))
    options = parser.parse_args()
    budgets = [GOLDENS.least_tokens * 2**n for n in range(3 if options.quick else GOLDENS.doublings + 1)]
    board, curves = Scoreboard("Fidelity"), {}
    for name in ("squad2",) if options.quick else ("squad2", "musique"):
        corpus, questions = samples.load(options.data, name, "held-out")
        questions = [each for each in questions if each["answerable"]][: GOLDENS.questions]
        if sha256(" ".join(each["id"] for each in questions).encode()).hexdigest()[:16] != GOLDENS.digests[name]:
            print(f"These are not the golden questions of {name}, so the figures cannot be compared with the docs'.")
        with tempfile.TemporaryDirectory() as scratch, memory_of(corpus, Path(scratch)) as memory:
            curves[name] = list(curve(memory, questions[: 40 if options.quick else None], budgets, options.model))
        for budget, (coverage, right) in zip(budgets, curves[name], strict=True):
            board.add(f"{name}: right at {budget:,} tokens, {coverage:.2%} of the text", right, "%")
        drop = max(more - less for (_, less), (_, more) in pairwise(curves[name]))
        board.add(f"{name}: the most lost by halving the budget", drop, " points", at_most=GOLDENS.cliff)
    plot(curves, options.plot)
    print(f"The plot is in {options.plot}.")
    board.finish()


if __name__ == "__main__":
    main()
