"""The quality and the speed of `ask`: SQuAD 2.0, look-alike leases, and the same models in transformers."""

import os
import re
import string
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean

import leases
import samples
from harness import Scoreboard, arguments, interleaved
from samples import Row

from cortex import Memory
from cortex.settings import load_settings

WITHOUT_LEARNING = load_settings(overrides={"memory.learning": False})


def token_f1(answer: str, truth: str) -> float:
    """SQuAD's measure: shared words, without case, punctuation or articles."""
    a, b = (
        Counter(
            re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(str.maketrans("", "", string.punctuation))).split()
        )
        for text in (answer, truth)
    )
    return 2 * (a & b).total() / max(a.total() + b.total(), 1)


def memory_of(rows: list[Row], folder: Path) -> Memory:
    memory = Memory(folder, settings=WITHOUT_LEARNING)
    memory.add_bytes(samples.as_jsonl(rows), "corpus.jsonl")
    return memory


def squad(
    board: Scoreboard, corpus: list[Row], questions: list[Row], count: int, scratch: Path, model: str | None
) -> None:
    answerable, near_misses = ([q for q in questions if q["answerable"] is kind][:count] for kind in (True, False))
    with memory_of(corpus, scratch / "squad2") as memory:
        answers = [memory.ask(question["question"], model=model) for question in answerable]
        right = [
            max(token_f1(answer.text or "", truth) for truth in question["answers"]) >= 0.5
            for question, answer in zip(answerable, answers, strict=True)
        ]
        answered = [memory.ask(question["question"], model=model).text is not None for question in near_misses]
    # Off-topic questions are the same ones, put to a memory without their articles.
    articles = {question["group"] for question in questions}
    with memory_of([row for row in corpus if row["title"] not in articles], scratch / "others") as memory:
        strayed = [
            memory.ask(question["question"], model=model).text is not None for question in answerable[: count // 4]
        ]
    board.add(f"squad2: answerable questions right, of {len(right)}", 100 * fmean(right), "%", at_least=84)
    wrong = fmean(answer.text is not None for answer in answers) - fmean(right)
    board.add("squad2: answerable questions answered wrongly", 100 * wrong, "%")
    board.add(f"squad2: near misses answered, of {len(answered)}", 100 * fmean(answered), "%", at_most=12)
    board.add(f"squad2: off-topic questions answered, of {len(strayed)}", 100 * fmean(strayed), "%", at_most=1)


def wrong_party(board: Scoreboard, layouts: tuple[str, ...], seed: int, scratch: Path, model: str | None) -> None:
    right, strayed, invented = [], [], []
    for layout in layouts:
        questions = leases.write_leases(scratch / layout, layout, seed)
        with Memory(scratch / f"{layout}-memory", settings=WITHOUT_LEARNING) as memory:
            memory.add(scratch / layout)
            for text, file, figure in questions:
                answer = memory.ask(text, model=model)
                cited = {Path(quote.source).name for quote in answer.claims[0].quotes} if answer.text else set()
                if figure is None:
                    invented.append(bool(cited))
                else:
                    right.append(cited == {file} and figure in (answer.text or ""))
                    strayed += [cited != {file}] * bool(cited)
    board.add(f"Leases: right, of {len(right)}", 100 * fmean(right), "%")
    board.add(f"Leases: from the wrong party's, of {len(strayed)} answers", 100 * fmean(strayed), "%", at_most=2)
    board.add(f"Leases: answered for an absent party, of {len(invented)}", 100 * fmean(invented), "%", at_most=2)


def warm_speed(board: Scoreboard, corpus: list[Row], questions: list[str], scratch: Path) -> None:
    from transformers_peer import with_transformers

    with memory_of(corpus, scratch / "speed") as ours, with_transformers(Memory(scratch / "speed")) as peer:
        contenders = {
            "ours": lambda: [ours.ask(question, model="none") for question in questions],
            "peer": lambda: [peer.ask(question, model="none") for question in questions],
        }
        interleaved(contenders, rounds=1)
        each = {name: 1000 * seconds / len(questions) for name, seconds in interleaved(contenders, rounds=3).items()}
    board.add("Warm ask", each["ours"], " ms", peer=f"transformers bf16 {each['peer']:.0f} ms")
    board.add("Warm ask: speed against transformers", each["peer"] / each["ours"], "×", at_least=1.3)


def cold_speed(board: Scoreboard, question: str, rounds: int, scratch: Path) -> None:
    cortex = str(Path(sys.executable).with_name("cortex"))
    commands = {
        "ask": [cortex, "ask", question, "--model", "none", "--memory", str(scratch / "speed")],
        "help": [cortex, "--help"],
        "peer": [sys.executable, "-c", "import torch; from transformers import RobertaForQuestionAnswering"],
    }
    # An installed package has its bytecode, so neither side may be made to compile itself at each start.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    contenders = {
        name: lambda command=command: subprocess.run(command, env=environment, capture_output=True, check=True)
        for name, command in commands.items()
    }
    interleaved(contenders, rounds=1)
    seconds = interleaved(contenders, rounds)
    for name, measure, target in (("ask", "Cold `cortex ask`", 0.4), ("help", "`cortex --help`", 0.08)):
        board.add(measure, seconds[name], " s", peer=f"importing torch and a model class {seconds['peer']:.2f} s")
        board.add(f"{measure}: share of that import", seconds[name] / seconds["peer"], "×", at_most=target)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", choices=["held-out", "tune"], default="held-out")
    parser.add_argument("--only", choices=["squad2", "leases", "speed"])
    parser.add_argument("--n", type=int, default=100, help="questions of each kind from squad2")
    parser.add_argument("--model", help="another language model, or none. Speed is always timed with none")
    given = parser.parse_args()
    corpus, questions = samples.load(given.data, "squad2", given.split)
    model = given.model or ("none" if given.quick else None)
    board = Scoreboard(f"Answers, {given.split}")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if given.only in (None, "squad2"):
            squad(board, corpus, questions, 3 if given.quick else given.n, scratch, model)
        if given.only in (None, "leases"):
            wrong_party(board, leases.LAYOUTS[: 1 if given.quick else None], int(given.split != "tune"), scratch, model)
        if given.only in (None, "speed"):
            timed = [question["question"] for question in questions if question["answerable"]]
            warm_speed(board, corpus, timed[: 3 if given.quick else 30], scratch)
            with Memory(scratch / "speed") as memory:
                answered = next(question for question in timed if memory.ask(question, model="none").text)
            cold_speed(board, answered, 1 if given.quick else 5, scratch)
    board.finish()


if __name__ == "__main__":
    main()
