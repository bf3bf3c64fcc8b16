"""The native decoder against the faster of llama.cpp's Q4_K_M and Q4_0, on the same threads. Needs the bench extra.

The rows transformers, chats, depth and quote are further measures, whose peers are transformers and Q8_0.
"""

import json
import os
import random
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import llama_cpp
import numpy as np
from gguf_files import as_gguf, quantised
from harness import Scoreboard, arguments, interleaved, read_jsonl
from kv import EXACT, SCORED, divergence, float32_logits, sample_texts
from llama_cpp_peer import CACHES, LlamaCpp

from cortex.engine import AdaptiveGenerator
from cortex.inference import Completion, Decoder, advance, load_decoder
from cortex.inference.kernels.compiling import entry_point
from cortex.inference.kernels.crew import THREADS
from cortex.inference.kernels.halves import prefetch
from cortex.inference.kernels.target import TARGET
from cortex.inference.kernels.vectors import load, splat, total
from cortex.settings import CpuSettings, SamplingSettings, load_settings

STORY = "Write a long story about a lighthouse keeper who finds a map."
QUESTIONS = [
    "How do I get a red wine stain out of a cotton shirt?",
    "Write a Python function that checks whether a string is a palindrome.",
    "Draft a short email asking my landlord to repair the boiler.",
    "Explain how vaccines work.",
]
ROWS = ("free", "replies", "prefill", "long", "documents", "batch", "accuracy", "start")
FURTHER_ROWS = ("transformers", "chats", "depth", "quote")
QUICK_ROWS = ("free", "prefill", "batch")
IS_AVX2 = TARGET.name == "avx2"
DECODING, PREFILL = (1.2, 1.5) if IS_AVX2 else (1.5, 3.2)

FREE, SHORT_PREFILL = "Decoding, no drafts", "Prefill of 512"
NO_DRAFTS = {"adaptive_engine.speculate": False}

Run = Callable[[], object]


@entry_point
def scan(rows: np.ndarray) -> float:
    """Touch every cache line, asking for each well ahead. A plain loop, or numpy, reads more slowly."""
    sums = splat(0.0)
    for row in range(len(rows)):
        prefetch(np.int64(rows.ctypes.data) + row * 256 + 2**14, 256)
        sums = sums + load(rows, row, 0) + load(rows, row, 16) + load(rows, row, 32) + load(rows, row, 48)
    return total(sums)


def bandwidth(parts: list[np.ndarray]) -> float:
    """The most bytes a second that a thread for each part read from memory together."""
    with ThreadPoolExecutor(len(parts)) as pool:
        seconds = min(timeit.repeat(lambda: list(pool.map(scan, parts)), number=1, repeat=12))
    return sum(part.nbytes for part in parts) / seconds


def run_all(runs: list[Run]) -> None:
    for run in runs:
        run()


def start_process(bits: int, *arguments: object) -> tuple[float, int]:
    """The seconds from a new process to its first token, and the most bytes that it held."""
    command = [sys.executable, Path(__file__).with_name("first_token.py"), json.dumps(arguments)]
    variables, began = os.environ | {"CORTEX_CPU__WEIGHT_BITS": str(bits)}, time.perf_counter()
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        return time.perf_counter() - began, int(process.stdout.readline())


class Race:
    def __init__(self, model: str, bits: int, passages: list[str], tokens: int, rounds: int) -> None:
        self.model, self.bits, self.tokens, self.rounds = model, bits, tokens, rounds
        # Only the replies and the quoting row speculate: elsewhere a reply that began to loop would flatter it.
        settings = load_settings(overrides=NO_DRAFTS | {"cpu.weight_bits": bits})
        self.engine = AdaptiveGenerator(model, mode="direct", settings=settings)
        self.decoder = self.engine.decoder
        self.articles, self.passages = passages, passages.copy()
        random.Random(1).shuffle(self.passages)
        self.text = self.decoder.tokenizer.encode("\n\n".join(self.passages[:60]))
        self.files = dict(zip(("Q4_K_M", "Q4_0"), quantised(model, "Q4_K_M", "Q4_0"), strict=True))
        self.gigabyte = [np.ones((2**22 // THREADS, 64), np.float32) for _ in range(THREADS)]
        self.board = Scoreboard(f"{model}: {bits} bits, {TARGET.name}, {THREADS} threads, {rounds} rounds")
        self.ranked: dict[str, list[str]] = {}  # each measure's peers, the fastest first

    @cached_property
    def int8(self) -> Decoder:
        return load_decoder(self.model, cpu=CpuSettings(weight_bits=8))

    def _encode(self, prompt: str) -> list[int]:
        return self.decoder.tokenizer.encode_chat([{"role": "user", "content": prompt}])

    def _peers(self, length: int, sequences: int = 1, best_at: str = "", q8_0: bool = False) -> dict[str, LlamaCpp]:
        """Each file with each kind of cache, or only the two that were best at an earlier measure, if it was taken."""
        files = {"Q8_0": as_gguf(self.model)} if q8_0 else self.files
        options = {f"{kind}, {cache}": (path, cache) for kind, path in files.items() for cache in CACHES}
        names = self.ranked[best_at][:2] if best_at in self.ranked else options
        return {name: LlamaCpp(*options[name], length, sequences) for name in names}

    def _writers(self, prompt: list[int], count: int, sequences: int = 1, **choice: object) -> dict[str, Run]:
        """Peers that have read the prompt, and go on from it."""
        peers = self._peers(len(prompt) + count, sequences, **choice)
        for peer in peers.values():
            peer.prefill(prompt)
        return {name: partial(peer.write, count) for name, peer in peers.items()}

    def _compare(
        self,
        measure: str,
        tokens: int,
        ours: Run,
        peers: dict[str, Run],
        target: float | None,
        read: float = 0,
        int8: Run | None = None,
    ) -> None:
        """A trial picks the peer for the rounds, or two if it is close. `read` is the bytes that our run must fetch."""
        trial = interleaved(peers, 1)
        ranked = self.ranked[measure] = sorted(trial, key=trial.__getitem__)
        finalists = {name: peers[name] for name in ranked[:2] if trial[name] < 1.1 * trial[ranked[0]]}
        contenders = {"ours": ours} | finalists | ({"int8": int8} if int8 and self.bits != 8 else {})
        seconds = interleaved(contenders, self.rounds)
        best = min(finalists, key=seconds.__getitem__)
        mine, theirs = seconds["ours"], seconds[best]
        figures = f"{tokens / theirs:,.1f} tokens/s ({best}), to our {tokens / mine:,.1f}"
        if read:
            limit = bandwidth(self.gigabyte)  # beside each figure, since it drifts
            figures += f", {read / mine / limit:.0%} of {limit / 1e9:.0f} GB/s"
        self.board.add(measure, theirs / mine, "×", peer=figures, at_least=target)
        if "int8" in seconds:
            figures = f"{tokens / seconds['int8']:,.1f} tokens/s, {theirs / seconds['int8']:.2f}× the peer"
            self.board.add("The same, against our int8", seconds["int8"] / mine, "×", peer=figures, at_least=1)

    def _reply(self, measure: str, prompt: str, target: float, q8_0: bool = False, int8: Run | None = None) -> None:
        tokens = self._encode(prompt)
        ours = partial(self.engine.generate, prompt, self.tokens)
        reply = ours()
        count, store = reply.total_tokens, self.decoder.store
        cache = len(tokens) * store.layers * store.heads * store.size * 4 / reply.kv_compression_ratio
        peers = self._writers(tokens, count, q8_0=q8_0)
        self._compare(measure, count, ours, peers, target, count * (self.decoder.nbytes + cache), int8)

    def free(self) -> None:
        engine = AdaptiveGenerator(self.int8, mode="direct", settings=load_settings(overrides=NO_DRAFTS))
        int8 = partial(engine.generate, STORY, self.tokens)
        assert int8().total_tokens == self.tokens
        self._reply(FREE, STORY, DECODING, int8=int8)

    def replies(self) -> None:
        """Each side has read the prompts. The peer writes as many tokens as we do, with no drafts."""
        engines = (AdaptiveGenerator(decoder, mode="direct") for decoder in (self.decoder, self.int8))
        ours, int8 = ([partial(engine.generate, x, self.tokens) for x in QUESTIONS] for engine in engines)
        counts = [reply().total_tokens for reply in ours]
        is_as_long = counts == [reply().total_tokens for reply in int8]
        writers = [self._writers(self._encode(x), n, best_at=FREE) for x, n in zip(QUESTIONS, counts, strict=True)]
        peers = {name: partial(run_all, [writer[name] for writer in writers]) for name in writers[0]}
        with_int8 = partial(run_all, int8) if is_as_long else None
        self._compare("Chat replies, with drafts", sum(counts), partial(run_all, ours), peers, 2, int8=with_int8)

    def prefill(self) -> None:
        self._prefill(512, int8=lambda: self.int8.start().append(self.text[:512]))

    def long(self) -> None:
        self._prefill(2048)

    def _prefill(self, length: int, int8: Run | None = None) -> None:
        prompt, peers = self.text[:length], self._peers(length, best_at=SHORT_PREFILL)
        runs = {name: partial(peer.prefill, prompt) for name, peer in peers.items()}
        self._compare(
            f"Prefill of {length:,}", length, lambda: self.decoder.start().append(prompt), runs, PREFILL, int8=int8
        )

    def documents(self) -> None:
        """Both sides read 1,000 tokens afresh, and write 40 with no drafts."""
        prompt = self.text[:1000]

        def ours() -> None:
            assert len([*Completion(self.decoder.start(), prompt, max_tokens=40, speculate=False)]) == 40

        peers = {
            name: partial(run_all, [partial(peer.prefill, prompt[:-1]), partial(peer.write, 40)])
            for name, peer in self._peers(1040, best_at=SHORT_PREFILL).items()
        }
        self._compare("1,000 tokens in, 40 out", 1040, ours, peers, 2.5)

    def accuracy(self) -> None:
        texts = [text[:SCORED] for text in sample_texts(self.decoder, self.articles, 4)]
        truth = float32_logits(self.model, texts)
        ours = np.mean([*map(divergence, truth, (self.decoder.start(EXACT).append(x, SCORED).logits for x in texts))])
        theirs = np.mean([*map(divergence, truth, map(LlamaCpp(self.files["Q4_K_M"], "plain", SCORED).logits, texts))])
        figures = f"{theirs:.4f} nats (Q4_K_M), to our {ours:.4f}"
        self.board.add("KL against float32", ours / theirs, "×", peer=figures, at_most=1)

    def start(self) -> None:
        """With its file mapped, llama.cpp also holds a repacked copy. So it is tried both ways, and the best counts."""
        prompt = self._encode(STORY)
        runs = {"ours": ("cortex", self.model, prompt)} | {
            (kind, mapped): ("llama.cpp", str(path), prompt, THREADS, mapped)
            for kind, path in self.files.items()
            for mapped in (True, False)
        }
        rounds = [[start_process(self.bits, *run) for run in runs.values()] for _ in range(self.rounds)]
        seconds, held = (dict(zip(runs, column, strict=True)) for column in np.median(rounds, axis=0).T)
        mine, theirs = seconds.pop("ours"), min(seconds.values())
        figures = f"{theirs:.2f} s, to our {mine:.2f}"
        self.board.add("New process to first token", mine / theirs, "×", peer=figures, at_most=1)
        mine, theirs = held["ours"], min(held["Q4_K_M", mapped] for mapped in (True, False))
        figures = f"{theirs / 1e6:,.0f} MB (Q4_K_M), to our {mine / 1e6:,.0f}"
        self.board.add("Memory held by that process", mine / theirs, "×", peer=figures, at_most=1.1)
        mine, theirs = self.decoder.nbytes, self.files["Q4_K_M"].stat().st_size
        figures = f"{theirs / 1e6:,.0f} MB (Q4_K_M), to our {mine / 1e6:,.0f}"
        self.board.add("Weights that a token reads", mine / theirs, "×", peer=figures)

    def depth(self) -> None:
        prompt = f"{self.decoder.tokenizer.decode(self.text[:4050])}\n\n{STORY}"
        self._reply("Decoding at depth 4,096", prompt, 2, q8_0=True)

    def transformers(self) -> None:
        import torch
        import transformers

        torch.set_num_threads(THREADS)
        transformers.logging.disable_progress_bar()
        model = transformers.AutoModelForCausalLM.from_pretrained(self.model, dtype=torch.bfloat16)
        prompt, ours = torch.tensor([self._encode(STORY)]), partial(self.engine.generate, STORY, self.tokens)
        count, past = ours().total_tokens, transformers.DynamicCache()
        with torch.no_grad():
            model(prompt[:, :-1], cache=past)

        def theirs() -> None:
            model.generate(prompt, cache=past, max_new_tokens=count, min_new_tokens=count, do_sample=False)
            past.crop(-count)

        self._compare("Free text, against transformers bf16", count, ours, {"bfloat16": theirs}, 4)

    def batch(self) -> None:
        prompt, shared = self._encode(STORY), self.decoder.start()
        shared.append(prompt[:-1])

        def ours() -> None:
            start = partial(Completion, max_tokens=self.tokens, speculate=False)
            eight = [
                start(shared.fork(), prompt[-1:], sampling=SamplingSettings(temperature=0.7, seed=n)) for n in range(8)
            ]
            assert sum(len(tokens) for _ in range(self.tokens) for tokens in advance(eight)) == 8 * self.tokens

        peers = self._writers(prompt, self.tokens, 8)
        self._compare("Batch 8", 8 * self.tokens, ours, peers, 2.5, self.tokens * self.decoder.nbytes)

    def chats(self) -> None:
        """Ours are whole calls from a thread each, with sampling and text. The peer only decodes, greedily."""

        def chat(seed: int) -> int:
            return self.engine.generate(STORY, self.tokens, temperature=0.7, seed=seed).total_tokens

        def ours() -> None:
            with ThreadPoolExecutor(8) as threads:
                assert sum(threads.map(chat, range(8))) == 8 * self.tokens

        chat(0)
        peers = self._writers(self._encode(STORY), self.tokens, 8, q8_0=True)
        self._compare("8 concurrent chats", 8 * self.tokens, ours, peers, 2, self.tokens * self.decoder.nbytes)

    def quote(self) -> None:
        passage = next(passage for passage in self.passages if 700 < len(passage) < 900)
        prompt = f"Repeat this passage word for word.\n\n{passage}"
        ours = partial(AdaptiveGenerator(self.decoder, mode="direct").generate, prompt, 128)
        reply, tokens = ours(), self._encode(prompt)
        count, written = reply.total_tokens, [signal.token for signal in reply.entropy_signals]
        peers = self._peers(len(tokens) + 512, q8_0=True)
        run_all([partial(peer.prefill, tokens) for peer in peers.values()])
        writers = {name: partial(peer.write, count) for name, peer in peers.items()}
        self._compare("Quoting the prompt", count, ours, writers, 2.5)
        lookups = {name: partial(peer.write_with_lookup, count) for name, peer in peers.items()}
        self._compare("Quoting, with the peer's own lookup on", count, ours, lookups, None)
        same = np.mean(np.equal(written, peers["Q8_0, flash"].write(count)))
        self.board.add("Quoting: tokens that both write alike", 100 * same, "%")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", help="SmolLM2-1.7B, or -360M with --quick")
    parser.add_argument("--bits", type=int, choices=(4, 8), default=4, help="as the setting cpu.weight_bits")
    parser.add_argument("--rows", nargs="+", choices=ROWS + FURTHER_ROWS)
    parser.add_argument("--rounds", type=int, help="5, or 1 with --quick")
    options = parser.parse_args()
    if IS_AVX2 and b"AVX512" in llama_cpp.llama_print_system_info():
        print("llama.cpp is built for AVX-512. LLAMA_CPP_LIB_PATH can name a build for AVX2.", file=sys.stderr)
    passages = [row["text"] for row in read_jsonl(options.data / "squad2" / "corpus.jsonl")]
    size, tokens, rounds, rows = ("360M", 32, 1, QUICK_ROWS) if options.quick else ("1.7B", 64, 5, ROWS)
    model = options.model or f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    race = Race(model, options.bits, passages, tokens, options.rounds or rounds)
    for row in options.rows or rows:
        getattr(race, row)()
    race.board.finish()


if __name__ == "__main__":
    main()
