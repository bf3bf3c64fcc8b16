"""The native decoder's speed against llama.cpp Q8_0 and transformers, on the same threads. Needs the bench extra."""

import random
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from harness import Scoreboard, arguments, interleaved, read_jsonl
from llama_cpp_peer import LlamaCpp

from cortex.engine import AdaptiveGenerator
from cortex.inference import Completion, advance
from cortex.inference.kernels.compiling import entry_point
from cortex.inference.kernels.crew import THREADS
from cortex.inference.kernels.halves import prefetch
from cortex.inference.kernels.target import TARGET
from cortex.inference.kernels.vectors import load, splat, total
from cortex.settings import SamplingSettings, load_settings

STORY = "Write a long story about a lighthouse keeper who finds a map."
ROWS = ("free", "transformers", "batch", "chats", "prefill", "depth", "quote")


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


class Race:
    def __init__(self, model: str, passages: list[str], tokens: int, rounds: int) -> None:
        self.model, self.passages, self.tokens, self.rounds = model, passages, tokens, rounds
        # Only the quoting row speculates: elsewhere a reply that began to loop would flatter it.
        self.engine = AdaptiveGenerator(
            model, mode="direct", settings=load_settings(overrides={"adaptive_engine.speculate": False})
        )
        self.decoder = self.engine.decoder
        self.text = self.decoder.tokenizer.encode("\n\n".join(passages[:60]))
        self.gigabyte = [np.ones((2**22 // THREADS, 64), np.float32) for _ in range(THREADS)]
        self.board = Scoreboard(f"{model}: {TARGET.name}, {THREADS} threads")

    def _encode(self, prompt: str) -> list[int]:
        return self.decoder.tokenizer.encode_chat([{"role": "user", "content": prompt}])

    def _peers(self, prompt: list[int], sequences: int = 1) -> list[LlamaCpp]:
        """With and without flash attention. Each row takes the faster."""
        peers = [LlamaCpp(self.model, flash, len(prompt) + 512, sequences) for flash in (True, False)]
        for peer in peers:
            peer.prefill(prompt)
        return peers

    def _compare(
        self, measure: str, tokens: int, ours: Callable, peers: list[Callable], target: float | None, read: float = 0
    ) -> None:
        """`read` is the bytes that a run of ours must fetch from memory."""
        seconds = interleaved({"ours": ours} | {str(n): peer for n, peer in enumerate(peers)}, self.rounds)
        mine, theirs = seconds.pop("ours"), min(seconds.values())
        limit = bandwidth(self.gigabyte)  # beside each figure, since it drifts
        share = f", {read / mine / limit:.0%} of {limit / 1e9:.0f} GB/s" if read else ""
        figures = f"{tokens / theirs:,.1f} tokens/s, to our {tokens / mine:,.1f}{share}"
        self.board.add(measure, theirs / mine, "×", peer=figures, at_least=target)

    def _reply(self, measure: str, prompt: str, target: float) -> None:
        tokens = self._encode(prompt)
        ours = partial(self.engine.generate, prompt, self.tokens)
        reply = ours()
        count, store = reply.total_tokens, self.decoder.store
        cache = len(tokens) * store.layers * store.heads * store.size * 4 / reply.kv_compression_ratio
        peers = [partial(peer.write, count) for peer in self._peers(tokens)]
        self._compare(measure, count, ours, peers, target, count * (self.decoder.nbytes + cache))

    def free(self) -> None:
        self._reply("Free text, batch 1", STORY, 1.1)
        engines = {"off": self.engine, "on": AdaptiveGenerator(self.decoder, mode="direct")}
        replies = {name: partial(engine.generate, STORY, 3 * self.tokens) for name, engine in engines.items()}
        interleaved(replies, 1)  # so that both have read the prompt
        seconds = interleaved(replies, self.rounds)
        self.board.add("Free text, speculation on against off", seconds["off"] / seconds["on"], "×")

    def depth(self) -> None:
        self._reply("Decoding at depth 4,096", f"{self.decoder.tokenizer.decode(self.text[:4050])}\n\n{STORY}", 2)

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

        self._compare("Free text, against transformers bf16", count, ours, [theirs], 4)

    def batch(self) -> None:
        prompt, shared = self._encode(STORY), self.decoder.start()
        shared.append(prompt[:-1])

        def ours() -> None:
            start = partial(Completion, max_tokens=self.tokens, speculate=False)
            five = [
                start(shared.fork(), prompt[-1:], sampling=SamplingSettings(temperature=0.7, seed=n)) for n in range(5)
            ]
            assert sum(len(tokens) for _ in range(self.tokens) for tokens in advance(five)) == 5 * self.tokens

        peers = [partial(peer.write, self.tokens) for peer in self._peers(prompt, 5)]
        self._compare("Batch 5", 5 * self.tokens, ours, peers, 2.5, self.tokens * self.decoder.nbytes)

    def chats(self) -> None:
        """Ours are whole calls from a thread each, with sampling and text. The peer only decodes, greedily."""

        def chat(seed: int) -> int:
            return self.engine.generate(STORY, self.tokens, temperature=0.7, seed=seed).total_tokens

        def ours() -> None:
            with ThreadPoolExecutor(8) as threads:
                assert sum(threads.map(chat, range(8))) == 8 * self.tokens

        chat(0)
        peers = [partial(peer.write, self.tokens) for peer in self._peers(self._encode(STORY), 8)]
        self._compare("8 concurrent chats", 8 * self.tokens, ours, peers, 2, self.tokens * self.decoder.nbytes)

    def prefill(self, lengths: tuple[int, ...] = (512, 2048)) -> None:
        for length in lengths:
            prompt = self.text[:length]
            peers = [partial(LlamaCpp(self.model, flash, length).prefill, prompt) for flash in (True, False)]
            ours = partial(lambda tokens: self.decoder.start().append(tokens), prompt)
            self._compare(f"Prefill of {length:,}", length, ours, peers, 2.5, length / 64 * self.decoder.nbytes)

    def quote(self) -> None:
        passage = next(passage for passage in self.passages if 700 < len(passage) < 900)
        prompt = f"Repeat this passage word for word.\n\n{passage}"
        ours = partial(AdaptiveGenerator(self.decoder, mode="direct").generate, prompt, 128)
        reply, peers = ours(), self._peers(self._encode(prompt))
        count, written = reply.total_tokens, [signal.token for signal in reply.entropy_signals]
        self._compare("Quoting the prompt", count, ours, [partial(peer.write, count) for peer in peers], 2.5)
        lookups = [partial(peer.write_with_lookup, count) for peer in peers]
        self._compare("Quoting, with the peer's own lookup on", count, ours, lookups, None)
        same = np.mean(np.equal(written, peers[0].write(count)))
        self.board.add("Quoting: tokens that both write alike", 100 * same, "%")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--rounds", type=int, help="3, or 1 with --quick")
    options = parser.parse_args()
    passages = [row["text"] for row in read_jsonl(options.data / "squad2" / "corpus.jsonl")]
    random.Random(1).shuffle(passages)
    rounds = options.rounds or (1 if options.quick else 3)
    race = Race(options.model, passages, 32 if options.quick else 64, rounds)
    for row in options.rows:
        if not options.quick or row in ("free", "batch", "quote"):
            getattr(race, row)()
        elif row == "prefill":
            race.prefill((512,))
    race.board.finish()


if __name__ == "__main__":
    main()
