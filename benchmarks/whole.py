"""Whole answers with a language model, beside plain top-k RAG with the same model and tokens, and the span reader.

The memories and the model's replies are kept in --work, so a run that is stopped carries on.
"""

import math
import re
from collections import Counter
from datetime import datetime
from pathlib import Path
from statistics import fmean

import bm25s
import samples
import Stemmer
from answers import WITHOUT_LEARNING, token_f1
from harness import Scoreboard, arguments

from cortex import Memory
from cortex.folders import user_folder
from cortex.memory.answer.llm import Prompt
from cortex.memory.answer.llm.choosing import reasoner_for
from cortex.settings import DEFAULT_MODEL

RAG = "Answer the question from the context, in as few words as possible. If the context does not tell, say unknown."
# Without an example a small model answers in sentences, and loses on F1 for its wording alone.
RAG_EXAMPLES = (
    (
        "The Harbour Line runs to Mill Square.\n\nQuestion: Where does the Harbour Line end?",
        "Mill Square",
    ),
    ("(8 May 2021) Tenant: I bought a heater yesterday.\n\nQuestion: When did the tenant buy a heater?", "7 May 2021"),
)
REMEMBER = "Write down the facts in this conversation, one short sentence a line. Use names and dates, not pronouns."
TURNS_A_MEMORY = 10


class Rag:
    """BM25 over the rows, and the best of them in one prompt, as far as the tokens go."""

    def __init__(self, texts, reasoner):
        self._texts, self._reasoner, self._stemmer = texts, reasoner, Stemmer.Stemmer("english")
        self._index = bm25s.BM25()
        self._index.index(self._words(texts), show_progress=False)

    def _words(self, texts):
        return bm25s.tokenize(texts, stopwords="en", stemmer=self._stemmer, show_progress=False)

    def ask(self, question, tokens):
        [best], _ = self._index.retrieve(self._words([question]), k=min(100, len(self._texts)), show_progress=False)
        context = ""
        for number in best:
            if len(context) >= 4 * tokens:
                break
            context += f"{self._texts[number]}\n\n"
        [reply] = self._reasoner.reply([Prompt(RAG, RAG_EXAMPLES, context, f"Question: {question}", 32)])
        return None if re.match(r"\W*unknown", reply.text, re.IGNORECASE) else reply.text.partition("\n")[0]


def as_text(row):
    when = f"({datetime.fromisoformat(row['time']):%-d %B %Y}) " if row.get("time") else ""
    return f"{when}{row['title'] + ': ' if row.get('title') else ''}{row['text']}"


def written_memories(rows, reasoner):
    """The SimpleMem-class control: the model restates each stretch of the conversation as facts that stand alone."""
    stretches = [rows[at : at + TURNS_A_MEMORY] for at in range(0, len(rows), TURNS_A_MEMORY)]
    prompts = [Prompt(REMEMBER, (), "\n".join(map(as_text, each)), "\n\nFacts:", 160, "-") for each in stretches]
    return [
        as_text({"time": stretch[0]["time"], "text": line.strip("- ")})
        for stretch, reply in zip(stretches, reasoner.reply(prompts), strict=True)
        for line in reply.text.splitlines()
        if line.strip("- ")
    ]


def scored(questions, answers):
    """Mean F1 on the answerable questions, and the share of all that got an answer with an F1 under 0.5."""
    f1 = [
        max((token_f1(a or "", truth) for truth in q["answers"]), default=0)
        for q, a in zip(questions, answers, strict=True)
    ]
    answerable = [score for question, score in zip(questions, f1, strict=True) if question["answers"]]
    wrong = [answer is not None and score < 0.5 for answer, score in zip(answers, f1, strict=True)]
    return 100 * fmean(answerable), 100 * fmean(wrong)


def opened(rows, folder):
    is_new, memory = not Memory.exists(folder), Memory(folder, settings=WITHOUT_LEARNING)
    if is_new:
        memory.add_bytes(samples.as_jsonl(rows), "corpus.jsonl")
    memory.consolidate()
    return memory


def compare(board, name, corpus, questions, options):
    reasoner, tally = reasoner_for(options.model, options.work / "peers", WITHOUT_LEARNING), Counter()
    scopes = sorted({question.get("scope", "") for question in questions})
    questions = sorted(questions, key=lambda question: question.get("scope", ""))
    answers = {"model": [], "reader": [], "rag": []}
    for scope in scopes:
        rows = [row for row in corpus if row.get("scope", "") == scope]
        asked = [question["question"] for question in questions if question.get("scope", "") == scope]
        with opened(rows, options.work / f"{name}{scope}") as memory:
            answers["reader"] += [memory.ask(question, model="none").text for question in asked]
            for question in asked:
                answer = memory.ask(question, model=options.model)
                answers["model"].append(answer.text)
                tally.update({key: value for key, value in answer.report.model.items() if key != "name"})
    tokens = math.ceil(tally["shown_tokens"] / len(questions) / 100) * 100
    for scope in scopes:
        rag = Rag([as_text(row) for row in corpus if row.get("scope", "") == scope], reasoner)
        answers["rag"] += [rag.ask(q["question"], tokens) for q in questions if q.get("scope", "") == scope]

    (f1, wrong), (reader_f1, reader_wrong), (rag_f1, rag_wrong) = (scored(questions, each) for each in answers.values())
    target, name = {"musique": 35, "locomo": 50}[name], f"{name}, {len(questions)} questions"
    board.add(f"{name}: F1", f1, peer=f"RAG {rag_f1:.1f}; the reader {reader_f1:.1f}", at_least=target)
    board.add(f"{name}: answered wrongly", wrong, "%", peer=f"RAG {rag_wrong:.1f}%; the reader {reader_wrong:.1f}%")
    board.add(f"{name}: F1 above RAG's, at {tokens:.0f} tokens", f1 - rag_f1, " points", at_least=10)
    board.add(f"{name}: wrong answers against RAG's", wrong / max(rag_wrong, 1e-9), "×", at_most=0.5)
    board.add(f"{name}: F1 above the reader's", f1 - reader_f1, " points", at_least=0)
    if tally["prompts"]:
        board.add(f"{name}: prompts whose opening was cached", 100 * tally["cached_prompts"] / tally["prompts"], "%")
    if scopes[0] and options.control:
        count = sum(question["scope"] == scopes[0] for question in questions)
        control = Rag(written_memories([row for row in corpus if row["scope"] == scopes[0]], reasoner), reasoner)
        theirs, _ = scored(questions[:count], [control.ask(each["question"], tokens) for each in questions[:count]])
        ours, _ = scored(questions[:count], answers["model"][:count])
        board.add(
            f"{scopes[0]}, {count} questions: F1 above written memories'",
            ours - theirs,
            " points",
            peer=f"{theirs:.1f}",
            at_least=0,
        )


def main():
    parser = arguments(__doc__)
    parser.add_argument("--model", help="the default model, or SmolLM2-135M with --quick")
    parser.add_argument("--n", type=int, default=50, help="questions from each set")
    parser.add_argument("--split", choices=["held-out", "tune"], default="held-out")
    parser.add_argument("--only", choices=["musique", "locomo"])
    parser.add_argument("--work", type=Path, default=user_folder("cache") / "benchmarks" / "whole")
    parser.add_argument("--control", action="store_true", help="also compare with memories that the model wrote")
    options = parser.parse_args()
    options.model = options.model or ("HuggingFaceTB/SmolLM2-135M-Instruct" if options.quick else DEFAULT_MODEL)
    board = Scoreboard(f"Whole answers, {options.split}, {options.model}")
    for name in [options.only] if options.only else ["musique", "locomo"]:
        corpus, questions = samples.load(options.data, name, options.split)
        compare(board, name, corpus, questions[: 4 if options.quick else options.n], options)
    board.finish()


if __name__ == "__main__":
    main()
