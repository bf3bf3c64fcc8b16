"""The Chronicle: "when" questions on LoCoMo and SQuAD 2.0, whether its deltas close, and how fast it folds."""

import argparse
import json
import random
import re
import shutil
import tempfile
import time
from datetime import date, datetime, timedelta
from pathlib import Path
from statistics import fmean, median

import samples
from answers import memory_of, token_f1
from dateutil import parser as dates
from harness import Scoreboard, arguments, read_jsonl, without_a_language_model
from samples import Row

from cortex import Memory
from cortex.memory.chronicle import store as chronicle
from cortex.verify import find_span

_FULL_DATE = re.compile(
    r"(?:on )?(\d\d?(?:st|nd|rd|th)? [a-z]+,? ?\d{4}|[a-z]+ \d\d?(?:st|nd|rd|th)?,? ?\d{4})\.?", re.I
)


def full_date(text: str | None) -> date | None:
    """Only a text that is one day and nothing else: "the week before 7 May 2023" is not 7 May."""
    found = _FULL_DATE.fullmatch((text or "").strip())
    try:
        return dates.parse(found[1].replace(",", " ")).date() if found else None
    except dates.ParserError:
        return None


def when_questions(questions: list[Row]) -> list[Row]:
    return [each for each in questions if each["answerable"] and each["question"].lower().startswith("when")]


def locomo(board: Scoreboard, corpus: list[Row], questions: list[Row], quick: bool, scratch: Path) -> None:
    right, cited, strayed, closed = [], [], [], []
    for scope in sorted({each["scope"] for each in questions})[: 1 if quick else None]:
        turns = [row for row in corpus if row["scope"] == scope]
        one, other = sorted({row["text"].partition(":")[0] for row in turns})
        with memory_of(turns, scratch / scope) as memory:
            for each in when_questions([each for each in questions if each["scope"] == scope]):
                question, truth = each["question"], full_date(str(each["answers"][0]))
                if quick and not truth:
                    continue
                answer = memory.ask(question)
                cited.append(bool(answer.text) and answer.claims[0].quotes[0].record_id in each["evidence"])
                if truth:
                    right.append(full_date(answer.text) == truth)
                if (one in question) != (other in question):
                    swapped = question.replace(one, other) if one in question else question.replace(other, one)
                    strayed.append(memory.ask(swapped).text is not None)
            timeline = memory.timeline(limit=1000)
            quotes = [q for era in timeline.eras for delta in era.deltas for q in (delta.quote, delta.replaces) if q]
            closed += [bool(find_span(quote.text, memory.show(quote.record_id).text)) for quote in quotes]
    measure = f"LoCoMo: “when” with a full date right, of {len(right)}"
    board.add(measure, 100 * fmean(right), "%", at_least=55)
    board.add(f"LoCoMo: “when” answered from the marked turn, of {len(cited)}", 100 * fmean(cited), "%")
    board.add(f"LoCoMo: “when” answered with the speakers swapped, of {len(strayed)}", 100 * fmean(strayed), "%")
    board.add(f"Deltas' quotes that close against the tape, of {len(closed)}", 100 * fmean(closed), "%", at_least=100)


def undated(board: Scoreboard, corpus: list[Row], questions: list[Row], scratch: Path) -> None:
    def is_right(answer: str | None, question: Row) -> bool:
        return max(token_f1(answer or "", truth) for truth in question["answers"]) >= 0.5

    with memory_of(corpus, scratch / "squad2") as memory:
        ours = fmean(is_right(memory.ask(each["question"]).text, each) for each in questions)
    measure = f"squad2: “when” right, of {len(questions)}"
    board.add(measure, 100 * ours, "%")


def dated_rows(texts: list[str], size: int, seed: int) -> bytes:
    """Real texts at random times of ten years, so that nearly every one arrives late."""
    draw, lines = random.Random(seed), []
    while size > 0:
        moment = datetime(2015, 1, 1) + timedelta(seconds=draw.randrange(3650 * chronicle.DAY))
        text = draw.choice(texts)
        lines.append(json.dumps({"text": text, "time": moment.isoformat()}) + "\n")
        size -= len(text)
    return "".join(lines).encode()


def folding_seconds(memory: Memory) -> float:
    corpus = memory._read(lambda corpus: corpus, None)
    start = time.perf_counter()
    chronicle.update(corpus)
    return time.perf_counter() - start


def speed(board: Scoreboard, name: str, texts: list[str], size: int, scratch: Path) -> None:
    with Memory(scratch / name) as memory:
        memory.add_bytes(dated_rows(texts, size // 10, 0), "tenth.jsonl")
        tenth = folding_seconds(memory)
        memory.add_bytes(dated_rows(texts, size - size // 10, 1), "rest.jsonl")
        shutil.rmtree(memory.folder / "index" / "chronicle")
        whole, additions = folding_seconds(memory), []
        for seed in range(2, 5):
            memory.add_bytes(dated_rows(texts, size // 100, seed), f"more-{seed}.jsonl")
            additions.append(folding_seconds(memory))
        start = time.perf_counter()
        memory.timeline()
        reading = time.perf_counter() - start
    board.add(f"Folding {size / 1e6:g} MB of {name}", size / 1e6 / whole, " MB/s", at_least=1.5)
    board.add(f"Folding {name}: 10× the text", whole / tenth, "×", at_most=12)
    board.add(f"Folding {name}: 1% more, against a rebuild", 100 * median(additions) / whole, "%", at_most=3)
    board.add(f"The timeline of those {name}", reading, " s")


def measure(board: Scoreboard, options: argparse.Namespace) -> None:
    split, part = getattr(options, "split", "held-out"), getattr(options, "part", None)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if part in (None, "locomo"):
            locomo(board, *samples.load(options.data, "locomo", split), options.quick, scratch)
        if part in (None, "squad2"):
            corpus, questions = samples.load(options.data, "squad2", split)
            undated(board, corpus, when_questions(questions)[: 8 if options.quick else 150], scratch)
        if part in (None, "speed"):
            for name, source in (("dated paragraphs", "squad2"), ("chat turns", "locomo")):
                texts = [row["text"] for row in read_jsonl(options.data / source / "corpus.jsonl")]
                speed(board, name, texts, 2_000_000 if options.quick else 20_000_000, scratch)


def main() -> None:
    without_a_language_model()
    parser = arguments(__doc__)
    parser.add_argument("--split", choices=["held-out", "tune"], default="held-out")
    parser.add_argument("--part", choices=["locomo", "squad2", "speed"])
    options = parser.parse_args()
    board = Scoreboard(f"Chronicle, {options.split}")
    measure(board, options)
    board.finish()


if __name__ == "__main__":
    main()
