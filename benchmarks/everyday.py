"""`ask` and `check` on real files and questions: by kind, and with the step at which answers were lost."""

import json
import tempfile
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from harness import Scoreboard, arguments
from question_sets import Collection, Reading, collections, grader, memory_for, recorded
from samples import Row

from cortex import Memory
from cortex.memory.answer.evidence.gather import as_prompt
from cortex.memory.results import Claim
from cortex.settings import DEFAULT_MODEL

if TYPE_CHECKING:
    from stock_rag import StockRag

EVERYDAY = ("everyday", "written")
TARGETS = {
    "everyday": (75, 8),
    "written": (75, 8),
    "cases": (90, None),
    "reading": (90, None),
    "documents": (75, 10),
    "clapnq": (80, 20),
    "mtrag": (65, 20),
    "languages": (None, None),
}


def asked(memory: Memory, question: Row, data: Path, model: str | None) -> Row:
    grade, start = grader(data)["grade"], time.perf_counter()
    with recorded() as readings:
        answer = memory.ask(question["question"], history=question.get("history", ()), model=model)
    seconds = time.perf_counter() - start
    verdict = grade(question, answer.text, quotes_of(answer.claims))
    guessed = grade(question, answer.guess.text, quotes_of([answer.guess])) if answer.guess else verdict
    is_lost = verdict in ("wrong", "missed") and question["kind"] != "unanswerable"
    return {
        **question,
        "answer": answer.text,
        "guess": answer.guess and answer.guess.text,
        "understood": answer.understood,
        "confidence": answer.confidence,
        "refusal": answer.refusal and answer.refusal.message,
        "dropped": answer.dropped,
        "shown": as_prompt(readings[-1].excerpts) if readings else None,
        "is_answerable": grade(question, None, []) == "missed",
        "verdict": verdict,
        "guessed": guessed,
        "lost_at": lost_at(question, readings, answer.dropped, guessed, grader(data)["says"]) if is_lost else None,
        "by_span_reader": answer.report.model is None,
        "seconds": seconds,
    }


def quotes_of(claims: Iterable[Claim]) -> list[tuple[str, str]]:
    return [(quote.source, quote.text) for claim in claims for quote in claim.quotes]


def lost_at(
    question: Row, readings: Sequence[Reading], dropped: Sequence[str], guessed: str, says: Callable[[str, str], bool]
) -> str:
    """The first step after which the labelled words were gone. Words that had to be worked out count as retrieved."""
    wanted = question.get("all") or question.get("any") or question.get("evidence") or question["sources"]
    needs = all if question.get("all") else any

    def has_it(text: str) -> bool:
        return wanted[0].lower() in ("yes", "no") or needs(says(text, words) for words in wanted)

    if not readings or guessed == "right":
        return "decide" if readings else "plan"
    if not has_it(as_prompt(excerpt for reading in readings for excerpt in reading.excerpts)):
        ranked = (excerpt for reading in readings for excerpt in reading.look_up.candidates.relevance)
        return "gather" if has_it(as_prompt(ranked)) else "retrieve"
    return "fence" if any(map(has_it, dropped)) else "read"


def checked(memory: Memory, claim: Row, model: str | None) -> Row:
    answer = memory.check(claim["claim"], model=model)
    verdict = answer.refusal.kind if answer.refusal else "supported"
    return {
        **claim,
        "verdict": verdict,
        "refusal": answer.refusal and answer.refusal.message,
        "quotes": quotes_of(answer.claims),
    }


def by_peer(peer: "StockRag", question: Row, data: Path) -> Row:
    start = time.perf_counter()
    text = peer.ask(question["question"], question.get("history", []))
    return {
        "peer": {
            "answer": text,
            "seconds": time.perf_counter() - start,
            "verdict": grader(data)["grade"](question, text, []),
        }
    }


def results(chosen: Iterable[Collection], scratch: Path, given: Namespace, peer: "StockRag | None") -> Iterator[Row]:
    for collection in chosen:
        with memory_for(collection, given.memories or scratch) as memory:
            if peer:
                peer.index(memory)
                memory.ask("what is the warm-up for", model=given.model)
            for number, question in enumerate(collection.questions if given.only != "check" else ()):
                yield asked(memory, question, given.data, given.model) | (
                    by_peer(peer, question, given.data) if peer and number % given.peer == 0 else {}
                )
            yield from (checked(memory, claim, given.model) for claim in collection.claims if given.only != "ask")


def percent(outcomes: Iterable[bool]) -> float:
    return 100 * fmean(list(outcomes) or [0])


def score_answers(board: Scoreboard, name: str, rows: list[Row]) -> None:
    (least_right, most_wrong), is_main = TARGETS[name], name in EVERYDAY
    answerable, answered = [row for row in rows if row["is_answerable"]], [row for row in rows if row["answer"]]
    others = [row for row in rows if not row["is_answerable"]]
    right, wrong = (
        percent(row["verdict"] == "right" for row in answerable),
        percent(row["verdict"] == "wrong" for row in answered),
    )
    board.add(f"{name}: answerable right, of {len(answerable)}", right, "%", at_least=least_right)
    board.add(f"{name}: answers that are wrong, of {len(answered)}", wrong, "%", at_most=most_wrong)
    guessed = percent(row["guessed"] == "right" for row in answerable)
    board.add(f"{name}: right when guesses count", guessed, "%", at_least=85 if is_main else None)
    board.add(f"{name}: unanswerable ones answered, of {len(others)}", sum(bool(row["answer"]) for row in others))
    board.add(f"{name}: settled with no language model", percent(row["by_span_reader"] for row in rows), "%")
    for kind, count in Counter(
        row["kind"] for row in answerable if name in (*EVERYDAY, "documents", "languages")
    ).most_common():
        board.add(f"  {kind}: right, of {count}", sum(row["verdict"] == "right" for row in rows if row["kind"] == kind))
    for step, count in Counter(row["lost_at"] for row in rows if row["lost_at"]).most_common():
        board.add(f"  lost at the step: {step}", count)


def score_against_peer(board: Scoreboard, rows: list[Row]) -> None:
    ours, theirs = (Counter(row["verdict"] for row in side) for side in (rows, [row["peer"] for row in rows]))
    answerable, answered = sum(row["is_answerable"] for row in rows), theirs["right"] + theirs["wrong"]
    peer = f"{theirs['right'] / answerable:.1%} right; {theirs['wrong'] / answered:.1%} of its answers wrong"
    board.add("More right answers than stock RAG", ours["right"] - theirs["right"], peer=peer, at_least=1)
    board.add(
        "Wrong answers against its",
        ours["wrong"] / max(theirs["wrong"], 1),
        "×",
        peer=f"{ours['wrong']} against {theirs['wrong']}",
        at_most=1 / 3,
    )
    seconds, peer_seconds = fmean(row["seconds"] for row in rows), fmean(row["peer"]["seconds"] for row in rows)
    board.add("Mean warm ask", seconds, " s", peer=f"{peer_seconds:.2f} s")
    board.add("Speed against it", peer_seconds / seconds, "×", at_least=3)


def score_checks(board: Scoreboard, name: str, rows: list[Row]) -> None:
    true, false = ([row["verdict"] for row in rows if row["supported"] is kind] for kind in (True, False))
    if true:
        board.add(
            f"{name}: true claims borne out, of {len(true)}", percent(map("supported".__eq__, true)), "%", at_least=80
        )
        board.add(f"{name}: true claims called contradicted", percent(map("conflict".__eq__, true)), "%", at_most=4)
    board.add(
        f"{name}: false claims borne out, of {len(false)}", percent(map("supported".__eq__, false)), "%", at_most=4
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", choices=["held-out", "tune"], default="held-out")
    parser.add_argument("--sets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--only", choices=["ask", "check"])
    parser.add_argument("--model", help="another language model, or none")
    parser.add_argument("--most", type=int, help="questions of each collection")
    parser.add_argument(
        "--memories", type=Path, help="keep the memories here, with the model's replies, for the next run"
    )
    parser.add_argument("--log", type=Path, help="write each answer and its evidence to this JSON Lines file")
    parser.add_argument("--peer", type=int, metavar="N", help="put every Nth everyday question to stock RAG as well")
    given = parser.parse_args()
    board = Scoreboard(f"Everyday questions, {given.split}")
    with ExitStack() as stack:
        scratch, peer = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        log = stack.enter_context((given.log or scratch / "log").open("w", encoding="utf-8"))
        if given.peer:
            from stock_rag import StockRag

            peer = StockRag(given.model or DEFAULT_MODEL)
        for name in given.sets[: 1 if given.quick else None]:
            chosen, rows = collections(given.data, name, given.split, 1 if given.quick else given.most), []
            for row in results(chosen, scratch, given, peer if name in EVERYDAY else None):
                rows.append(row)
                print(json.dumps(row), file=log, flush=True)
            if answers := [row for row in rows if "question" in row]:
                score_answers(board, name, answers)
            if compared := [row for row in rows if "peer" in row]:
                score_against_peer(board, compared)
            if checks := [row for row in rows if "claim" in row]:
                score_checks(board, name, checks)
    board.finish()


if __name__ == "__main__":
    main()
