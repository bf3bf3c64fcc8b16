"""Cortex against llama.cpp on the same GGUF files: their tokens, and their distributions of the next token."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from gguf_files import as_gguf
from harness import Scoreboard, arguments, read_jsonl
from scipy.special import log_softmax

from cortex.inference import find_model, load_decoder, remove_model
from cortex.inference.kernels.crew import THREADS
from cortex.settings import TurboQuantSettings

QUANTISATIONS = ("F16", "Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0")
CONTEXT = 256  # tokens, of which llama-perplexity scores the second half


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def by_llama_cpp(model: Path, text: Path) -> tuple[list[int], np.ndarray]:
    """The tokens, and the log-probabilities. A row is saved as a scale and an offset, then 16-bit codes."""
    saved = text.with_suffix(".logits")
    options = "-c", CONTEXT, "-b", CONTEXT, "--chunks", 1, "-t", THREADS, "--no-warmup", "--save-all-logits", saved
    run("llama-perplexity", "-m", model, "-f", text, *options)
    _, words, _, *tokens = np.fromfile(saved, "<i4", 3 + CONTEXT, offset=8).tolist()
    rows = np.fromfile(saved, "<u2", offset=20 + 4 * CONTEXT).reshape(-1, 4 + words + words % 2)
    scale, offset = rows[:, :4].copy().view("<f4").T[..., None]
    return tokens, rows[:, 4 : 4 + words] * scale + offset


def by_cortex(model: Path, text: Path, tokens: list[int]) -> np.ndarray:
    decoder = load_decoder(model)
    if decoder.tokenizer.encode(text.read_text("utf-8"))[:CONTEXT] != tokens:
        raise SystemExit("The two tokenise the text differently.")
    step = decoder.start(TurboQuantSettings(enabled=False)).append(tokens[:-1], CONTEXT // 2 - 1)
    remove_model(find_model(str(model)))
    return log_softmax(step.logits, axis=1)


def divergence(truth: np.ndarray, found: np.ndarray) -> float:
    """llama-perplexity raises the least likely tokens to a floor, so they count together as one outcome."""
    likely = truth > truth.min(axis=1, keepdims=True)
    p, q = (np.where(likely, np.exp(logs.astype(float)), 0) for logs in (truth, found))
    rest_p, rest_q = (np.maximum(1 - shares.sum(axis=1), 1e-6) for shares in (p, q))
    return float(((p * (truth - found)).sum(axis=1) + rest_p * np.log(rest_p / rest_q)).mean())


def main() -> None:
    parser = arguments(f"{__doc__} llama-quantize and llama-perplexity must be on PATH.")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    options = parser.parse_args()
    passages = [row["text"] for row in read_jsonl(options.data / "squad2" / "corpus.jsonl")[:12]]
    board, source, unquantised = Scoreboard(f"{options.model}: KL in nats"), as_gguf(options.model, "F16"), None
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder, "text.txt")).write_text(" ".join(passages), "utf-8")
        for quantisation in QUANTISATIONS[:1] if options.quick else QUANTISATIONS:
            run("llama-quantize", source, model := Path(folder, f"{quantisation}.gguf"), quantisation, THREADS)
            tokens, theirs = by_llama_cpp(model, text)
            ours, unquantised = by_cortex(model, text, tokens), theirs if unquantised is None else unquantised
            board.add(f"{quantisation}, from llama.cpp on the same file", divergence(theirs, ours), at_most=0.01)
            peer = f"{divergence(unquantised, theirs):.3g}"
            board.add(f"{quantisation}, from llama.cpp on F16", divergence(unquantised, ours), peer=peer)
    board.finish()


if __name__ == "__main__":
    main()
