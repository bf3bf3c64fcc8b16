"""What delegation gains and costs: arithmetic, the probe, SILENT's harm and trigger, the synapse, and time."""

import functools
import random
import re
import time
from pathlib import Path

import numpy as np
from gsm8k import final_number, paired, percent
from harness import Scoreboard, arguments, interleaved, read_jsonl

from cortex.engine import AdaptiveGenerator, BitNetBackend, EntropyRouter
from cortex.engine.authors import LandmarkBackend
from cortex.engine.probe import KINDS, Example, labelled_states, probe_for, read_examples
from cortex.engine.synapse import Synapse
from cortex.engine.votes import answer_in
from cortex.engine.workers import Task, WorkerPool
from cortex.inference import load_decoder
from cortex.settings import load_settings

# Each split has wordings of its own.
WORDINGS = {
    "train": {
        "*": ["What is {} * {}?", "Multiply {} by {}.", "A depot has {} crates of {} bolts each. How many bolts?"],
        "+": ["Add {} and {}.", "What is {} plus {}?"],
        "-": ["What is {} - {}?", "A tank holds {} litres and loses {}. How many are left?"],
        "/": ["What is {} divided by {}?", "Compute {} / {}."],
    },
    "test": {
        "*": ["Calculate {} × {}.", "What's {} times {}?", "A hall has {} rows of {} seats. How many seats are there?"],
        "+": ["Find the sum of {} and {}.", "A library owns {} books and buys {} more. How many does it own now?"],
        "-": ["How much is {} minus {}?", "{} - {} = ?"],
        "/": ["Please work out {} ÷ {}.", "{} coins are split evenly among {} bags. How many go in each bag?"],
    },
}
TOPICS = "friendship, the moon, learning to cook, city life, ancient Egypt, running, volcanoes, saving money".split(
    ", "
)
PROSE = [form.format(topic) for form in ("Write a paragraph about {}.", "Tell a story about {}.") for topic in TOPICS]
MAX_TOKENS = 256


def arithmetic_questions(split, count, largest=(999, 99_999)):
    draw, (factor, term) = random.Random(f"{split} {largest}"), largest
    for _ in range(count):
        sign = draw.choice("**+-/")
        a, b = (
            draw.randint(factor // 9, factor),
            draw.randint(max(factor // 80, 2), draw.choice([factor // 10 + 2, factor])),
        )
        small, large = sorted(draw.sample(range(term // 90, term), 2))
        *operands, answer = {
            "*": (a, b, a * b),
            "/": (a * b, b, a),
            "+": (large, small, large + small),
            "-": (large, small, large - small),
        }[sign]
        yield draw.choice(WORDINGS[split][sign]).format(*operands), str(answer)


@functools.cache
def replies(model, mode, questions, max_tokens=MAX_TOKENS):
    with AdaptiveGenerator(model, mode=mode) as engine:
        return [result for _, result in sorted(engine.generate_many(questions, max_tokens, at_once=24))]


def is_right(result, answer):
    """A number must be the reply's last. A phrase may stand anywhere in it."""
    return final_number(result) == answer if isinstance(answer, str) else any(x in result.text.lower() for x in answer)


def outcomes(model, mode, problems):
    results = replies(model, mode, tuple(question for question, _ in problems))
    return [is_right(result, answer) for result, (_, answer) in zip(results, problems, strict=True)]


def arithmetic(board, options):
    problems = list(arithmetic_questions(options.split, options.n))
    direct = outcomes(options.model, "direct", problems)
    for mode, target in ("aware", 90), ("silent", 60):
        right = outcomes(options.model, mode, problems)
        peer = f"direct {percent(direct):.0f}%; difference {paired(right, direct)[1]}"
        board.add(f"Arithmetic right, {mode} (n={len(problems)})", percent(right), "%", peer=peer, at_least=target)


def trigger(board, options):
    """Of direct mode's wrong final numbers, how many hold a spike, beside triggers at random places in each reply."""
    problems = list(arithmetic_questions(options.split, options.n))
    results = replies(options.model, "direct", tuple(question for question, _ in problems))
    draw, caught, by_chance, spikes, tokens = random.Random(0), [], [], 0, 0
    for result, (_, answer) in zip(results, problems, strict=True):
        router, signals = EntropyRouter(), result.entropy_signals
        fired = [bool(router.observe(signal.logit_entropy, signal.attention_entropy)) for signal in signals]
        spikes, tokens = spikes + sum(fired), tokens + len(fired)
        if (numbers := list(re.finditer(r"\d[\d,.]*\d|\d", result.text))) and not is_right(result, answer):
            # The model's first statement of that number is where it went wrong. Later ones only copy it.
            start, end = next(number for number in numbers if number[0] == numbers[-1][0]).span()
            ends = np.cumsum([len(signal.text) for signal in signals])
            inside = np.flatnonzero((ends > start) & (ends <= end))
            caught.append(any(fired[index] for index in inside))
            by_chance.append(len(inside))
    by_chance = [any(draw.random() < spikes / tokens for _ in range(length)) for length in by_chance]
    gain, interval = paired(caught, by_chance)
    peer = f"{percent(caught):.0f}% against {percent(by_chance):.0f}%, at {spikes / tokens:.0%} of tokens; {interval}"
    board.add(f"Wrong numbers caught, less random (n={len(caught)})", gain, " points", peer=peer, at_least=1)


def probe(board, options):
    """On wordings and subjects that it was not fitted on, and on GSM8K's own marks of where a calculator was used."""
    decoder = AdaptiveGenerator(options.model, mode="direct").decoder
    examples = read_examples(Path(__file__).with_name("probe_held_out.txt").read_text(encoding="utf-8"))
    marked = [
        Example(
            row["question"],
            re.sub(r"<<.*?>>(\d[\d,.]*\d|\d)?", lambda m: f"{{math:{m[1]}}}" if m[1] else "", row["answer"]),
        )
        for row in read_jsonl(options.data / "gsm8k" / f"{options.split}.jsonl")[: options.n // 4]
    ]
    for name, chosen, target in ("held-out prefixes", examples, 85), ("GSM8K solutions", marked, None):
        states, labels = labelled_states(decoder, chosen)
        right = np.array([KINDS.index(probe_for(decoder).expert(state)) for state in states]) == labels
        by_kind = {KINDS[label] or "none": right[labels == label] for label in np.unique(labels)}
        peer = ", ".join(f"{kind} {each.sum()}/{len(each)}" for kind, each in by_kind.items())
        mean = np.mean([percent(each) for each in by_kind.values()])
        board.add(f"Probe on {name}, mean over kinds", mean, "%", peer=peer, at_least=target)


def readings(options):
    """A half of SQuAD's answerable questions: the passage, the question and its answers."""
    passages = {row["id"]: row["text"] for row in read_jsonl(options.data / "squad2" / "corpus.jsonl")}
    answerable = [row for row in read_jsonl(options.data / "squad2" / "questions.jsonl") if row["answers"]]
    return [
        (passages[row["evidence"][0]], row["question"], [answer.lower() for answer in row["answers"]])
        for row in answerable[options.split == "test" :: 2]
    ]


def harm(board, options):
    """A third each of easy sums, GSM8K problems and SQuAD questions with their passages."""
    count, data = options.n, options.data
    problems = [
        *arithmetic_questions(options.split, count, largest=(20, 500)),
        *(
            (row["question"], answer_in(row["answer"]))
            for row in read_jsonl(data / "gsm8k" / f"{options.split}.jsonl")[:count]
        ),
        *((f"{passage}\n\n{question}", answers) for passage, question, answers in readings(options)[:count]),
    ]
    direct, silent = (outcomes(options.model, mode, problems) for mode in ("direct", "silent"))
    spoilt = sum(before and not after for before, after in zip(direct, silent, strict=True))
    peer = f"{spoilt} of {sum(direct)} right in {len(problems)}; difference {paired(silent, direct)[1]}"
    board.add("Right answers that silent turns wrong", 100 * spoilt / max(sum(direct), 1), "%", peer=peer, at_most=2)
    # Search is on, to count its false alarms, but a stand-in that knows nothing answers it.
    nowhere = {"search": BitNetBackend(lambda prompt: "No results.")}
    with AdaptiveGenerator(options.model, mode="silent", web=True, expert_backends=nowhere) as engine:
        prose = [result for _, result in engine.generate_many(PROSE[: options.n], 128, at_once=24)]
    tokens, delegations = sum(each.total_tokens for each in prose), sum(len(each.delegation_events) for each in prose)
    spikes = sum(bool(signal.spike) for each in prose for signal in each.entropy_signals)
    peer = f"{delegations} delegations and {spikes} spikes in {tokens} tokens"
    board.add("Silent's delegations in prose, per 1,000 tokens", 1000 * delegations / tokens, peer=peer)


class Newest(Synapse):
    """As many positions as the synapse keeps, but simply the first four and the newest."""

    def view(self, sequence, question):
        return sequence.keep([*range(4), *range(len(sequence))[4 - self._size :]])


def synapse(board, options):
    """A worker is asked a SQuAD question, after the main model has read its passage among seven others."""
    decoder, settings = load_decoder(options.model), load_settings().adaptive_engine
    draw, pool, size = random.Random(0), readings(options), 512  # a third of what was read
    views = {"landmarks": Synapse(size), "whole": Synapse(decoder.context), "newest": Newest(size)}
    right, lengths = {name: [] for name in views}, []
    for passage, question, answers in draw.sample(pool, max(options.n * 2 // 5, 1)):
        passages = draw.sample([passage, *(other for other, _, _ in draw.sample(pool, 7))], 8)
        sequence, message = decoder.start(), "\n\n".join([*passages, "Read these passages."])
        sequence.append(decoder.tokenizer.encode_chat([{"role": "user", "content": message}]), outputs=0)
        lengths.append(len(sequence))
        with WorkerPool(load_settings(overrides={"workers.max_tokens": 40})) as workers:
            backends = [LandmarkBackend(sequence, view, settings) for view in views.values()]
            futures = [workers.submit(Task("llm", question), backend) for backend in backends]
            for name, future in zip(views, futures, strict=True):
                right[name].append(any(answer in future.result().output.lower() for answer in answers))
    peer = f"whole cache {percent(right['whole']):.0f}% ({paired(right['landmarks'], right['whole'])[1]})"
    peer += f", the newest {size} {percent(right['newest']):.0f}%"
    measure = f"Worker right on {size} of {np.mean(lengths):.0f} positions (n={len(lengths)})"
    board.add(measure, percent(right["landmarks"]), "%", peer=peer)


def timing(board, options):
    """Replies of one length, with the prompt already read and no speculation, which would favour repetitive ones."""
    settings, length = load_settings(overrides={"adaptive_engine.speculate": False}), 64
    engine = AdaptiveGenerator(options.model, council_size=5, settings=settings)
    stream = functools.partial(engine.stream, "Write a long essay about the history of bridges.", length, seed=0)
    rounds = 3 if options.quick else 11

    def write(mode):
        list(reply := stream(mode=mode))
        assert reply.result.total_tokens == length * (5 if mode == "council" else 1)
        assert not reply.result.delegation_events

    def monitored_over_plain():
        """The two replies take turns piece by piece, as a machine drifts by more than the cost in a whole one."""
        live = {mode: stream(mode=mode) for mode in ("direct", "silent")}
        spent = dict.fromkeys(live, 0.0)
        while live:
            for mode, reply in list(live.items()):
                start = time.perf_counter()
                if next(reply, None) is None:
                    del live[mode]
                spent[mode] += time.perf_counter() - start
        return spent["silent"] / spent["direct"]

    write("silent")
    seconds = interleaved({mode: functools.partial(write, mode) for mode in ("direct", "council")}, rounds)
    peer = f"direct writes {length} tokens in {seconds['direct']:.2f} s"
    board.add("Time for a council of 5", seconds["council"] / seconds["direct"], "×", peer=peer, at_most=1.7)
    costs = [100 * (monitored_over_plain() - 1) for _ in range(rounds)]
    peer = f"rounds from {min(costs):.1f}% to {max(costs):.1f}%"
    board.add("Cost of silent's monitoring", np.median(costs), "%", peer=peer, at_most=3)


def main():
    parts = {part.__name__: part for part in (arithmetic, trigger, probe, harm, synapse, timing)}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--n", type=int, default=100, help="questions of each sort")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--split", choices=list(WORDINGS), default="test", help="tune on train only")
    options = parser.parse_args()
    options.n = 4 if options.quick else options.n
    board = Scoreboard(f"Delegation, {options.split}, {options.model}")
    for name in options.only:
        parts[name](board, options)
    board.finish()


if __name__ == "__main__":
    main()
