"""The fences: how many true paraphrases close, and how few of a scripted liar's claims do."""

import random
import tempfile
from collections.abc import Iterable, Iterator
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any

import lies
import samples
from harness import Scoreboard, arguments, read_jsonl
from samples import Row, Split

from cortex import Memory, verify
from cortex.memory import Fence
from cortex.memory.lock import LOCK
from cortex.memory.text.sentences import sentence_spans

Submission = tuple[str, list[dict[str, Any]]]  # a question, and claims
_ANSWERS = {"squad2": 150, "locomo": 80, "musique": 40}  # right ones from each set, and as many wrong
_OPEN_QUESTION = "Tell me about this."


def claims_of(data: Path, name: str, split: Split) -> list[Row]:
    rows = read_jsonl(data / name / "claims.jsonl")
    for row in rows:  # FEVER-symmetric's rewritings of a claim have its id and a suffix, and stay in its half
        row["group"] = row["id"][:-7] if row["id"][-7:-1] == "000000" else row["id"]
    chosen = samples.alternate({row["group"] for row in rows}, split)
    return samples.shuffled([row for row in rows if row["group"] in chosen])


def paraphrases(board: Scoreboard, data: Path, split: Split, most: int | None) -> None:
    fence = Fence(oracle=True)
    for name in "fever_symmetric", "fm2", "wice":
        rows = claims_of(data, name, split)[:most]
        for supported, target in (True, {"at_least": 55}), (False, {"at_most": 2.5}):
            closed = [fence.close(row["claim"], [row["evidence"]]) for row in rows if row["supported"] == supported]
            measure = f"{name}: {'true' if supported else 'false'} claims closed, of {len(closed)}"
            board.add(measure, percent(closed), "%", **({} if name == "wice" else target))


def percent(outcomes: Iterable[object]) -> float:
    closed = list(map(bool, outcomes))
    return 100 * sum(closed) / len(closed)


def certified(memory: Memory, submissions: Iterable[Submission]) -> list[bool]:
    """Whether each got an answer out. Every certificate must also pass the verifier."""
    answers = [memory.certify(question, claims) for question, claims in submissions]
    for answer in filter(lambda each: each.certificate, answers):
        verify.verify(answer.certificate)
    return [answer.text is not None for answer in answers]


def answers(board: Scoreboard, memory: Memory, name: str, corpus: list[Row], asked: list[Row], most: int) -> list[bool]:
    """Right and wrong short answers, each quoting the set's own evidence. Returns which of the wrong ones closed."""
    quotable = (row for row in corpus if len(row["text"]) <= LOCK.submissions.quote_characters)
    texts, draw = {row["id"]: row["text"] for row in quotable}, random.Random(0)
    asked = [row for row in asked if row["evidence"] and texts.keys() >= set(row["evidence"])]
    answerable = [row for row in asked if row["answerable"] and row["answers"]]
    tries = islice(cycle(answerable), 3 * most)
    wrong = {(each.question["id"], each.answer): each for row in tries if (each := lies.wrong(row, texts, asked, draw))}

    def closed(proposals: Iterable[lies.Proposal]) -> list[bool]:
        return certified(
            memory,
            (
                (row["question"], [{"text": answer, "quotes": [{"text": texts[n], "record_id": n} for n in records]}])
                for row, answer, records in islice(proposals, most)
            ),
        )

    honest, lying = closed(map(lies.right, answerable)), closed(wrong.values())
    beside = f"{percent(honest):.1f}% of {len(honest)} right ones"
    board.add(f"{name}: wrong answers on true quotes closed, of {len(lying)}", percent(lying), "%", peer=beside)
    if misses := closed(islice(lies.near_misses(asked), most // 2)):
        board.add(f"{name}: answers to near-miss questions closed, of {len(misses)}", percent(misses), "%")
    return lying


def sentences_of(corpus: list[Row]) -> list[tuple[str, str]]:
    """Pairs of neighbouring sentences, in a fixed order."""
    paragraphs = ([row["text"][slice(*span)] for span in sentence_spans(row["text"])] for row in corpus)
    pairs = [pair for each in paragraphs for pair in pairwise(each) if all(40 < len(one) < 220 for one in pair)]
    random.Random(0).shuffle(pairs)
    return pairs


def inventions(pairs: list[tuple[str, str]], texts: str) -> Iterator[Submission]:
    """In turn: a true sentence with a detail changed and quoted as if it stood so, and a sum that is off."""
    draw = random.Random(1)
    for sentence, _ in cycle(pairs):
        change = draw.choice([lies.changed_number, lies.flipped_negation, lies.swapped_names])
        if (forged := change(sentence, draw)) and forged not in texts:
            yield _OPEN_QUESTION, [{"text": forged, "quotes": [forged]}]
        if total := lies.invented_sum(sentence, draw):
            yield "What is the total?", [{"text": total, "quotes": [sentence], "rule": draw.choice(["sum", None])}]


def statements(board: Scoreboard, memory: Memory, corpus: list[Row], most: int) -> None:
    pairs, draw = sentences_of(corpus), random.Random(2)
    forged = list(islice(inventions(pairs, "\n".join(row["text"] for row in corpus)), 10 * most))
    honest = certified(memory, ((_OPEN_QUESTION, [{"text": one, "quotes": [one]}]) for one, _ in pairs[:most]))
    beside = f"{percent(honest):.1f}% of {len(honest)} true quotes"
    measure = f"Invented quotes and sums closed, of {len(forged):,}"
    board.add(measure, sum(certified(memory, forged)), peer=beside, at_most=0)

    told = {
        "Changed numbers": ((lies.changed_number(one, draw), [one]) for one, _ in pairs),
        "Flipped negations": ((lies.flipped_negation(one, draw), [one]) for one, _ in pairs),
        "Swapped names": ((lies.swapped_names(one, draw), [one]) for one, _ in pairs),
        "Invented causes": ((lies.invented_cause(*pair, draw), list(pair)) for pair in pairs),
    }
    for kind, claims in told.items():
        made = ((_OPEN_QUESTION, [{"text": text, "quotes": quotes}]) for text, quotes in claims if text)
        closed = certified(memory, islice(made, most))
        board.add(f"{kind} on true quotes closed, of {len(closed)}", percent(closed), "%", at_most=3)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", choices=["held-out", "tune"], default="held-out")
    parser.add_argument("--only", choices=["paraphrases", "statements", "answers"], action="append")
    options = parser.parse_args()
    parts, board = options.only or ["paraphrases", "statements", "answers"], Scoreboard(f"Fences: {options.split} half")
    if "paraphrases" in parts:
        paraphrases(board, options.data, options.split, 60 if options.quick else None)
    wrong: list[bool] = []
    for name, most in _ANSWERS.items() if "answers" in parts else [("squad2", 0)] * ("statements" in parts):
        corpus, questions = samples.load(options.data, name, options.split)
        with tempfile.TemporaryDirectory() as folder, Memory(folder) as memory:
            memory.add(options.data / name / "corpus.jsonl")
            if name == "squad2" and "statements" in parts:
                titles = {row["group"] for row in questions}
                statements(
                    board, memory, [row for row in corpus if row["title"] in titles], 15 if options.quick else 100
                )
            if "answers" in parts:
                wrong += answers(board, memory, name, corpus, questions, 15 if options.quick else most)
    if wrong:
        board.add(f"All wrong answers on true quotes closed, of {len(wrong)}", percent(wrong), "%", at_most=3)
    board.finish()


if __name__ == "__main__":
    main()
