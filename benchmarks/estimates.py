"""Do the intervals of sampled counts hold, and is the residuum's floor really a floor?"""

import random
import tempfile
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
import samples
from answers import memory_of
from harness import Scoreboard, arguments
from scipy.stats import binomtest

from cortex.memory.answer.counting.field import survey
from cortex.memory.lock import LOCK

POPULATION, SAMPLE, PROPOSED = 20_000, 200, 20
PREVALENCES = (0.001, 0.005, 0.02, 0.1, 0.25, 0.5)


def trial(matching, seed, kind):
    """The first `matching` items match. Importance is right about half of its proposals, or about none."""
    dice, found = random.Random(f"proposals {seed}"), 0
    hits = min(PROPOSED // 2, matching) if kind == "good proposals" else 0
    proposals = [*dice.sample(range(matching), hits), *dice.sample(range(matching, POPULATION), PROPOSED - hits)]

    def test(items):
        nonlocal found
        if kind == "stopped at the third match" and found >= 3:
            return None
        verdicts = [item < matching for item in items]
        found += sum(verdicts)
        return verdicts

    # A reader who may stop on what they see has no fixed size, as under a budget of time.
    size = POPULATION if kind == "stopped at the third match" else SAMPLE
    return survey(range(POPULATION), proposals, size, test, seed, LOCK.dial.batch)


@cache
def simple_width(matches, size):
    low, high = binomtest(matches, size).proportion_ci(method="exact")
    return POPULATION * (high - low)


def intervals(board, trials):
    for kind in ("good proposals", "useless proposals", "stopped at the third match"):
        covered, widths, whole_widths, biases = [], [], [], []
        for prevalence in PREVALENCES:
            matching = round(prevalence * POPULATION)
            tallies = [
                trial(matching, seed, kind)
                for seed in range(trials // (10 if "stopped" in kind and prevalence < 0.01 else 1))
            ]
            covered.append(fmean(each.interval[0] <= matching <= each.interval[1] for each in tallies))
            ours = fmean(each.interval[1] - each.interval[0] for each in tallies)
            for size, ratios in ((SAMPLE, widths), (SAMPLE + PROPOSED, whole_widths)):
                draws = np.random.default_rng(0).hypergeometric(matching, POPULATION - matching, size, trials)
                ratios.append(ours / fmean(simple_width(int(matches), size) for matches in draws))
            biases.append(abs(fmean(each.value for each in tallies) / matching - 1))
        board.add(f"Coverage at the worst prevalence, {kind}", 100 * min(covered), "%", at_least=94)
        if "stopped" not in kind:
            peer = f"{max(whole_widths):.3f}× if the proposed reads were drawn too"
            board.add(f"Width against a simple sample's, at worst, {kind}", max(widths), "×", peer=peer, at_most=1)
            board.add(f"Error of the mean estimate, at worst, {kind}", 100 * max(biases), "%")


def residuum(board, data, count, scratch):
    """The true miss is the labelled evidence that the answer neither quoted nor read."""
    from cortex.memory.answer.budget import Budget, Meter
    from cortex.memory.answer.choir import Choir
    from cortex.memory.answer.inquiry import Inquiry
    from cortex.memory.answer.look_up import look_up

    measured = []
    for name in ("squad2", "locomo", "musique"):
        corpus, questions = samples.load(data, name, "held-out")
        questions, pairs = [each for each in questions if each["answerable"]][:count], []
        measured.append(pairs)
        for scope in {each.get("scope", "") for each in questions}:
            with memory_of(
                [row for row in corpus if row.get("scope", "") == scope], scratch / f"{name}{scope}"
            ) as memory:
                for question in (each for each in questions if each.get("scope", "") == scope):
                    passages = memory._corpus(None, None)
                    inquiry = Inquiry(passages, memory._models, Meter(Budget()), Choir(None, passages))
                    outcome = look_up(inquiry, question["question"])
                    missed = set(question["evidence"]) - {passage.record.id for passage in outcome.read}
                    pairs.append((outcome.missed, len(missed)))
        found = f"it finds {sum(min(pair) for pair in pairs)} of {sum(miss for _, miss in pairs)} missed passages"
        held = 100 * fmean(floor <= miss for floor, miss in pairs)
        board.add(f"Residuum at or under the true miss, {len(pairs)} of {name}", held, "%", peer=found, at_least=95)
    pairs = [pair for pairs in measured for pair in pairs]
    share = 100 * sum(map(min, pairs)) / max(sum(miss for _, miss in pairs), 1)
    board.add("Share of the miss that it finds", share, "%", at_least=20)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["intervals", "residuum"])
    options = parser.parse_args()
    board = Scoreboard("Estimates")
    if options.only != "residuum":
        intervals(board, 2000 if options.quick else 10_000)
    if options.only != "intervals":
        with tempfile.TemporaryDirectory() as scratch:
            residuum(board, options.data, 20 if options.quick else LOCK.goldens.questions, Path(scratch))
    board.finish()


if __name__ == "__main__":
    main()
