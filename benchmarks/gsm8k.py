"""GSM8K word problems in each mode, with paired intervals against the model answering alone.

Replies are saved as they finish, so a run that is stopped carries on where it was.
"""

import hashlib
import json
import math
import re
from pathlib import Path

from harness import Scoreboard, arguments, read_jsonl

import cortex.engine
from cortex.engine import AdaptiveGenerator
from cortex.engine.votes import answer_in, normalised
from cortex.folders import make_private, user_folder

MODES = {"single": "direct", "orchestrated": "aware", "silent": "silent", "council": "council"}
TARGETS = {"orchestrated": 0, "council": 8}  # points above single
MAX_TOKENS = 400


def numbers_in(text):
    found = re.findall(r"(?:(?<![\w)])-)?\d[\d,]*+(?:\.\d+)?(?!(?:st|nd|rd|th)\b)", text)
    return [normalised(number.rstrip(",")) for number in found]


def final_number(result, question=""):
    """A council's verdict, else the #### line, else a boxed number, else the last number in the reply.

    A closing sentence may repeat the question, as in "5 hours to read 120 pages", so its new numbers come first.
    """
    boxed = re.findall(r"\\boxed(\{.*?\})", result.text)
    for marked in next(iter(result.tally), None), answer_in(result.text), *boxed[-1:]:
        if numbers := numbers_in(marked or ""):
            return numbers[-1]
    closing = next(filter(None, map(numbers_in, reversed(re.split(r"\n|(?<=[.!?]) |=", result.text)))), [None])
    return ([number for number in closing if number not in numbers_in(question)] or closing)[-1]


def paired(ours, theirs):
    """The difference between two lists of outcomes in points, and its 95% interval (Agresti and Min's) as text."""
    pairs = list(zip(ours, theirs, strict=True))
    won, lost = sum(a and not b for a, b in pairs), sum(b and not a for a, b in pairs)
    count = len(pairs) + 2
    centre = (won - lost) / count
    margin = 1.96 * math.sqrt(won + lost + 1 - (won - lost) ** 2 / count) / count
    low, high = max(centre - margin, -1), min(centre + margin, 1)
    interval = f"{100 * low:+.1f} to {100 * high:+.1f}; {won} won, {lost} lost"
    return 100 * (won - lost) / len(pairs), interval


def percent(outcomes):
    return 100 * sum(outcomes) / len(outcomes)


def journal_for(engine, folder):
    """A file of its own for each model, its settings and the engine's source, so that nothing stale is resumed."""
    digest = hashlib.sha256(f"{engine.name} {engine.settings} {MAX_TOKENS}".encode())
    for path in sorted(Path(cortex.engine.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return make_private(folder) / f"{engine.mode}-{digest.hexdigest()[:16]}.jsonl"


def solve(engine, questions, journal):
    """The saved record of each question, after answering those that have none."""
    lines = journal.read_text(encoding="utf-8").splitlines() if journal.exists() else []
    done = {row["question"]: row for row in map(json.loads, (line for line in lines if line.endswith("}")))}
    left = [question for question in questions if question not in done]
    # All modes get the bare question. A council's batch is as wide, with fewer problems in it.
    width = 60 // (engine.settings.council_size if engine.mode == "council" else 1)
    with journal.open("a", encoding="utf-8") as out:
        for number, result in engine.generate_many(left, MAX_TOKENS, at_once=width, seed=0):
            done[left[number]] = row = {
                "question": left[number],
                "answer": final_number(result, left[number]),
                "tokens": result.total_tokens,
                "delegations": len(result.delegation_events),
                "votes": {vote.agent: vote.answer for vote in result.votes},
                "reply": result.transcript,
            }
            print("\n" + json.dumps(row), end="", file=out, flush=True)
    return [done[question] for question in questions]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--n", type=int, default=200, help="how many problems")
    parser.add_argument("--modes", default=",".join(MODES), help=f"any of {', '.join(MODES)}")
    parser.add_argument("--model", help="SmolLM2-1.7B-Instruct, or 135M with --quick")
    parser.add_argument("--split", choices=["test", "train"], default="test", help="tune on train only")
    parser.add_argument("--journal", type=Path, default=user_folder("cache") / "benchmarks" / "gsm8k")
    options = parser.parse_args()
    names = options.modes.split(",")
    if options.n < 1 or not set(names) <= set(MODES):
        parser.error(f"--n is at least 1, and --modes takes any of {', '.join(MODES)}")
    model = options.model or f"HuggingFaceTB/SmolLM2-{'135M' if options.quick else '1.7B'}-Instruct"
    problems = read_jsonl(options.data / "gsm8k" / f"{options.split}.jsonl")[: 4 if options.quick else options.n]

    board, right = Scoreboard(f"GSM8K {options.split}, {len(problems)} problems, {model}"), {}
    for name in sorted(names, key=list(MODES).index):
        with AdaptiveGenerator(model, mode=MODES[name], council_size=5) as engine:
            rows = solve(engine, [problem["question"] for problem in problems], journal_for(engine, options.journal))
        right[name] = [row["answer"] == answer_in(p["answer"]) for row, p in zip(rows, problems, strict=True)]
        tokens, delegations = (sum(row[key] for row in rows) / len(rows) for key in ("tokens", "delegations"))
        board.add(f"{name} ({tokens:.0f} tokens, {delegations:.1f} delegations each)", percent(right[name]), "%")
        if name != "single" and "single" in right:
            gain, interval = paired(right[name], right["single"])
            target = None if options.quick else TARGETS.get(name)
            board.add(f"{name} less single", gain, " points", peer=interval, at_least=target)
    board.finish()


if __name__ == "__main__":
    main()
