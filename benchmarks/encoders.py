"""The reranker, the reader and the oracle against the same models in transformers: speed, agreement and start-up."""

import random
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from harness import Scoreboard, arguments, interleaved, read_jsonl

from cortex.inference import CrossEncoder, EntailmentModel, SpanModel
from cortex.inference.kernels import int8
from cortex.inference.kernels.compiling import entry_point
from cortex.inference.kernels.crew import THREADS
from cortex.inference.kernels.matmul import matmul
from cortex.inference.kernels.target import TARGET

Pairs = list[tuple[str, str]]

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"
READER = "deepset/roberta-base-squad2", "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4"
ORACLE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"
COLD_START = f"""
from cortex.inference import CrossEncoder, SpanModel
pair = "When did it open?", "The bridge opened in 1932. " * 20
CrossEncoder.load(*{RERANKER}).score([pair] * 30)
SpanModel.load(*{READER}).read([pair])
"""


class Peer:
    """A model in transformers, with its pairs sorted by length so that batches need little padding."""

    def __init__(self, kind: Any, model: tuple[str, str], dtype: torch.dtype) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model[0], revision=model[1])
        attention = "eager" if model == ORACLE else "sdpa"  # transformers has no other for DeBERTa
        self.model = kind.from_pretrained(model[0], revision=model[1], dtype=dtype, attn_implementation=attention)

    def run(self, pairs: Pairs, batch: int) -> None:
        pairs = sorted(pairs, key=lambda pair: sum(map(len, pair)))
        for first in range(0, len(pairs), batch):
            self.model(**self.tokenizer(pairs[first : first + batch], padding=True, return_tensors="pt"))

    def score(self, pair: tuple[str, str]) -> float:
        return float(self.model(**self.tokenizer(*pair, return_tensors="pt")).logits)

    def judge(self, pair: tuple[str, str]) -> Any:
        return self.model(**self.tokenizer(*pair, return_tensors="pt")).logits.float().softmax(1).numpy()

    def read(self, pair: tuple[str, str]) -> tuple[Any, Any, float]:
        inputs = self.tokenizer(*pair, return_tensors="pt")
        output, passage = self.model(**inputs), [part == 1 for part in inputs.sequence_ids()]
        start, end = output.start_logits[0].float().numpy(), output.end_logits[0].float().numpy()
        return start[passage], end[passage], start[0] + end[0]


def decision(start: Any, end: Any, null: float) -> int | None:
    """The best span of up to 30 tokens, or None if no answer scores higher."""
    gaps = np.arange(len(end)) - np.arange(len(start))[:, None]
    spans = np.where((gaps >= 0) & (gaps < 30), start[:, None] + end, -np.inf)
    return int(spans.argmax()) if spans.max() > null else None


def race(
    board: Scoreboard, measure: str, ours: Callable[[Pairs], object], peer: Peer, pairs: Pairs, rounds: int
) -> None:
    """The peer is credited with the best of several batch sizes."""
    sizes = sorted({min(size, len(pairs)) for size in (1, 5, 10, 30)})
    # PyTorch's threads spin for a while after a call, which would be charged to whoever runs next.
    contenders = {"pause": partial(time.sleep, 0.05), "ours": partial(ours, pairs)}
    contenders |= {str(size): partial(peer.run, pairs, size) for size in sizes}
    interleaved(contenders, 1)
    seconds = interleaved(contenders, rounds)
    best = min(seconds[str(size)] for size in sizes)
    times = f"{seconds['ours'] * 1000:.0f} ms against {best * 1000:.0f} ms"
    board.add(measure, best / seconds["ours"], "×", peer=times, at_least=2)


def agreement(board: Scoreboard, pairs: Pairs) -> None:
    """How far int8 is from float32, beside how far bfloat16 is."""
    kinds = torch.float32, torch.bfloat16
    peers = [Peer(transformers.AutoModelForSequenceClassification, RERANKER, kind) for kind in kinds]
    exact, short = (np.array([peer.score(pair) for pair in pairs]) for peer in peers)
    ours, theirs = (np.sqrt(np.mean((x - exact) ** 2)) for x in (CrossEncoder.load(*RERANKER).score(pairs), short))
    board.add("Reranker: RMS error of a logit", ours, peer=f"bf16 {theirs:.3f}")

    peers = [Peer(transformers.AutoModelForQuestionAnswering, READER, kind) for kind in kinds]
    exact_spans, short_spans = ([peer.read(pair) for pair in pairs] for peer in peers)
    our_spans = [(window.start, window.end, window.null) for [window] in SpanModel.load(*READER).read(pairs)]
    errors, shares = [], []
    for spans in (our_spans, short_spans):
        both = list(zip(spans, exact_spans, strict=True))
        errors.append(np.sqrt(np.mean(np.concatenate([np.hstack(a) - np.hstack(b) for a, b in both]) ** 2)))
        shares.append(100 * np.mean([decision(*a) == decision(*b) for a, b in both]))
    board.add("Reader: RMS error of a logit", errors[0], peer=f"bf16 {errors[1]:.3f}")
    board.add(f"Reader: same span or refusal, of {len(pairs)}", shares[0], "%", peer=f"bf16 {shares[1]:.1f}%")


def oracle(board: Scoreboard, pairs: Pairs, rounds: int) -> None:
    ours, kind = EntailmentModel.load(*ORACLE).judge, transformers.AutoModelForSequenceClassification
    exact, short = (Peer(kind, ORACLE, dtype) for dtype in (torch.float32, torch.bfloat16))
    for count in (1, 10):
        race(board, f"Judge {count} of about 65 tokens", ours, short, pairs[:count], rounds)
    expected = np.array([exact.judge(pair) for pair in pairs])
    errors = [np.sqrt(np.mean((np.array(x) - expected) ** 2)) for x in (ours(pairs), list(map(short.judge, pairs)))]
    board.add(f"Oracle: RMS error of a probability, of {len(pairs)}", errors[0], peer=f"bf16 {errors[1]:.4f}")


@entry_point
def multiply(weights: Any, inputs: Any, bias: Any, out: Any) -> None:
    matmul(weights, inputs, bias, out)


def product(board: Scoreboard, rounds: int) -> None:
    """The bare product on one thread, with more weights than any cache holds."""
    inputs, copies = 1024, 32
    matrix = np.random.default_rng(0).standard_normal((8192, inputs), np.float32)
    packed = np.concatenate([int8.pack(matrix, 128)] * copies)
    weights = int8.aligned_floats(packed.size // 4).view(np.uint8).reshape(packed.shape)
    weights[:] = packed
    for rows in (1, 5, 512):
        part = weights if rows < 100 else weights[: len(weights) // copies]
        outputs = len(part) * int8.PANEL
        codes = np.ones((rows, *int8.quantised_shape(inputs, 128)), np.int8)
        codes[..., 128:] = 0
        run = partial(multiply, part, codes, int8.aligned_floats(outputs), int8.aligned_floats(rows, outputs + 16))
        run()
        seconds = interleaved({"ours": run, "scan": weights.view(np.uint64).max}, rounds)
        if rows < 100:
            scan = f"numpy scans them at {weights.nbytes / seconds['scan'] / 1e9:.1f} GB/s"
            board.add(f"One thread, {rows}-row product", part.nbytes / seconds["ours"] / 1e9, " GB/s", peer=scan)
        else:
            board.add(f"One thread, {rows}-row product", 2 * rows * inputs * outputs / seconds["ours"] / 1e9, " GOP/s")


def start_up(board: Scoreboard, rounds: int) -> None:
    scripts = {"ours": COLD_START, "peer": "import torch; from transformers import RobertaForQuestionAnswering"}
    runs = {name: partial(subprocess.run, [sys.executable, "-c", code], check=True) for name, code in scripts.items()}
    seconds = interleaved(runs, rounds)
    times = f"{seconds['ours']:.2f} s against {seconds['peer']:.2f} s to import"
    board.add(
        "New process: load both, rerank 30, read 1", seconds["ours"] / seconds["peer"], "×", peer=times, at_most=0.4
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--oracle", action="store_true", help="measure the oracle alone")
    options = parser.parse_args()
    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    passages = {row["id"]: row["text"] for row in read_jsonl(options.data / "squad2" / "corpus.jsonl")}
    questions = [row for row in read_jsonl(options.data / "squad2" / "questions.jsonl") if row["evidence"]]
    random.Random(1).shuffle(questions)
    pairs = [(row["question"], passages[row["evidence"][0]]) for row in questions]
    pairs = [pair for pair in pairs if len(pair[1]) < 1200]  # one window each, as the peer reads them
    longer = [pair for pair in pairs if 800 < len(pair[1]) < 1000]

    board, rounds = Scoreboard(f"Encoders: {TARGET.name}, {THREADS} threads"), 5 if options.quick else 11
    claims = [(row["evidence"], row["claim"]) for row in read_jsonl(options.data / "fm2" / "claims.jsonl")]
    claims = [pair for pair in claims if 250 < sum(map(len, pair)) < 330]
    oracle(board, claims[: 10 if options.quick else 50], 3 if options.quick else rounds)
    if options.oracle:
        board.finish()
    peer = Peer(transformers.AutoModelForSequenceClassification, RERANKER, torch.bfloat16)
    race(board, "Rerank 30 pairs", CrossEncoder.load(*RERANKER).score, peer, pairs[:30], rounds)
    peer = Peer(transformers.AutoModelForQuestionAnswering, READER, torch.bfloat16)
    for count in (1, 3):
        race(board, f"Read {count} of about 200 tokens", SpanModel.load(*READER).read, peer, longer[:count], rounds)
    product(board, rounds)
    agreement(board, pairs[: 10 if options.quick else 200])
    start_up(board, 1 if options.quick else 3)
    board.finish()


if __name__ == "__main__":
    main()
